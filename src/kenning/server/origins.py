"""The names that the server answers to. A web page can send it requests, but only under the page's own name."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from kenning.errors import Denied
from kenning.settings import Settings

_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?", re.IGNORECASE)
_STUDIO = ("/studio", "/studio/")
_USUAL_PORTS = {"http": ":80", "https": ":443"}


class Origins:
    def __init__(self, settings: Settings) -> None:
        self._is_public, self._public = settings.is_public, urlsplit(settings.public_url.lower())
        self._usual_port = _USUAL_PORTS.get(self._public.scheme, "")

    def check(self, scope: Scope, headers: Headers) -> None:
        own = self._own(scope, headers)
        # Somebody may follow a link to a team's Studio. Its page is the same for everybody.
        is_visit = self._is_public and scope["path"] in _STUDIO and headers.get("sec-fetch-dest") == "document"
        if headers.get("origin", own).lower() != own or ("site" in headers.get("sec-fetch-site", "") and not is_visit):
            raise Denied("Requests from another origin are refused.")

    def _own(self, scope: Scope, headers: Headers) -> str:
        """The origin that the request was sent to, if it is one of the server's."""
        host = headers.get("host", "").lower()
        if self._public.netloc and (name := self._short(host)) == self._short(self._public.netloc):
            return f"{self._public.scheme}://{name}"
        address = _address(scope)
        if _LOOPBACK.fullmatch(host) or (self._is_public and re.sub(r":\d+$", "", host) in (address, f"[{address}]")):
            return f"http://{host}"
        if self._public.netloc:
            raise Denied(f"The Host header must be {self._public.netloc}. A proxy has to pass it on.")
        raise Denied("The Host header must be 127.0.0.1 or localhost, or else the name in the setting public_url.")

    def is_nearby(self, scope: Scope, headers: Headers) -> bool:
        """Whether it came straight from this machine."""
        if not self._is_public:
            return True
        is_relayed = "x-forwarded-for" in headers or "forwarded" in headers
        return _address(scope) in ("127.0.0.1", "::1") and bool(_LOOPBACK.fullmatch(headers["host"])) and not is_relayed

    def _short(self, host: str) -> str:
        return host.removesuffix(self._usual_port)


def _address(scope: Scope) -> str:
    """The one that the connection came to."""
    return str(scope["server"][0]).removeprefix("::ffff:")
