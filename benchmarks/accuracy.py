"""Every figure of docs/accuracy.md, as Markdown tables.

python -m benchmarks.accuracy [--data FOLDER] [PART ...]

FOLDER holds the public data sets. Without it, only the parts that make their own data are run.
"""

from contextlib import ExitStack
from functools import cache, partial
from unittest.mock import patch

import click
import numpy as np

from benchmarks import accuracy_plants as plants
from benchmarks import accuracy_public as public
from benchmarks import accuracy_tanks as tanks
from benchmarks.accuracy_peers import peers
from plantwatch import InputError, Monitor
from plantwatch.core.tables.public import read_public

METHODS = {"default": Monitor, "paper": partial(Monitor, "paper")}

# Each takes one piece out, by setting constants of core/detection so that it has no effect.
DETECTION_ABLATIONS = {
    "nothing": {},
    "surprise": {"limits.MARGINS": ((1.6, 1.6, 1e9), (1.6, 1.6, 1e9))},
    "mismatch": {"limits.MARGINS": ((1.6, 1e9, 1.15), (1.6, 1e9, 1.0))},
    "the 12-row window": {"limits.MARGINS": ((1.6, 1.6, 1.15), (1e9, 1e9, 1e9))},
    "fading": {"limits.FADED": 1e30},
    "wandering": {"history.WANDERING": 2},
    "the margin for slow channels": {"limits.SLOWNESS_MARGIN": 0},
    "frozen tags": {"history.STILL_ROWS": np.inf},
    "coarse rounding": {"intake.COARSE": (np.inf, 0)},
    "the off-delay": {"scoring.LONG_UPSET": np.inf},
    "LOF": {"training.LEAST_LOF_LIMIT": np.inf},
}
NAMING_ABLATIONS = {
    "nothing": {},
    "nearness (the MLP alone)": {"classes.NEARNESS": (0, 0)},
    "the MLP (nearness alone)": {"classes.LEAST_CHANCE": 1e9},
    "leniency for few examples": {"classes.STRICTNESS": (1, 1)},
    "strictness for many examples": {"classes.STRICTNESS": (0.3, 0.3)},
    "boxes (LOF alone)": {"classes.MARGIN": 1e9},
    "naming by the opening": {"episodes.OPENING_ROWS": np.inf},
}


def detection(data):
    makers = METHODS | peers()
    for title, protocol, name in (
        ("Tennessee Eastman, detection", public.tep_detection, "tep"),
        ("SKAB", public.skab, "skab"),
        ("BATADAL", public.batadal, "batadal"),
    ):
        yield title, {method: protocol(new, data(name)) for method, new in makers.items()}


def naming(data):
    for title, protocol, name in (
        ("Tennessee Eastman, naming", public.tep_naming, "tep"),
        ("Tennessee Eastman, unknown against known", public.tep_unknown, "tep"),
        ("Tennessee Eastman, learn once", public.tep_learn_once, "tep"),
        ("SKAB, learn once", public.skab_story, "skab"),
    ):
        yield title, {method: protocol(new, data(name)) for method, new in METHODS.items()}


def ablation(data):
    def detecting():
        tep, skab = public.tep_detection(Monitor, data("tep")), public.skab(Monitor, data("skab"))
        town = public.batadal(Monitor, data("batadal"))
        return {
            "TEP detected": tep["detected"],
            "TEP false alarms": tep["false alarms"],
            "SKAB F1": skab["F1"],
            "SKAB false alarms": skab["false alarms"],
            "BATADAL S": town["S"],
            "BATADAL TNR": town["TNR"],
        }

    def telling_apart():
        learned = {"learned once": public.tep_learn_once(Monitor, data("tep"))["named"]}
        unknown = dict(list(tanks.other_scenarios(Monitor).items())[:1])
        return public.tep_naming(Monitor, data("tep")) | learned | unknown

    for title, ablations, measure in (
        ("Detection without", DETECTION_ABLATIONS, detecting),
        ("Naming without", NAMING_ABLATIONS, telling_apart),
    ):
        yield title, {piece: without(constants, measure) for piece, constants in ablations.items()}


def without(constants, measure):
    with ExitStack() as stack:
        for name, value in constants.items():
            stack.enter_context(patch(f"plantwatch.core.detection.{name}", value))
        return measure()


def two_tanks(_):
    yield "Two tanks, fresh runs", {method: tanks.fresh_runs(new) for method, new in METHODS.items()}
    yield "Two tanks, the story", {"default": tanks.stories(Monitor, 20)}
    yield (
        "Two tanks, other scenarios",
        {method: tanks.other_scenarios(new) for method, new in METHODS.items()},
    )


def made_plants(_):
    yield "Made plants", {plant.__name__: plants.made_plant(Monitor, plant) for plant in plants.PLANTS}
    yield "The alert budget", {f"{rate} a week": plants.budget_kept(rate) for rate in (0.5, 2, 10)}


OWN_PARTS = {"tanks": two_tanks, "plants": made_plants}
PARTS = {"detection": detection, "naming": naming, "ablation": ablation} | OWN_PARTS


def table(title, rows):
    columns = list(dict.fromkeys(name for figures in rows.values() for name in figures))
    lines = [[title, *columns], ["---"] * (len(columns) + 1)]
    for name, figures in rows.items():
        cells = (figures.get(column) for column in columns)
        lines.append([name, *(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


@click.command(help=__doc__)
@click.option("--data", "folder", type=click.Path(exists=True, file_okay=False))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(folder, parts):
    if not folder and set(parts) - set(OWN_PARTS):
        raise click.UsageError("These parts need the public data: give its folder with --data.")
    try:
        for part in parts or (PARTS if folder else OWN_PARTS):
            for title, rows in PARTS[part](cache(partial(read_public, folder=folder))):
                click.echo(table(title, rows))
    except InputError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
