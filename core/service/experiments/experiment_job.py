"""Reruns a paper's experiments."""

from importlib import import_module

from plantwatch.core.experiments.results import Json
from plantwatch.core.service.jobs.worker import Task


def run(task: Task) -> Json:
    paper = import_module(f"plantwatch.core.experiments.{task.params['paper']}")
    return paper.run(budget=task.params["budget"], progress=task.progress)
