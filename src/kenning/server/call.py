"""One request: who makes it, and what they may reach."""

from functools import cached_property

from starlette.requests import Request

from kenning.distil.runner import Runner
from kenning.errors import Denied
from kenning.memory import addresses, projects
from kenning.memory.accounts import ROOT, Identity
from kenning.memory.passages import Scopes
from kenning.memory.service import Service
from kenning.memory.user import Memory
from kenning.records import UNASSIGNED
from kenning.store.space import Rows


class Call:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.service: Service = request.app.state.service
        self.distiller: Runner = request.app.state.distiller
        self.identity: Identity = request.scope["state"]["identity"]
        """None on the two routes that need no key."""

    def __getitem__(self, name: str) -> str:
        return str(self.request.path_params[name])

    @cached_property
    def memory(self) -> Memory:
        if self.identity == ROOT:
            raise Denied("The root key manages accounts, and reads no data. Use a user's key.")
        return self.service.memory(self.identity.account, self.identity.user)

    @cached_property
    def loaded(self) -> Memory | None:
        return self.service.loaded(self.identity.account, self.identity.user) if self.identity else None

    @cached_property
    def peer(self) -> str | None:
        return self.request.headers.get("x-openviking-actor-peer") or None

    @property
    def confined(self) -> bool:
        """With a user's key, naming a project hides the others."""
        return not self.identity.local and self.request.app.state.access.mode != "none" and self.peer is not None

    def scopes(self, rows: Rows) -> Scopes:
        return [*projects.find(rows, self.peer).scopes, UNASSIGNED] if self.confined else None

    def scopes_in(self, rows: Rows, project: projects.Project) -> list[int]:
        """Those of a project's that the caller may see."""
        allowed = self.scopes(rows)
        return [scope for scope in project.scopes if allowed is None or scope in allowed]

    def path(self, uri: str) -> str:
        path = addresses.parse(uri, self.memory.space.owner)
        if path.startswith("~/peers/") and self.confined and (named := path.split("/")[2]) != self.peer:
            with self.memory.space.read() as rows:
                if (own := projects.find(rows, self.peer).id) <= 0 or projects.find(rows, named).id != own:
                    raise Denied(f"{uri} is another project's than the one in X-OpenViking-Actor-Peer.")
        return path

    def uri(self, path: str) -> str:
        return addresses.expand(path, self.identity.user)

    def require_every_project(self) -> None:
        if self.confined:
            raise Denied("This reaches beyond the project in X-OpenViking-Actor-Peer. Send it without that header.")

    def require_local(self, what: str) -> None:
        if not self.identity.local:
            raise Denied(f"Only the holder of the server's own key may {what}.")
