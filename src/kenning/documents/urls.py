"""What can be told from a URL without touching the network."""

import hashlib
import re
import unicodedata
from urllib.parse import unquote

from kenning.errors import TooLarge
from kenning.text.redact import MARK, redact

MAX_LENGTH = 8000
_MAX_NAME_BYTES = 120
_URL = re.compile(r"(?:https?|ssh)://\S|git@[\w.-]+:\S", re.IGNORECASE)
_FORGE_ROOT = re.compile(
    r"https?://(?:www\.)?(?:github\.com|gitlab\.com|codeberg\.org|gitee\.com)"
    r"/(?!(?:about|explore|features|groups|help|marketplace|orgs|settings|sponsors|topics|users)/)[\w.-]+/[\w.-]+$",
    re.IGNORECASE,
)
# The first branch is for a password that holds an unescaped slash or the like.
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/?#:@\[]*:(?!\d*(?:[/?#]|$))[^@]*@)?(?:[^/?#]*@)?")
_SECRET_VALUE = re.compile(
    r"([?&;](?:[^=&;?]{0,60}(?:token|key|secret|pass|pwd|auth|sig|credential|session|jwt|ticket)[^=&;?]{0,60}|code)=)[^&]*",
    re.IGNORECASE,
)


def is_url(text: str) -> bool:
    if (found := bool(_URL.match(text))) and len(text) > MAX_LENGTH:
        raise TooLarge(f"A URL may have {MAX_LENGTH:,} characters.")
    return found


def shown(url: str) -> str:
    """Fit to store and to print: no credentials, secret query values or fragment."""
    return redact(_SECRET_VALUE.sub(rf"\1{MARK}", _anonymous(url)))


def repository(url: str) -> str:
    """The address to clone, or "" if the URL is not a repository's."""
    address = re.split("[?#]", url)[0].rstrip("/")
    if not url.lower().startswith("http") or re.search(r"://[^/]+/.*\.git$", address):
        return address
    # Some forges redirect to the name with its ending, and a guarded clone follows no redirect.
    return f"{address}.git" if _FORGE_ROOT.match(_anonymous(address)) else ""


def name_of(url: str) -> str:
    """The host and the path, as in `example.com_docs_install`, and a hash wherever that alone could be ambiguous."""
    place, _, query = re.sub(r"^\w+://(?:www\.)?", "", _anonymous(url)).partition("?")
    if repository(url):
        place, query = re.sub(r"^git@([^:]+):/?", r"\1/", place).rstrip("/").removesuffix(".git"), ""
    host, slash, path = place.rstrip("/").partition("/")
    place = unicodedata.normalize("NFC", unquote(host.lower() + slash + path))
    name = re.sub(r"[^\w.-]+", "_", redact(place)).encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip("._")
    if name and name.replace("_", "/") == place and not query:
        return name
    return f"{name or 'page'}-{hashlib.sha256(f'{place}?{query}'.encode(errors='replace')).hexdigest()[:8]}"


def _anonymous(url: str) -> str:
    return _CREDENTIALS.sub("", url, count=1).partition("#")[0]
