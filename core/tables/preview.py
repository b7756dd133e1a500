"""All that a user should check about a table before trusting it, as JSON."""

from dataclasses import asdict
from typing import Any

import numpy as np

from plantwatch.core.tables.table import Table


def preview_of(table: Table) -> dict[str, Any]:
    frame = table.frame
    tags = []
    for tag in table.tags:
        values = frame[tag.name].to_numpy()
        good = values[~bad] if (bad := np.isnan(values)).any() else values
        figures = {
            name: float(getattr(good, name)()) if len(good) else None for name in ("min", "mean", "max")
        }
        tags.append(asdict(tag) | {"missing": len(frame) - len(good)} | figures)
    dated = frame.index.dtype.kind == "M"
    return {
        "understood": [asdict(each) for each in table.understood],
        "rows": len(frame),
        "start": str(frame.index[0]) if dated else None,
        "end": str(frame.index[-1]) if dated else None,
        "period_s": table.period_s,
        "zone": table.zone,
        "labels": {} if table.labels is None else table.labels.value_counts().to_dict(),
        "tags": tags,
        "findings": [asdict(finding) for finding in table.findings],
    }
