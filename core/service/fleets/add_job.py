"""Adds the plants of a table, each whole or not at all. One that is there already only gets its place.

So the same table can be given again, after a restart or when a row has been put right.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import connections, push_setup
from plantwatch.core.service.configuring.plant_settings import LONGEST_GROUP, put_in_group
from plantwatch.core.service.configuring.tags import check_names
from plantwatch.core.service.configuring.wiring import Wire
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.review.teaching import teach
from plantwatch.core.service.text import clean_line, clean_name
from plantwatch.core.service.transfer import uploads
from plantwatch.core.service.transfer.file_imports import stored_period
from plantwatch.core.service.transfer.import_upload_job import store_table
from plantwatch.core.service.transfer.imports import Draft
from plantwatch.core.sources import live
from plantwatch.core.sources.pushed import PUSH
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Plant, Tag
from plantwatch.core.tables.caveats import CAVEATS
from plantwatch.core.tables.files import File
from plantwatch.core.tables.limits import LONGEST_NAME
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.reading import inspect_table
from plantwatch.core.tables.roster import ListedPlant, NotARoster, read_roster
from plantwatch.core.tables.table import Table, listed, quoted

ACTION = "add plant from a table"


class Given(NamedTuple):
    roster: list[ListedPlant]
    opened: Callable[[str], AbstractContextManager[File]]
    """A file that the table names."""


def run(task: Task) -> list[dict[str, Any]]:
    with _given(task) as given:
        adder, outcomes = Adder(task, given), dict[int, dict[str, Any]]()
        # Plants that share a file come together, so that it is read once.
        firsts = {row.file: row.row for row in reversed(given.roster)}
        for row in sorted(given.roster, key=lambda row: firsts[row.file]):
            task.progress(len(outcomes) / len(given.roster), f"Adding {row.plant}")
            outcomes[row.row] = {"plant": row.plant, "type": row.type, "area": row.area} | adder.add(row)
    with task.workspace.store.read() as db:  # as the plant has them: "feed pump" has joined "Feed pump"
        groups = db.execute(select(Plant.id, Plant.type, Plant.area))
        stored = {each.id: {"type": each.type, "area": each.area} for each in groups}
    for outcome in outcomes.values():
        outcome.update(stored.get(outcome.get("plant_id"), {}))
    return [outcomes[row.row] for row in given.roster]


class Adder:
    def __init__(self, task: Task, given: Given) -> None:
        self._task, self._workspace, self._given = task, task.workspace, given
        self._table = lru_cache(maxsize=1)(self._read)
        self._sources: dict[int, str] = {}
        """By plant id: why its source cannot be reached, if it cannot."""
        Draft(task)  # discards the plant that an interrupted run left unfinished
        with task.workspace.store.read() as db:
            self._ids = {name.casefold(): key for key, name in db.execute(select(Plant.id, Plant.name))}

    def add(self, row: ListedPlant) -> dict[str, Any]:
        try:
            if row.problem:
                raise InputError(row.problem)
            row = _cleaned(row)
            if plant_id := self._ids.get(row.plant.casefold()):
                self._place(row, plant_id)
                return {"plant_id": plant_id, "outcome": "was there"}
            if bool(row.file) == bool(row.source):
                raise InputError('A new plant needs either a "file" or a "source".')
            plant_id, notes = self._from_file(row) if row.file else self._from_source(row)
        except InputError as error:
            self._task.require_unfinished()
            Draft(self._task)
            return {"outcome": "refused", "problem": f"Row {row.row:,}: {error}"}
        self._ids[row.plant.casefold()] = plant_id
        return {"plant_id": plant_id, "outcome": "added", "note": " ".join(notes)}

    def _from_file(self, row: ListedPlant) -> tuple[int, list[str]]:
        if isinstance(table := self._table(row.file), InputError):
            raise table
        if row.tags:
            tags = [table.tags[at] for at in _positions(row, table.tags, quoted(row.file))]
            table = replace(table, frame=table.frame[[tag.name for tag in tags]], tags=tags)
        draft, names = Draft(self._task), {tag.name for tag in table.tags}
        plant_id = store_table(draft, table, None, row.plant, Path(row.file).name).plant_id
        self._place(row, plant_id, draft.keep)
        caveats = [each for each in table.findings if each.kind in CAVEATS]
        caveats += stored_period(table, None)[1]
        return plant_id, [each.message for each in caveats if not each.tags or names.intersection(each.tags)]

    def _from_source(self, row: ListedPlant) -> tuple[int, list[str]]:
        """With the connection, the period and the zone of the plant that `source` names."""
        workspace, actor, notes = self._workspace, self._task.job.actor, list[str]()
        if not self._task.params["admin"]:
            raise InputError("Only an admin can connect a plant to a live source.")
        like_id = self._ids.get(" ".join(row.source.split()).casefold())
        if not (like_id and (like := workspace.store.get(Plant, like_id)).source):
            raise InputError(
                f"The source must name a plant that is connected, and {quoted(row.source)} is none."
            )
        if not row.tags:
            raise InputError("It gives no tag an address.")
        self._task.require_unfinished()
        timing = like.period_s, like.zone or "UTC"
        if like.source["kind"] == PUSH:
            infos = [TagInfo(own) for own in row.tags.values()]
            plant_id = push_setup.add_plant(
                workspace, actor, row.plant, infos, *timing, like.source["every_s"]
            )
        else:
            self._require_reachable(like)
            units = {(tag.type_tag or tag.name).casefold(): tag.unit for tag in like.tags}
            wires = [
                Wire(name, address, units.get(name.casefold(), "")) for name, address in row.tags.items()
            ]
            access = connections.Access(
                like.source, (like.secrets or {}).get("password", ""), may_name_folder=True
            )
            plant_id = connections.add_live_plant(
                workspace, actor, row.plant, access, wires, *timing, history_days=None, warn=notes.append
            )
        self._place(row, plant_id)
        return plant_id, notes

    def _require_reachable(self, like: Plant) -> None:
        """Asked once, or a thousand rows would each wait for a source that is down."""
        if like.id not in self._sources:
            settings = like.source | {"addresses": [tag.address for tag in like.tags]}
            try:
                probe = live.check_source(settings, like.secrets or {}, [tag.name for tag in like.tags])
                self._sources[like.id] = "" if probe.connected else probe.message
            except InputError as error:
                self._sources[like.id] = str(error)
        if problem := self._sources[like.id]:
            raise InputError(f"The source of {like.name} cannot be reached. {problem}")

    def _place(self, row: ListedPlant, plant_id: int, also: Callable[[Session], None] | None = None) -> None:
        """Give a plant its area, its type and the type's names for its tags."""
        with teach(self._workspace, self._task.job.actor, ACTION, plant_id) as (db, change):
            self._task.require_unfinished()
            plant = fetch(db, Plant, plant_id)
            positions = _positions(row, plant.tags, plant.name)
            named = {name.casefold() for name in row.tags}
            for tag in plant.tags:
                if (tag.type_tag or "").casefold() in named:
                    tag.type_tag = None
            for name, at in zip(row.tags, positions, strict=True):
                plant.tags[at].type_tag = name
            check_names((tag.type_tag or tag.name).casefold() for tag in plant.tags if row.tags)
            change.detail = f"{plant.name}: {put_in_group(db, plant, row.area or None, row.type or None)}"
            if also:
                also(db)

    def _read(self, name: str) -> Table | InputError:
        try:
            with self._given.opened(name) as file:
                return inspect_table([file], ReadOptions(**self._task.params["options"]))
        except InputError as error:
            return error


def _cleaned(row: ListedPlant) -> ListedPlant:
    return replace(
        row,
        plant=clean_name(row.plant, "plant"),
        type=clean_line(row.type, "type", LONGEST_GROUP),
        area=clean_line(row.area, "area", LONGEST_GROUP),
        tags={clean_name(name, "tag", LONGEST_NAME): own for name, own in row.tags.items()},
    )


def _positions(row: ListedPlant, tags: Sequence[TagInfo | Tag], owner: str) -> list[int]:
    """Of the tags that a row means: by name or address, or else as a header reads, with its unit."""
    exact = {key: at for at, tag in enumerate(tags) for key in (getattr(tag, "address", None), tag.name)}
    loose: dict[str, set[int]] = {}
    for at, tag in enumerate(tags) if not exact.keys() >= set(row.tags.values()) else ():
        for key in (tag.name, tag.name + tag.unit):
            loose.setdefault(_letters(key), set()).add(at)
    found = {
        own: {exact[own]} if own in exact else loose.get(_letters(own), set()) for own in row.tags.values()
    }
    if lacking := [own for own, fitting in found.items() if len(fitting) != 1]:
        columns = [name for name, own in row.tags.items() if own in lacking]
        raise InputError(
            f"{owner} has no tag {listed(lacking)}, which the table gives for {listed(columns)}. "
            f"It has {listed([tag.name for tag in tags])}."
        )
    if len(set(positions := [min(fitting) for fitting in found.values()])) < len(positions):
        raise InputError("It gives one of the plant's tags for two of the type's.")
    return positions


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


@contextmanager
def _given(task: Task) -> Iterator[Given]:
    if "path" in task.params:
        path = Path(task.params["path"])
        yield Given(read_roster(path), lambda name: nullcontext(path.parent / name))
        return
    upload = uploads.find(task.workspace, task.params["upload"])
    numbers = {name.casefold(): number for number, name in enumerate(upload.names)}

    def opened(name: str) -> AbstractContextManager[File]:
        if (number := numbers.get(uploads.plain_name(name).casefold())) is None:
            raise InputError(f"{quoted(name)} is not among the files. Drop it together with the table.")
        return upload.one(number)

    try:
        if len(numbers) < len(upload.names):
            raise InputError("Two of the files have the same name.")
        yield Given(_roster_among(upload), opened)
    finally:
        upload.remove()


def _roster_among(upload: uploads.Upload) -> list[ListedPlant]:
    """The smallest file that is one."""
    for number in sorted(range(len(upload.names)), key=upload.sizes.__getitem__):
        with upload.one(number) as file, nullcontext() if len(upload.names) == 1 else suppress(NotARoster):
            return read_roster(file)
    raise InputError(
        'None of the files is the table of plants. That has a column "plant", and "type" or "area".'
    )
