"""Bring what a URL names into a scratch folder, within limits of size and time."""

import asyncio
import mimetypes
import re
from contextlib import aclosing, suppress
from email.message import Message
from pathlib import Path

import httpx2

from kenning import __version__
from kenning.documents import network
from kenning.documents.clone import clone
from kenning.documents.limits import CONNECT_SECONDS, FETCH_SECONDS, MAX_DOWNLOAD, MAX_FILE, MAX_REDIRECTS, MB
from kenning.documents.outline import HTML, suffix
from kenning.documents.urls import is_url, name_of, repository, shown
from kenning.errors import Invalid, NotFound, TooLarge, Unavailable
from kenning.text.redact import redact

_HEADERS = {"User-Agent": f"kenning/{__version__}", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
_ENDINGS = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "text/markdown": ".md",
    "application/pdf": ".pdf",
    "application/zip": ".zip",
    "application/x-zip-compressed": ".zip",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
}
_ALSO_FIT = {".html": HTML, ".md": {".markdown", ".mdx"}, ".zip": {".docx", ".ovpack"}}
_BINARY = {".pdf", ".docx", ".zip"}


def fetched(url: str, folder: Path, public_only: bool) -> tuple[Path, str]:
    """The downloaded file or cloned folder, and its name. This blocks, so keep it off an event loop.

    With `public_only`, no private address is reached and nothing of the user's is used: no proxy, no credentials.
    """
    if not is_url(url):
        raise Invalid("Only http and https URLs, and git repositories, can be fetched.")
    try:
        if address := repository(url):
            return clone(address, folder / "clone", public_only), name_of(url)
        return asyncio.run(_download(url, folder / "download", public_only))
    except (httpx2.InvalidURL, UnicodeError):
        # The library's message may quote part of a password.
        raise Invalid(f"{shown(url)} is not a valid URL, or redirects to one that is not.") from None
    except TimeoutError:
        raise Unavailable(f"{shown(url)} was not fetched within {FETCH_SECONDS} seconds.") from None
    except (httpx2.HTTPError, OSError) as error:
        cause = str(error) if isinstance(error, httpx2.ConnectError | OSError) else type(error).__name__
        raise Unavailable(f"{shown(url)} could not be fetched ({cause}).") from None


async def _download(given: str, file: Path, public_only: bool) -> tuple[Path, str]:
    url = httpx2.URL(given)
    # A timeout on each read would never stop a server that sends a byte at a time.
    async with asyncio.timeout(FETCH_SECONDS):
        for _ in range(MAX_REDIRECTS + 1):
            if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
                raise httpx2.InvalidURL("not a web address")
            # Each hop has its own client, as two hosts at one address must share neither connections nor cookies.
            async with (
                _client(public_only) as client,
                aclosing(await _get(client, url, public_only)) as response,
            ):
                if not response.has_redirect_location:
                    await _save(response, file, shown(given))
                    return file, _finish(response, file, url)
                url = url.join(response.headers["location"])
    raise Invalid(f"{shown(given)} redirects more than {MAX_REDIRECTS} times.")


def _client(public_only: bool) -> httpx2.AsyncClient:
    timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
    # Which certificates to trust is no credential, so that much is taken from the environment either way.
    trust = httpx2.create_ssl_context()
    return httpx2.AsyncClient(headers=_HEADERS, timeout=timeout, verify=trust, trust_env=not public_only)


async def _get(client: httpx2.AsyncClient, url: httpx2.URL, public_only: bool) -> httpx2.Response:
    if not public_only:
        return await client.send(client.build_request("GET", url), stream=True)
    # The request goes to the address that was checked. The name is only for the server and its certificate.
    headers, tls = {"Host": url.netloc.decode()}, {"sni_hostname": url.raw_host.decode()}
    *others, last = (
        client.build_request("GET", url.copy_with(host=address), headers=headers, extensions=tls)
        for address in network.public_addresses(url)
    )
    for request in others:
        with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
            return await client.send(request, stream=True)
    return await client.send(last, stream=True)


async def _save(response: httpx2.Response, file: Path, label: str) -> None:
    if not response.is_success:
        kind = NotFound if response.status_code in (404, 410) else Unavailable
        raise kind(f"{label} answered with HTTP status {response.status_code}.")
    with file.open("wb") as saved:
        async for chunk in response.aiter_bytes():
            if saved.tell() + len(chunk) > MAX_DOWNLOAD:
                raise TooLarge(f"{label} is larger than {MAX_DOWNLOAD // MB} MB.")
            saved.write(chunk)


def _finish(response: httpx2.Response, file: Path, url: httpx2.URL) -> str:
    """Name the file, and put text that came in a declared charset into UTF-8, since the header is not kept."""
    headers = Message()
    for field in ("content-type", "content-disposition"):
        headers[field] = response.headers.get(field, "")
    name = re.split(r"[/\\]", headers.get_filename() or url.path.rstrip("/"))[-1]
    name = re.sub(r"[^\w. -]+", "_", redact(name))[-80:].strip(". ") or "index"
    with file.open("rb") as saved:
        name += _ending(suffix(name), headers.get_content_type(), saved.read(100))
    if (charset := headers.get_content_charset()) and suffix(name) not in _BINARY and file.stat().st_size <= MAX_FILE:
        _transcode(file, charset)
    return name


def _ending(present: str, media_type: str, start: bytes) -> str:
    """What to add to a name so that its extension fits the content."""
    wanted = ".pdf" if start.startswith(b"%PDF-") else _ENDINGS.get(media_type)
    if wanted:
        return "" if present == wanted or present in _ALSO_FIT.get(wanted, ()) else wanted
    return "" if present or media_type == "application/octet-stream" else mimetypes.guess_extension(media_type) or ""


def _transcode(file: Path, charset: str) -> None:
    # A label that is unknown or untrue leaves the bytes as they came. Browsers, too, read these two more widely.
    charset = {"gb2312": "gb18030", "iso-8859-1": "cp1252"}.get(charset, charset)
    with suppress(LookupError, ValueError):
        file.write_bytes(file.read_bytes().decode(charset).encode())
