"""Takes dataclasses apart into a JSON manifest and arrays, and puts them together again.

What is stored holds no class's name: the types come from the annotations when it is read.
"""

import io
import json
from collections import deque
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints
from zipfile import BadZipFile

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import KINDS, Arrays, Classifier, dump, revive

T = TypeVar("T")
DAMAGE = (AttributeError, LookupError, TypeError, ValueError)


def pack(value: Any, arrays: Arrays) -> Any:
    """The value ready for JSON. Its arrays are added to `arrays`, and named in their place."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if getattr(value, "kind", None) in KINDS:
        description, own = dump(value)
        return {"classifier": description, "arrays": {name: pack(own[name], arrays) for name in own}}
    kind: Any = type(value)
    if parts := _parts(kind):
        return {part: pack(getattr(value, part), arrays) for part in parts}
    if isinstance(value, list | tuple | deque):
        return [pack(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def unpack(packed: Any, arrays: Arrays, kind: Any) -> Any:
    """The reverse of `pack`, for a value of the type `kind`."""
    if type(packed) is kind and kind in (str, int, float, bool):
        return packed
    options = get_args(kind) if get_origin(kind) is UnionType or type(None) in get_args(kind) else (kind,)
    if packed is None and type(None) in options:
        return None
    if Classifier in options:
        own = packed["arrays"]
        return revive(packed["classifier"], {name: arrays[own[name]["array"]] for name in own})
    if records := [option for option in options if _parts(option)]:
        (record,) = (option for option in records if _fits(packed, option))
        return record(**{part: unpack(packed[part], arrays, _parts(record)[part]) for part in packed})
    if (container := get_origin(options[0])) in (list, tuple, deque):
        item_kind = next(iter(get_args(options[0])), Any)
        return container(unpack(item, arrays, item_kind) for item in packed)
    return arrays[packed["array"]] if isinstance(packed, dict) and container is not dict else packed


def to_bytes(value: Any) -> bytes:
    arrays: Arrays = {}
    manifest, file = json.dumps(pack(value, arrays)).encode(), io.BytesIO()
    # One flat array, since an archive's members cost far more than a small array does.
    layout = [(array.dtype.str, array.shape) for array in arrays.values()]
    flat = b"".join(array.tobytes() for array in arrays.values())
    parts = {"manifest": manifest, "layout": json.dumps(layout).encode(), "flat": flat}
    np.savez(
        file, allow_pickle=False, **{name: np.frombuffer(part, np.uint8) for name, part in parts.items()}
    )
    return file.getvalue()


def from_bytes(data: bytes, kind: type[T], what: str) -> T:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            manifest, layout = (json.loads(bytes(archive[name])) for name in ("manifest", "layout"))
            flat, arrays = io.BytesIO(bytes(archive["flat"])), {}
        for number, (dtype, shape) in enumerate(layout):
            size = np.dtype(dtype).itemsize * int(np.prod(shape))
            arrays[f"array_{number}"] = np.frombuffer(flat.read(size), dtype).reshape(shape).copy()
        return unpack(manifest, arrays, kind)
    except (*DAMAGE, BadZipFile, EOFError) as error:
        raise InputError(f"The {what} is damaged, or from another version of Plantwatch.") from error


def _fits(packed: dict[str, Any], record: Any) -> bool:
    """A record's `added` are the fields that older files lack."""
    parts = _parts(record).keys()
    return parts - set(getattr(record, "added", ())) <= packed.keys() <= parts


@cache
def _parts(kind: Any) -> dict[str, Any]:
    """The fields of a dataclass or a named tuple, with their types. Empty for anything else."""
    is_record = isinstance(kind, type) and (is_dataclass(kind) or hasattr(kind, "_fields"))
    return get_type_hints(kind) if is_record else {}
