"""What all parts share: the shape of a result, and ways to take the cost of some work."""

import multiprocessing
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

ACTOR = "benchmark"


@dataclass(frozen=True)
class Setup:
    scale: float
    """1 is the usual size."""
    folder: Path
    """Empty, and removed afterwards."""
    data: Path | None = None
    """Where the Tennessee Eastman files are."""

    def size(self, usual: int, least: int = 1) -> int:
        return max(round(usual * self.scale), least)

    def effort(self, usual: int, least: int = 1) -> int:
        """Repeats or seconds of observation. Only a trial below the usual size takes fewer."""
        return min(self.size(usual, least), usual)


@dataclass(frozen=True)
class Figure:
    """One measurement. Less is better."""

    work: str
    size: str
    value: float
    unit: str
    peer: float | None = None
    """The same for the part's peer, in the same run."""
    times: float | None = None
    """The target, as the least that `ratio` may be."""
    most: float | None = None
    """The target, as the most that `value` may be."""

    @property
    def ratio(self) -> float | None:
        return self.peer / self.value if self.peer is not None and self.value else None

    @property
    def met(self) -> bool | None:
        """None where there is no target."""
        if self.most is not None:
            return bool(self.value <= self.most)
        if self.times is None or self.peer is None:
            return None
        return bool(self.peer >= self.times * self.value)


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_bytes: int
    """Above what the process held before."""


def cost(work: Callable[[], object]) -> Cost:
    """Of work that is done once. The peak means something only in a process that has freed little so far."""
    process = psutil.Process()
    sizes, finished = [process.memory_info().rss], threading.Event()

    def watch() -> None:
        while not finished.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    began = time.perf_counter()
    before = time.process_time()
    work()
    cpu = time.process_time() - before
    finished.set()
    return Cost(time.perf_counter() - began, cpu, max(sizes) - sizes[0])


def cpu_s(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def wall_s(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_turns(*works: Callable[[], object], rounds: int = 5, timed=cpu_s) -> list[float]:
    """The median seconds of each. They take turns, so that a busy spell slows them all."""
    return [median(times) for times in zip(*([*map(timed, works)] for _ in range(rounds)), strict=True)]


def fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def alone(function: Callable, *arguments):
    """The function's result, from a process of its own."""
    with fresh_process() as pool:
        return pool.submit(function, *arguments).result()
