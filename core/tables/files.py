"""Opening a file by what it holds, whatever it is called."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from plantwatch.core.errors import InputError
from plantwatch.core.tables import limits
from plantwatch.core.tables.old_workbooks import check_old_workbook
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.sheets import Request, Sheet, SheetChunk
from plantwatch.core.tables.table import Understood
from plantwatch.core.tables.text import text_sheet
from plantwatch.core.tables.workbooks import check_workbook, workbook_sheets

File = str | os.PathLike[str] | bytes | IO[bytes] | IO[str]
"""A path, a file's content, or an open file, whose `name` is used in messages."""

_DAMAGE = (
    CalamineError,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
)


def name_of(file: File) -> str:
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", "")
    return Path(str(name)).name or "file"


@contextmanager
def opened(file: File, options: ReadOptions) -> Iterator[list[Sheet]]:
    try:
        with ExitStack() as stack:
            if isinstance(file, str | os.PathLike):
                stream: IO[bytes] = stack.enter_context(Path(file).expanduser().open("rb"))
            elif isinstance(file, bytes):
                stream = io.BytesIO(file)
            elif hasattr(file, "read"):
                stream = cast(IO[bytes], file)
            else:
                raise InputError(f"A path, bytes or an open file is needed, not {type(file).__name__}.")
            if isinstance(stream.read(0), str) or not stream.seekable():
                content = stream.read(limits.MAX_BYTES + 1)
                stream = io.BytesIO(content.encode() if isinstance(content, str) else content)
            yield _sheets(name_of(file), stream, options)
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror or error}.") from None
    except _DAMAGE as error:
        raise InputError(f"The file is damaged or protected: {' '.join(str(error).split())[:200]}") from None


def _sheets(name: str, stream: IO[bytes], options: ReadOptions) -> list[Sheet]:
    size = stream.seek(0, os.SEEK_END)
    if not size:
        raise InputError("The file is empty.")
    limits.check(size, limits.MAX_BYTES, "bytes")
    stream.seek(0)
    magic = stream.read(4)
    stream.seek(0)
    if magic == b"PAR1":
        return [_parquet(name, stream)]
    if magic == b"PK\3\4":
        try:
            archive = zipfile.ZipFile(stream)
            members = [m for m in archive.infolist() if not (m.is_dir() or m.filename.startswith("__MACOSX"))]
            if len(members) == 1:
                limits.check(members[0].file_size, limits.MAX_BYTES, "unpacked bytes")
                return [text_sheet(name, archive.open(members[0]), members[0].file_size, options)]
            check_workbook(archive)
        except InputError:
            raise
        except (ValueError, RuntimeError) as error:  # zipfile's words for a bad offset, and for a password
            raise zipfile.BadZipFile(error) from None
        return workbook_sheets(name, stream, options)
    if magic == b"\xd0\xcf\x11\xe0":
        check_old_workbook(stream)
        return workbook_sheets(name, stream, options)
    if magic[:2] == b"\x1f\x8b":
        stream.seek(max(size - 4, 0))
        size = int.from_bytes(stream.read(4), "little")  # gzip ends with the unpacked length
        stream.seek(0)
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb"))
    elif magic == b"\xfd7zX":
        stream = cast(IO[bytes], lzma.LZMAFile(stream))  # noqa: SIM115 (`opened` closes the file)
    elif magic[:3] == b"BZh" and magic[3:].isdigit():
        stream = cast(IO[bytes], bz2.BZ2File(stream))
    return [text_sheet(name, stream, size, options)]


def _parquet(name: str, stream: IO[bytes]) -> Sheet:
    from pyarrow import parquet

    file = parquet.ParquetFile(stream, pre_buffer=False)
    rows, schema = file.metadata.num_rows, file.schema_arrow
    # A text that is stored once for many cells is measured before it is copied to them.
    texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string(), pa.binary())]
    file = parquet.ParquetFile(stream, pre_buffer=False, read_dictionary=texts)
    limits.check_shape(rows, len(schema))
    unpacked = sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups))
    limits.check(unpacked, limits.MAX_BYTES, "unpacked bytes")

    def text(column: pa.Array) -> pa.Array:
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_nested(kind) or pa.types.is_binary(kind):
            return pa.repeat("", len(column))
        if kind != column.type and kind in (pa.string(), pa.large_string()):
            lengths = pc.binary_length(column.dictionary).take(column.indices)
            long = pc.sum(lengths.filter(pc.greater(lengths, limits.LONGEST_NAME)), min_count=0).as_py()
            limits.check(long * len(texts), limits.MAX_LONG_TEXT, "characters of long texts")
        if pa.types.is_duration(column.type):
            column = pc.divide(column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
        return column.cast(pa.string()).fill_null("")

    def chunks(request: Request) -> Iterator[SheetChunk]:
        numeric = set(request.numeric)
        for batch in file.iter_batches(
            1 + min(2_000_000 // len(schema), request.rows // 4), use_threads=False
        ):
            columns = [
                c
                if i in numeric and (pa.types.is_floating(c.type) or pa.types.is_integer(c.type))
                else text(c)
                for i, c in enumerate(batch.columns)
            ]
            yield SheetChunk([pa.chunked_array([column]) for column in columns])

    first = next(file.iter_batches(200, use_threads=False), None)
    body = zip(*(text(column).to_pylist() for column in first.columns), strict=True) if first else ()
    head = [[cell.strip() for cell in row] for row in (schema.names, *body)]
    return Sheet(Understood(name, "parquet", decimal=".", header_row=1), head, chunks, rows)
