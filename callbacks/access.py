"""Who is asking, and what they may do."""

from typing import Literal, get_args

Role = Literal["public", "viewer", "operator", "expert", "admin"]
"""Each role may do all that the ones before it may. "public" needs no login."""

ROLES: tuple[Role, ...] = get_args(Role)


def actor() -> str:
    """The name that the audit log gives the user of this request."""
    return "local"


def current_role() -> Role:
    return "admin"


def allowed(role: Role) -> bool:
    """Whether the user of this request has at least that role."""
    return ROLES.index(current_role()) >= ROLES.index(role)


def refusal(role: Role) -> str:
    """What to tell a user who lacks the role."""
    return "Sign in first." if current_role() == "public" else f"This needs the {role} role."
