import inspect
import json
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

import pytest

from benchmarks.speed import measuring, method
from benchmarks.speed.measuring import Figure, Setup
from benchmarks.speed.report import PARTS, medians, table

ROOT = Path(__file__).parents[2]


def test_works_take_turns_and_one_slow_round_does_not_count(monkeypatch):
    clock, order = [0.0], []
    monkeypatch.setattr(measuring.time, "process_time", lambda: clock[0])

    def work(name, seconds):
        def run():
            order.append(name)
            clock[0] += seconds.pop(0)

        return run

    assert measuring.in_turns(work("a", [1, 50, 2]), work("b", [7, 7, 7]), rounds=3) == [2, 7]
    assert "".join(order) == "ababab"


def test_scoring_is_reported_per_row_against_its_peer(monkeypatch, tmp_path):
    """With a clock by which each work takes a millisecond longer than the one before it."""

    def in_turns(*works, **_):
        answers.extend(work() for work in works)
        return [0.001 * place for place in range(1, len(works) + 1)]

    answers = []
    monkeypatch.setattr(method, "in_turns", in_turns)
    figures = list(method.scoring(Setup(0.01, tmp_path)))
    assert [(f.work, round(f.value), round(f.peer), f.met) for f in figures] == [
        ("`step`", 50, 100, False),
        ("`predict`", 10, 30, False),
        ("`events`", 20, 30, False),
    ]
    stepped, peer_stepped, predicted, _, (_, peer_predicted) = answers
    assert (len(stepped), len(peer_stepped), len(predicted), len(peer_predicted)) == (20, 20, 100, 100)


def test_the_command_prints_the_figures_that_it_saves(tmp_path):
    output = tmp_path / "figures.json"
    command = [
        sys.executable,
        "-m",
        "benchmarks.speed",
        "alarms",
        "--scale",
        "0.01",
        "--runs",
        "1",
        "--json",
        output,
    ]
    printed = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
    saved = [
        Figure(**{f.name: figure[f.name] for f in fields(Figure)})
        for figure in json.loads(output.read_text())["alarms"]
    ]
    assert saved
    assert table(saved) in printed


@pytest.mark.parametrize("part", PARTS)
def test_every_part_takes_a_setup_and_gives_figures(part):
    measure = resolve_name(f"benchmarks.speed.{PARTS[part]}")
    assert inspect.isgeneratorfunction(measure)
    assert list(inspect.signature(measure).parameters) == ["setup"]


def test_a_median_keeps_a_figure_with_the_peer_of_its_own_run():
    runs = [
        [Figure("Read", "", ours, "s", peer), Figure("Lost", "", lost, "rows")]
        for ours, peer, lost in [(1, 2, 0), (2, 20, 9), (9, 36, 5)]
    ]
    assert [(figure.value, figure.peer) for figure in medians(runs)] == [(9, 36), (5, None)]


def test_a_table_says_which_targets_are_missed():
    figures = [
        Figure("Read", "small", 2, "s", peer=10, times=5),
        Figure("Lost", "small", 1200, "rows", most=0),
        Figure("Read", "large", 30, "s", peer=100, times=5),
    ]
    assert table(figures).splitlines()[2:] == [
        "| Read | small | 2 s | 10 | 5 × | 5 ×: met |",
        "| Read | large | 30 s | 100 | 3.3 × | 5 ×: **missed** |",
        "| Lost | small | 1,200 rows |  |  | 0: **missed** |",
    ]
