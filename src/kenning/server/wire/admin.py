"""Accounts and users."""

from fnmatch import fnmatchcase
from typing import Any

from pydantic import Field

from kenning.memory import accounts
from kenning.memory.accounts import Role
from kenning.server.call import Call
from kenning.server.routing import Envelope, Input, Routes
from kenning.server.wire.messages import iso
from kenning.store import schema
from kenning.store.space import Record, Rows

routes = Routes("/api/v1/admin/accounts")


class Unseeded(Input):
    seed: None = None
    """A key that can be derived from a seed is only as strong as the seed."""


class NewAccount(Unseeded):
    account_id: str
    admin_user_id: str


class NewUser(Unseeded):
    user_id: str
    role: Role = "user"


class NewRole(Input):
    role: Role


class Listing(Input):
    name: str = Field("*", max_length=200)
    query: str = ""
    role: str | None = None
    limit: int | None = Field(None, ge=1)
    page: int = Field(1, ge=1)

    def of(self, found: list[Record]) -> list[Record]:
        kept = [row for row in found if fnmatchcase(row.name, self.name) and self.query.lower() in row.name.lower()]
        return kept[(self.page - 1) * self.limit : self.page * self.limit] if self.limit else kept


@routes.on("POST", "")
def create_account(call: Call, given: NewAccount) -> dict[str, Any]:
    call.identity.require_admin()
    with call.service.space.write() as rows:
        accounts.create(rows, given.account_id)
        key = accounts.add_user(rows, given.account_id, given.admin_user_id, "admin")
    return {"account_id": given.account_id, "admin_user_id": given.admin_user_id, "user_key": key}


@routes.on("GET", "")
def every_account(call: Call, given: Listing) -> list[dict[str, Any]]:
    call.identity.require_admin()
    with call.service.space.read() as rows:
        return [_account(rows, row) for row in given.of(rows.all(schema.accounts, order="created_at name"))]


@routes.on("GET", "/{account}")
def get_account(call: Call) -> dict[str, Any]:
    with call.service.space.read() as rows:
        return _account(rows, accounts.get(rows, _managed(call)))


@routes.on("DELETE", "/{account}")
def delete_account(call: Call) -> Envelope:
    call.identity.require_admin()
    call.service.erase(call["account"])
    return Envelope({"result": {"account_id": call["account"], "status": "deleted"}}, 202)


@routes.on("POST", "/{account}/users")
def create_user(call: Call, given: NewUser) -> dict[str, Any]:
    with call.service.space.write() as rows:
        key = accounts.add_user(rows, _managed(call), given.user_id, given.role)
    return {"account_id": call["account"], "user_id": given.user_id, "user_key": key}


@routes.on("GET", "/{account}/users")
def every_user(call: Call, given: Listing) -> list[dict[str, Any]]:
    with call.service.space.read() as rows:
        found = rows.all(schema.users, "name role", "name", account=accounts.get(rows, _managed(call)).name)
    return [_user(row) for row in given.of([row for row in found if given.role in (None, row.role)])]


@routes.on("GET", "/{account}/users/{user}")
def get_user(call: Call) -> dict[str, Any]:
    with call.service.space.read() as rows:
        return _user(accounts.get_user(rows, _managed(call), call["user"])) | {"account_id": call["account"]}


@routes.on("DELETE", "/{account}/users/{user}")
def delete_user(call: Call) -> Envelope:
    call.service.erase(_managed(call), call["user"])
    return Envelope({"result": {"account_id": call["account"], "user_id": call["user"], "status": "deleted"}}, 202)


@routes.on("PUT", "/{account}/users/{user}/role")
def set_role(call: Call, given: NewRole) -> dict[str, Any]:
    with call.service.space.write() as rows:
        accounts.set_role(rows, _managed(call), call["user"], given.role)
    return {"account_id": call["account"], "user_id": call["user"], "role": given.role}


@routes.on("POST", "/{account}/users/{user}/key")
def replace_key(call: Call, given: Unseeded) -> dict[str, Any]:
    with call.service.space.write() as rows:
        return {"user_key": accounts.replace_key(rows, _managed(call), call["user"])}


def _managed(call: Call) -> str:
    call.identity.require_admin(call["account"])
    return call["account"]


def _account(rows: Rows, row: Record) -> dict[str, Any]:
    users = rows.count(schema.users, account=row.name)
    return {"account_id": row.name, "created_at": iso(row.created_at), "user_count": users, "status": "active"}


def _user(row: Record) -> dict[str, Any]:
    return {"user_id": row.name, "role": row.role}
