"""Techniques of MITRE ATT&CK for ICS. Their ids get renumbered, so a class stores the name with the id."""

import re

from plantwatch.core.store.schema import PlantClass

TECHNIQUES = (
    "T1692.002 Unauthorized Message: Reporting Message",
    "T0832 Manipulation of View",
    "T0830 Adversary-in-the-Middle",
    "T0836 Modify Parameter",
    "T0831 Manipulation of Control",
    "T0815 Denial of View",
    "T0814 Denial of Service",
)
_RENUMBERED = {"T0856": ("Spoof Reporting Message", TECHNIQUES[0])}
"""By former id: the former name, and what it is now."""


def technique_of(state: PlantClass | None) -> str | None:
    """Only an attack has one."""
    return (
        current_technique(state.technique) if state and state.kind == "attack" and state.technique else None
    )


def current_technique(stored: str) -> str:
    """What an expert wrote, with today's id and name in place of a former one."""
    for former, (name, now) in _RENUMBERED.items():
        if now.split()[0] not in stored:
            stored = re.sub(rf"\b{former}\b(:? {name})?", f"{now} (formerly {former})", stored, flags=re.I)
    return stored
