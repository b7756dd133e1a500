"""Checks on what users type."""

import unicodedata

from plantwatch.core.errors import InputError


def clean_name(text: str | None, what: str, longest: int = 80) -> str:
    """One line without stray spaces or invisible characters. `what` names the field in an error."""
    spaced = " ".join(unicodedata.normalize("NFC", str(text or "")).split())
    name = "".join(character for character in spaced if character.isprintable()).strip()
    if not name:
        raise InputError(f"Give the {what} a name.")
    if len(name) > longest:
        raise InputError(f"The {what}'s name has {len(name)} characters. The most is {longest}.")
    return name


def clean_note(text: str | None, longest: int = 4000) -> str:
    note = str(text or "").replace("\0", "").strip()
    if len(note) > longest:
        raise InputError(f"The note has {len(note):,} characters. The most is {longest:,}.")
    return note
