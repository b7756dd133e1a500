"""Checks on what users type."""

import unicodedata

from plantwatch.core.errors import InputError

LONGEST_LINE = 400
"""So that a message fits one syslog datagram, and the shortest limit of a chat."""


def clean_name(text: str | None, what: str, longest: int = 80) -> str:
    """One line without stray spaces or invisible characters. `what` names the field in an error."""
    if name := clean_line(text, f"{what}'s name", longest):
        return name
    raise InputError(f"Give the {what} a name.")


def clean_line(text: str | None, what: str, longest: int) -> str:
    """Likewise, but it may be empty."""
    spaced = " ".join(unicodedata.normalize("NFC", str(text or "")).split())
    line = "".join(character for character in spaced if character.isprintable()).strip()
    if len(line) > longest:
        raise InputError(f"The {what} has {len(line)} characters. The most is {longest}.")
    return line


def one_line(text: str, longest: int = LONGEST_LINE) -> str:
    """For a message, in which a note must not begin a header or a log entry of its own."""
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line if len(line) <= longest else f"{line[:longest]}…"


def clean_note(text: str | None, longest: int = 4000) -> str:
    note = str(text or "").replace("\0", "").strip()
    if len(note) > longest:
        raise InputError(f"The note has {len(note):,} characters. The most is {longest:,}.")
    return note
