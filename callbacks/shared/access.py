"""Who is asking, and what they may do."""

from dataclasses import dataclass
from typing import Literal, cast, get_args

from flask_login import UserMixin, current_user

AccountRole = Literal["public", "viewer", "operator", "expert", "admin"]
"""Each role may do all that the ones before it may. "public" needs no login."""

ROLES: tuple[AccountRole, ...] = get_args(AccountRole)


API_PATH = "/api/v1"


@dataclass
class Visitor(UserMixin):
    """The user of a request, as Flask-Login holds it."""

    name: str
    role: str
    id: str = ""
    """The token of their login. Empty where there was none."""


def actor() -> str:
    """The name that the audit log gives the user of this request."""
    return current_user.name


def current_role() -> AccountRole:
    return cast(AccountRole, getattr(current_user, "role", "public"))


def allowed(role: AccountRole) -> bool:
    """Whether the user of this request has at least that role."""
    return ROLES.index(current_role()) >= ROLES.index(role)


def refusal(role: AccountRole) -> str:
    """What to tell a user who lacks the role."""
    return "Sign in first." if current_role() == "public" else f"This needs the {role} role."
