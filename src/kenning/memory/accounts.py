"""Accounts, their users, and the keys that stand for them. Only a key's hash is stored."""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass
from typing import Literal

from kenning.errors import AlreadyExists, Denied, Invalid, NotFound
from kenning.records import now
from kenning.store.schema import accounts, users
from kenning.store.space import Record, Rows

NAME = re.compile(r"(?!\.+$)[A-Za-z0-9_.@-]{1,128}")
Role = Literal["admin", "user"]


@dataclass(frozen=True)
class Identity:
    account: str
    user: str
    role: str
    """`root`, `admin` or `user`."""
    local: bool = False
    """Whether it holds the home's own key. It is then the person at this machine, and may name files on its disk."""

    def require_admin(self, account: str | None = None) -> None:
        """Of this account, or with none, of the whole server."""
        if not (self.local or self.role == "root" or (self.role == "admin" and self.account == account)):
            raise Denied(f"This needs the root key{f', or an admin of the account {account}' if account else ''}.")


ROOT = Identity("", "", "root")


def check_name(name: str, what: str) -> str:
    if not NAME.fullmatch(name):
        raise Invalid(f"The {what} id must be 1 to 128 ASCII letters, digits and the marks _ . @ -")
    return name


def holder(rows: Rows, key: str) -> Identity | None:
    user = rows.first(users, "account name role", key_hash=_hashed(key))
    return Identity(*user) if user else None


def get(rows: Rows, account: str) -> Record:
    if found := rows.first(accounts, name=account):
        return found
    raise NotFound(f"There is no account called {account}.")


def get_user(rows: Rows, account: str, user: str) -> Record:
    if found := rows.first(users, account=get(rows, account).name, name=user):
        return found
    raise NotFound(f"The account {account} has no user called {user}.")


def create(rows: Rows, account: str) -> None:
    if rows.first(accounts, name=check_name(account, "account")):
        raise AlreadyExists(f"The account {account} already exists.")
    rows.put(accounts, [{"name": account, "created_at": now()}])


def add_user(rows: Rows, account: str, user: str, role: Role, key: str | None = None) -> str:
    """Return the key, which cannot be shown again."""
    if rows.first(users, account=get(rows, account).name, name=check_name(user, "user")):
        raise AlreadyExists(f"The user {user} already exists.")
    key = key or _new_key(account, user)
    if holder(rows, key):
        raise AlreadyExists(f"The key of {user} is already another user's.")
    rows.put(users, [{"account": account, "name": user, "role": role, "key_hash": _hashed(key)}])
    return key


def set_role(rows: Rows, account: str, user: str, role: Role) -> None:
    rows.update(users, {"role": role}, account=account, name=get_user(rows, account, user).name)


def replace_key(rows: Rows, account: str, user: str) -> str:
    key = _new_key(account, get_user(rows, account, user).name)
    rows.update(users, {"key_hash": _hashed(key)}, account=account, name=user)
    return key


def keep_root_key(rows: Rows, key: str) -> None:
    """One that was brought from another server. KENNING_ROOT_KEY overrides it."""
    rows.delete(users, account=ROOT.account)
    rows.put(users, [{"account": ROOT.account, "name": ROOT.user, "role": ROOT.role, "key_hash": _hashed(key)}])


def has_root_key(rows: Rows) -> bool:
    return bool(rows.first(users, account=ROOT.account))


def revoke(rows: Rows, account: str, user: str | None) -> None:
    """One user's key, or all of an account's."""
    named = {} if user is None else {"name": get_user(rows, account, user).name}
    rows.update(users, {"key_hash": None}, account=get(rows, account).name, **named)


def remove(rows: Rows, account: str, user: str | None) -> None:
    if user is not None:
        rows.delete(users, account=account, name=get_user(rows, account, user).name)
    else:
        rows.delete(users, account=get(rows, account).name)
        rows.delete(accounts, name=account)


def _new_key(account: str, user: str) -> str:
    parts = (account, user, secrets.token_hex(32))
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


def _hashed(key: str) -> bytes:
    """Keys are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode()).digest()
