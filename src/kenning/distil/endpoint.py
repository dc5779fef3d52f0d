"""Asking an OpenAI-compatible chat endpoint."""

import json
import time
import urllib.request
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from urllib.error import HTTPError, URLError

from kenning.distil.queue import Lease, Outcome
from kenning.errors import Invalid
from kenning.settings import Settings
from kenning.text.jsonish import parse_json

_LARGEST_REPLY = 4 << 20
_THIS_CALLS_FAULT = (400, 413, 422)


def ask(settings: Settings, lease: Lease, limit_name: str = "max_tokens") -> Outcome:
    messages = [{"role": "system", "content": lease.system}, {"role": "user", "content": lease.prompt}]
    body = json.dumps({"model": settings.llm_model, "messages": messages, limit_name: lease.max_tokens}).encode()
    url = f"{settings.llm_url.rstrip('/')}/chat/completions"
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    if settings.llm_key:
        request.add_unredirected_header("Authorization", f"Bearer {settings.llm_key}")
    try:
        with urllib.request.urlopen(request, timeout=lease.seconds) as response:
            reply = parse_json(response.read(_LARGEST_REPLY))
        tokens = (reply.get("usage") or {}).get("total_tokens")
        return Outcome(
            str(reply["choices"][0]["message"]["content"] or ""), tokens if isinstance(tokens, int) else None
        )
    except HTTPError as error:
        with error:
            said = error.read(10_000).decode(errors="replace")
        if "max_completion_tokens" in said and limit_name == "max_tokens":  # OpenAI's newer models refuse the old name.
            return ask(settings, lease, "max_completion_tokens")
        return _refusal(error, said)
    except URLError as error:
        return Outcome(failure=f"the endpoint could not be reached ({error.reason})", refused=True)
    except (OSError, HTTPException) as error:
        return Outcome(failure=f"the endpoint did not finish its answer ({type(error).__name__})")
    except (Invalid, ValueError, LookupError, TypeError, AttributeError):
        return Outcome(failure="the endpoint's reply was no chat completion")


def _refusal(error: HTTPError, said: str) -> Outcome:
    """The endpoint's own words are not kept: they may repeat the conversation, or the key."""
    hint = ": the prompt is too long for the model; lower commit_tokens" * ("context" in said and error.code == 400)
    failure = f"the endpoint answered with HTTP status {error.code}{hint}"
    if error.code in _THIS_CALLS_FAULT:
        return Outcome(tokens=1, failure=failure)
    return Outcome(failure=failure, refused=True, retry_after=_seconds(error.headers.get("Retry-After", "").strip()))


def _seconds(retry_after: str) -> float | None:
    try:
        return (
            int(retry_after[:9])
            if retry_after.isdecimal()
            else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return None
