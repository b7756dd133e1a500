"""Tokens, with which programs use the API. Each has a role of its own, and only its hash is kept."""

import secrets

from sqlalchemy import select

from plantwatch.core.errors import InputError, NotFoundError
from plantwatch.core.service.site.accounts import Person, checked_role, digest
from plantwatch.core.service.text import clean_name
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.users import Token

PREFIX = "plantwatch_"
"""So that a search for leaked secrets can find one."""


def all_tokens(workspace: Workspace) -> list[Token]:
    with workspace.store.read() as db:
        return list(db.scalars(select(Token).order_by(Token.key)))


def add_token(workspace: Workspace, actor: str, name: str, role: str) -> str:
    """Gives its secret, which cannot be had again."""
    name, secret = clean_name(name, "token"), PREFIX + secrets.token_urlsafe(32)
    with workspace.store.change(actor, "add token") as (db, entry):
        if db.scalar(select(Token.id).where(Token.key == name.casefold())):
            raise InputError(f'There is already a token "{name}".')
        made = {"made_at": entry.at, "made_by": actor, "token_hash": digest(secret)}
        db.add(Token(name=name, key=name.casefold(), role=checked_role(role), **made))
        entry.detail = f"{name} ({role})"
    return secret


def revoke_token(workspace: Workspace, actor: str, name: str) -> None:
    with workspace.store.change(actor, "revoke token") as (db, entry):
        token = db.scalar(select(Token).where(Token.key == clean_name(name, "token").casefold()))
        if token is None:
            raise NotFoundError(f'There is no token "{name}".')
        entry.detail = token.name
        db.delete(token)


def bearer(workspace: Workspace, secret: str) -> Person | None:
    """Under the name that the audit log gives it."""
    with workspace.store.read() as db:
        token = db.scalar(select(Token).where(Token.token_hash == digest(secret)))
    return Person(f"{token.name} (token)", token.role) if token else None
