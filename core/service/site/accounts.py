"""Users, their roles and passwords, and who is signed in."""

import hashlib
import secrets
from functools import cache
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session
from werkzeug.security import check_password_hash, generate_password_hash

from plantwatch.core.errors import InputError
from plantwatch.core.service.text import clean_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import SYSTEM
from plantwatch.core.store.users import Login, User

ROLES = ("viewer", "operator", "expert", "admin")
"""Each may do all that the ones before it may."""
LOCAL = "local"
"""The actor on a machine with no accounts."""
COMMAND_LINE = "command line"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1000
LOGIN_LASTS_S = 90 * 86_400
"""Long, because a control room's screen must not go blank in the middle of a shift."""

# Every request asks one of these, so they are built once.
_ANY_USER = select(User.id).limit(1)
_USER_OF_TOKEN = (
    select(User.name, User.role)
    .join(Login)
    .where(Login.token_hash == bindparam("token_hash"), Login.started_at > bindparam("oldest"))
)


class Person(NamedTuple):
    name: str
    role: str


def any_user(workspace: Workspace) -> bool:
    with workspace.store.engine.connect() as connection:
        return connection.scalar(_ANY_USER) is not None


def all_users(workspace: Workspace) -> list[Person]:
    with workspace.store.read() as db:
        return [Person(*row) for row in db.execute(select(User.name, User.role).order_by(User.key))]


def add_user(workspace: Workspace, actor: str, name: str, role: str, password: str) -> None:
    name, password_hash = clean_name(name, "user"), _hash(password)
    with workspace.store.change(actor, "add user") as (db, entry):
        if _key(name) in map(_key, (LOCAL, COMMAND_LINE, SYSTEM)):
            raise InputError(f'The audit log uses "{name}" for something else. Choose another name.')
        if _find(db, name):
            raise InputError(f'There is already a user "{name}".')
        db.add(User(name=name, key=_key(name), role=checked_role(role), password_hash=password_hash))
        _keep_an_admin(db)
        entry.detail = f"{name} ({role})"


def set_role(workspace: Workspace, actor: str, name: str, role: str) -> None:
    with workspace.store.change(actor, "change role") as (db, entry):
        entry.detail = _change_role(db, _user(db, name), role)


def set_password(workspace: Workspace, actor: str, name: str, password: str) -> None:
    """Also signs the user out everywhere."""
    password_hash = _hash(password)
    with workspace.store.change(actor, "change password") as (db, entry):
        entry.detail = _change_password(db, _user(db, name), password_hash)


def edit_user(workspace: Workspace, actor: str, shown: Person, role: str, password: str | None) -> None:
    """Save a form that showed the user as `shown`: what was changed on it, whole or not at all."""
    if role == shown.role:
        if password:
            set_password(workspace, actor, shown.name, password)
        return
    password_hash = _hash(password) if password else None
    action = "change role and password" if password else "change role"
    with workspace.store.change(actor, action) as (db, entry):
        db.refresh(user := _user(db, shown.name), with_for_update=True)
        if user.role not in (shown.role, role):
            raise InputError(
                f"Someone has made {user.name} {user.role} since this page was opened. "
                "Nothing was changed: reload the page."
            )
        entry.detail = _change_role(db, user, role)
        if password_hash:
            _change_password(db, user, password_hash)


def remove_user(workspace: Workspace, actor: str, name: str) -> None:
    """Also signs the user out. What they did stays in the audit log."""
    with workspace.store.change(actor, "remove user") as (db, entry):
        user = _user(db, name)
        entry.detail = user.name
        db.delete(user)
        _keep_an_admin(db)


def authenticate(workspace: Workspace, name: str, password: str) -> Person:
    with workspace.store.read() as db:
        user = _find(db, name)
    # An unknown name costs as much time as a known one.
    right = check_password_hash(user.password_hash if user else _decoy(), password[:LONGEST_PASSWORD])
    if not (user and right):
        raise InputError("The name or the password is wrong.")
    return Person(user.name, user.role)


def sign_in(workspace: Workspace, person: Person) -> str:
    """A token for the browser of someone who has been authenticated."""
    token, now = secrets.token_urlsafe(32), workspace.clock()
    with workspace.store.change(person.name, "sign in") as (db, _):
        db.execute(delete(Login).where(Login.started_at < now - LOGIN_LASTS_S))
        db.add(Login(user_id=_user(db, person.name).id, token_hash=digest(token), started_at=now))
    return token


def sign_out(workspace: Workspace, actor: str, token: str) -> None:
    with workspace.store.change(actor, "sign out") as (db, _):
        db.execute(delete(Login).where(Login.token_hash == digest(token)))


def signed_in(workspace: Workspace, token: str) -> Person | None:
    values = {"token_hash": digest(token), "oldest": workspace.clock() - LOGIN_LASTS_S}
    with workspace.store.engine.connect() as connection:
        found = connection.execute(_USER_OF_TOKEN, values).first()
    return Person(*found) if found else None


def _change_role(db: Session, user: User, role: str) -> str:
    detail = f"{user.name}: from {user.role} to {role}"
    user.role = checked_role(role)
    _keep_an_admin(db)
    return detail


def _change_password(db: Session, user: User, password_hash: str) -> str:
    user.password_hash = password_hash
    db.execute(delete(Login).where(Login.user_id == user.id))
    return user.name


def _key(name: str) -> str:
    return clean_name(name, "user").casefold()


def _find(db: Session, name: str) -> User | None:
    try:
        return db.scalar(select(User).where(User.key == _key(name)))
    except InputError:  # no user can have such a name
        return None


def _user(db: Session, name: str) -> User:
    if user := _find(db, name):
        return user
    raise InputError(f'There is no user "{name}".')


def _keep_an_admin(db: Session) -> None:
    """So that nobody is locked out, and a server on the network never falls back to having no login."""
    if not db.scalars(select(User.id).where(User.role == "admin").with_for_update()).all():
        raise InputError("There must be an admin: the first account is one, and the last one stays.")


def checked_role(role: str) -> str:
    if role not in ROLES:
        raise InputError(f"The role is one of {', '.join(ROLES)}.")
    return role


def _hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password or "") <= LONGEST_PASSWORD:
        raise InputError(f"A password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")
    return generate_password_hash(password, "scrypt")


@cache
def _decoy() -> str:
    return _hash(secrets.token_hex())


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
