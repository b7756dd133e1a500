"""Takes a model's dataclasses apart into a JSON manifest and arrays, and puts them together again."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from plantwatch.core.learning.classifier import KINDS, Arrays, dump, revive


def pack(value: Any, arrays: Arrays) -> Any:
    """The value ready for JSON. Its arrays are added to `arrays`, and named in their place."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if getattr(value, "kind", None) in KINDS:
        description, own = dump(value)
        return {"classifier": description, "arrays": {name: pack(own[name], arrays) for name in own}}
    if is_dataclass(value):
        parts = {part.name: pack(getattr(value, part.name), arrays) for part in fields(value)}
        return {"type": type(value).__name__, "parts": parts}
    if isinstance(value, list):
        return [pack(item, arrays) for item in value]
    return value


def unpack(packed: Any, arrays: Arrays, types: Mapping[str, type]) -> Any:
    """The reverse of `pack`. Nothing but the given dataclasses can be built."""
    match packed:
        case {"array": name}:
            return arrays[name]
        case {"classifier": description, "arrays": own}:
            return revive(description, {name: unpack(own[name], arrays, types) for name in own})
        case {"type": name, "parts": parts}:
            return types[name](**{part: unpack(parts[part], arrays, types) for part in parts})
        case list():
            return [unpack(item, arrays, types) for item in packed]
    return packed
