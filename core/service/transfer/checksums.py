"""The list of checksums that ends a backup or a plant archive. Unpacked, `sha256sum --check` reads it too.

A zip's own checksums cover each member. This list also shows one that was dropped, cut or replaced.
"""

import hashlib
from collections.abc import Generator, Iterable
from zipfile import ZipFile

LIST = "SHA256SUMS"
LONGEST_LINE = 1000


class DamageError(Exception):
    """Says what is wrong with a zip. Whoever opened it adds its name."""


class Packer:
    """Writes members and their list."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._lines: list[str] = []

    def add(self, name: str, pieces: Iterable[bytes]) -> None:
        for _ in self.adding(name, pieces):
            pass

    def adding(self, name: str, pieces: Iterable[bytes]) -> Generator[None, None, None]:
        """`add`, with a pause after each piece."""
        digest = hashlib.sha256()
        with self._archive.open(name, "w", force_zip64=True) as member:
            for piece in pieces:
                digest.update(piece)
                member.write(piece)
                yield
        self._lines.append(f"{digest.hexdigest()}  {name}\n")

    def finish(self) -> None:
        self._archive.writestr(LIST, "".join(self._lines))


def verify(archive: ZipFile) -> None:
    """The zip holds what its list names, unchanged, and no other file."""
    held = {member.filename for member in archive.infolist() if not member.is_dir()}
    if LIST not in held:
        raise DamageError(f"{LIST} is missing")
    with archive.open(LIST) as file:
        lines = file.read(LONGEST_LINE * (len(held) + 1)).decode(errors="replace").splitlines()
    listed = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    if missing := listed.keys() - held:
        raise DamageError(f"{min(missing)[:80]} is missing")
    for name in sorted(held - {LIST}):
        with archive.open(name) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != listed.get(name):  # type: ignore[call-overload]
                raise DamageError(f"{name[:80]} does not match its checksum")
