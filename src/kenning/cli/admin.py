"""`kenning admin`: accounts, users and keys."""

from typing import Any
from urllib.parse import quote

import click

from kenning import client
from kenning.cli.options import json_option
from kenning.cli.terminal import agrees, counted, say, show
from kenning.errors import Invalid
from kenning.home import Home

_ROLES = click.Choice(["user", "admin"], case_sensitive=False)


def _send(method: str, *names: str, **body: Any) -> Any:
    if any(not name or "/" in name for name in names):
        raise Invalid("Give the account and the user as two words, with no slash.")
    path = "/".join(["admin/accounts", *(quote(name, errors="replace") for name in names)])
    return client.connect(Home()).send(method, path, **body)


def _show_key(made: dict[str, Any], user: str, as_json: bool) -> None:
    show(made, as_json, f"The key of {user}, which cannot be shown again:\n{made['user_key']}")


@click.group()
def admin() -> None:
    """Manage accounts, users and their keys.

    On this home's server it needs no key. With KENNING_URL, put the root key or an admin's in KENNING_API_KEY.
    """


@admin.command("list")
@click.argument("account", required=False)
@json_option
def list_all(account: str | None, as_json: bool) -> None:
    """List the accounts, or one account's users."""
    found = _send("GET", account, "users") if account else _send("GET")
    lines = (
        f"{one['user_id']} ({one['role']})" if account else f"{one['account_id']}: {counted(one['user_count'], 'user')}"
        for one in found
    )
    show(found, as_json, "\n".join(lines) or "It has no users.")


@admin.command("add-account")
@click.argument("account")
@click.argument("user", metavar="FIRST_ADMIN")
@json_option
def add_account(account: str, user: str, as_json: bool) -> None:
    """Make an account, and print its first admin's key."""
    _show_key(_send("POST", account_id=account, admin_user_id=user), user, as_json)


@admin.command("add-user")
@click.argument("account")
@click.argument("user")
@click.option("--role", type=_ROLES, default="user")
@json_option
def add_user(account: str, user: str, role: str, as_json: bool) -> None:
    """Add a user, and print their key."""
    _show_key(_send("POST", account, "users", user_id=user, role=role), user, as_json)


@admin.command()
@click.argument("account")
@click.argument("user")
@json_option
def key(account: str, user: str, as_json: bool) -> None:
    """Give a user a new key. The old one stops working at once."""
    _show_key(_send("POST", account, "users", user, "key"), user, as_json)


@admin.command()
@click.argument("account")
@click.argument("user")
@click.argument("role", type=_ROLES)
def role(account: str, user: str, role: str) -> None:
    """Change a user's role."""
    say(f"The role of {user} is now {_send('PUT', account, 'users', user, 'role', role=role)['role']}.")


@admin.command()
@click.argument("account")
@click.argument("user", required=False)
@click.option("--yes", is_flag=True, help="Do not ask.")
def remove(account: str, user: str | None, yes: bool) -> None:
    """Delete a user, or a whole account, with all that they stored."""
    whom = f"the user {user}" if user is not None else f"the account {account}"
    if not agrees(f"Delete {whom} and all their memory, for good?", yes or None, default=False):
        raise Invalid("Nothing was deleted. Without a terminal, pass --yes.")
    _send("DELETE", account, *(() if user is None else ("users", user)))
    say(f"Deleted {whom}.")
