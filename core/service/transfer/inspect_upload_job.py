"""Reads an upload, and says what was understood or what stands in the way."""

from dataclasses import replace
from typing import Any

from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.transfer.file_imports import match_tags, read_upload, stored_period
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.options import OptionNeeded
from plantwatch.core.tables.preview import preview_of


def run(task: Task) -> dict[str, Any]:
    plant = task.workspace.store.get(Plant, task.plant_id) if task.job.plant_id else None
    table = None
    try:
        table = read_upload(task, plant, task.progress)
        remarks = stored_period(table, plant)[1] + (match_tags(plant, table.tags).findings if plant else [])
    except OptionNeeded as error:
        return {"problem": error.problem, "option": error.option, "choices": error.choices}
    except InputError as error:
        return (preview_of(table) if table else {}) | {"problem": str(error)}
    return preview_of(replace(table, findings=remarks + table.findings))
