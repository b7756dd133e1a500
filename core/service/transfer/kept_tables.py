"""The table that a preview has read, kept beside its upload so that the import need not read it again."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from uuid import uuid4

import pandas as pd
import pyarrow as pa

from plantwatch.core.samples import TagInfo
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.table import Table

_NAME = "table.arrow"


def keep(folder: Path, table: Table, options: ReadOptions) -> None:
    """In place of the one before. It only saves time, so a full disk is no error."""
    index = pa.array(table.frame.index)
    labels = pa.nulls(len(index)) if table.labels is None else pa.array(table.labels, pa.large_string())
    columns = [index, labels, *(pa.array(table.frame[tag.name].to_numpy()) for tag in table.tags)]
    about = {"tags": [*map(asdict, table.tags)], "period_s": table.period_s, "zone": table.zone}
    metadata = {"options": json.dumps(options.model_dump()), "about": json.dumps(about)}
    batch = pa.record_batch(columns, [str(i) for i in range(len(columns))], metadata=metadata)
    draft = folder / uuid4().hex
    with suppress(OSError):
        with pa.ipc.new_file(draft, batch.schema) as writer:
            writer.write(batch)
        draft.replace(folder / _NAME)
    draft.unlink(missing_ok=True)


def kept(folder: Path, options: ReadOptions) -> Table | None:
    """The table, without its findings, if it was read with these options. Its values stay in the file."""
    with suppress(OSError, pa.ArrowInvalid), pa.memory_map(str(folder / _NAME)) as file:
        reader = pa.ipc.open_file(file)
        if json.loads(reader.schema.metadata[b"options"]) == options.model_dump():
            about = json.loads(reader.schema.metadata[b"about"])
            times, names, *columns = reader.get_batch(0).columns
            tags, index = [TagInfo(**tag) for tag in about["tags"]], pd.Index(times.to_pandas())
            values = {tag.name: column.to_numpy() for tag, column in zip(tags, columns, strict=True)}
            labels = None if names.type == pa.null() else pd.Series(names.to_pylist(), index, object)
            frame = pd.DataFrame(values, index, copy=False)
            return Table(frame, labels, tags, about["period_s"], about["zone"], [], [])
    return None
