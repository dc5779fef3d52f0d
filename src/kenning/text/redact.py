"""Replace secrets with a mark. Every pattern runs in time linear in the text."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import re2

MARK = "[redacted]"
MAX_DEPTH = 64
_MOST_KNOWN = 100

PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    # To its end line; or, when the output was cut short, for as long as it looks like base64.
    r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"|(?:(?:\s|\\[nr]|\d{1,5}: )*+[A-Za-z0-9+/=]{16,}+)*+)"
)
_SHAPES = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt]))(?:
        sk-(?=[\w.-]{0,200}[A-Z0-9])[\w.-]{15,}[\w-]
      | [sr]k_(?:live|test)_\w{16,} | whsec_\w{16,}
      | gh[pousr]_\w{20,} | github_pat_\w{20,} | glpat-[\w.-]{15,}[\w-]
      | xox[abeprs]-[\w-]{10,} | xapp-\d-[\w-]{10,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}\b | LTAI[A-Za-z0-9]{12,} | AKID[A-Za-z0-9]{28,}
      | AIza[\w-]{30,} | ya29\.[\w.-]{20,}[\w-] | GOCSPX-[\w-]{20,}
      | (?:hf|npm|gsk|dop_v1|shpat|lin_api|ntn)_[A-Za-z0-9]{30,} | xai-[A-Za-z0-9]{30,} | pypi-AgE[\w-]{30,}
      | SG\.[\w-]{16,}+\.[\w-]{16,} | \d{8,10}:AA[\w-]{30,} | AGE-SECRET-KEY-1[A-Z0-9]{50,}
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
    )""",
    re.VERBOSE | re.ASCII,
)
# In each of these, the group is the secret.
_PLACES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"://[^\s/:@]{0,200}+:(?!\d+[/?#])([^\s/]{1,300}|[^\s@]{1,300})@",
        r"://([A-Za-z0-9_-]{20,300}+)@",
        r"(?i:authorization)[\"']?\s{0,3}[:=]\s{0,3}[\"']?(?i:bearer|basic|token) ([\w.~+/=-]{6,})",
        r"[Bb]earer ((?=[\w.~+/=-]{0,60}\d)[\w.~+/=-]{16,})",
        r"curl [^\n]{0,300}?(?:-u|--user)[ =]?[\"']?[^\s:]{1,100}:([^\s\"']+)",
        r"mysql(?:dump|admin)? [^\n|;&]{0,200}?(?<= )-p([^\s]+)",
        r"(?:sshpass|docker login)[^\n|;&]{0,200}? -p ?[\"']?([^\s\"']+)",
        r"redis-cli[^\n|;&]{0,200}? -a [\"']?([^\s\"']+)",
        r"(?:IDENTIFIED BY|identified by|PASSWORD) '([^'\n]{1,200})'",
        r"[Cc]ookie: (\w[\w.-]{0,100}=[^\n\"']{8,})",
        r"<(?i:password|passwd|secret|token|api[_-]?key)>([^<\n]{1,500})</",
        r"(?:[Ll]ogin|creds|[Cc]redentials)(?: is| are|:) [\w.@-]{1,60} ?/ ?((?=[^\s/]{0,60}\d)[^\s/]{6,100})(?<![.,])",
        r"hooks\.slack\.com/services/([\w/]{20,})",
    )
]

_PASSWORD = r"passw(?:or)?d|passphrase|passcode|(?<=[_.-])pass|(?<=[_;])pwd|\bpwd?(?=: )|密码|密碼|口令"
_KEY = (
    r"(?:api|access|secret|private|auth|app|account|signing|encryption|master|license)[ _-]?key(?:_base)?"
    r"|secret|token|credentials?|密钥|密鑰|秘钥|私钥|令牌|授权码|凭证"
)
_LABEL = rf"(?P<password>{_PASSWORD})|(?P<key>{_KEY})|(?P<any_key>key)"
_LABELLED = re.compile(
    rf"""(?:{_LABEL})(?!(?<=[a-z])[a-z])
    (?:\ (?:for|of|to|on)(?:\ [\w.@'-]{{1,30}}){{1,4}}?(?=\ is\ |:\ ))?
    (?:\\?["'`]|\*\*)?
    (?: (?P<sign>[ \t]{{0,20}}(?::=|=>|[:：=](?![=:]))(?:\*\*(?=\ ))?)
      | (?P<verb>\ (?:is\ now|is|was|(?:is\ )?set\ to|to)(?::|(?=\ ))
                |\ ?(?:就是|是|[改设换]置?[成为了]了?|为|為|用)[:：]?)
      | )
    [ \t]{{0,20}}
    (?: \\?(?P<quote>["'`“「])(?P<quoted>(?:(?!\\?(?P=quote))[^\n”」]){{1,500}}+)(?=\\?(?P=quote)|[”」])
      | ["'`]?(?P<bare>(?:(?![\"'`]|\\[n"]|[&;,]\w+=)[!-~])++) )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_FIELD = re.compile(rf"(?:{_PASSWORD}|{_KEY})$", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\[redacted|\$[{(]|\$(?:[A-Z_]+|[a-z_]+)$|%\w+%|%s|\{\{|[{<][\w. -]*[}>]?$|\*+$|\.\.\.|…")
_CODE = re.compile(
    r"[~.]?/[\w./-]*\.\w+$|https?://|(?:[A-Za-z_][\w.:]*)?[(\[<][A-Za-z_.,()\[\]<>]*$"
    r"|(?:self|this|os|process|env|config|settings|req|request|args|user)\.[\w.]+$"
    r"|[A-Z]+(?:_[A-Z]+)+$|[a-z_.]+(?:[_.](?:password|token|secret|key)|Password|Token|Secret|Key)$"
)
_HASH_OR_UUID = re.compile(r"[0-9a-f]{7,64}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_TYPE = re.compile(r"str|string|text|bytes|varchar|bool|boolean|int|true|false|none|null|nil|undefined|\W+", re.I)
_PROSE = re.compile(
    r"yes|no|not|the|an|it|in|same|wrong|right|empty|blank|(?:in)?correct|(?:in)?valid|weak|strong|short|long"
    r"|optional|fine|set|reset|unknown|there|here|bcrypt|argon2|scrypt|[a-z]+(?:ed|ing)",
    re.I,
)


def _loosened(pattern: str) -> str:
    """A pattern that matches at least as much, without what RE2 lacks: lookarounds and possessive repeats."""
    plain = re.sub(r"\(\?<?[=!][^()]*\)|(?<=[}*])\+", "", pattern)
    return re.sub(r"\{(\d+),\d+\}", r"{\1,}", plain).replace(r"[^\s", "[^ ").replace(r"\s", r"[\s\v]")


# Most text holds no secret. RE2 rules that out twenty times as fast as the exact patterns can.
_SUSPECT = re2.compile(
    "|".join(_loosened(one) for one in ("".join(_SHAPES.pattern.split()), *(p.pattern for p in _PLACES))).encode()
)
_ANY_LABEL = re2.compile(f"(?i){_loosened(f'{_PASSWORD}|{_KEY}|key')}")


def redact(text: str, known: set[str] | None = None) -> str:
    """Secrets in `known` go wherever they stand, and those found are added to it.

    NUL goes too, since not every database can hold it.
    """
    found: set[str] = set()
    text = PRIVATE_KEY.sub(MARK, text.replace("\0", "\ufffd"))
    if _SUSPECT.search(text.encode(errors="replace")):
        text = _SHAPES.sub(MARK, text)
        for place in _PLACES:
            text = place.sub(partial(_mask_place, found), text)
    text = _mask_labelled(text, found)
    # A password that is an ordinary word or number cannot be struck out everywhere.
    known = set() if known is None else known
    known.update(islice((one for one in found if len(one) >= 6 and _is_mixed(one)), max(_MOST_KNOWN - len(known), 0)))
    for secret in sorted(known, key=len, reverse=True):
        text = text.replace(secret, MARK)
    return text


def redact_value(value: Any, string: Callable[[str], str] = redact, depth: int = 0) -> Any:
    """Redact every string in JSON data, and the values of fields that are named like secrets."""
    if isinstance(value, str):
        return string(value)
    if isinstance(value, dict | list) and depth >= MAX_DEPTH:
        return "…"
    if isinstance(value, list):
        return [redact_value(item, string, depth + 1) for item in value]
    if isinstance(value, dict):
        secret = {name for name, item in value.items() if type(item) in (str, int) and _FIELD.search(name)}
        return {
            string(name): MARK if name in secret else redact_value(item, string, depth + 1)
            for name, item in value.items()
        }
    return value


def _mask_place(found: set[str], match: re.Match[str]) -> str:
    if _PLACEHOLDER.match(match[1]):
        return match[0]
    found.add(match[1])
    return match.string[match.start() : match.start(1)] + MARK + match.string[match.end(1) : match.end()]


def _mask_labelled(text: str, found: set[str]) -> str:
    kept, done, at = [], 0, 0
    for start in _in_labels(text):
        if start < at or not (match := _LABELLED.match(text, start)):
            continue
        group = "quoted" if match["quoted"] else "bare"
        value = match["quoted"] or match["bare"].rstrip(".,;:)}")
        if value and _is_secret(match, value):
            found.add(value)
            kept += [text[done : match.start(group)], MARK]
            at = done = match.start(group) + len(value)
        else:
            # The value may itself hold a label, as in `secret: password=…`. Only its end is searched again.
            at = max(match.start(group), match.end() - 200, match.start() + 1)
    return "".join([*kept, text[done:]])


def _in_labels(text: str) -> Iterator[int]:
    """Every position at which a label may begin."""
    data = text.encode(errors="replace")
    for label in _ANY_LABEL.finditer(data if text.isascii() else data.decode()):
        yield from range(*label.span())


def _is_secret(match: re.Match[str], value: str) -> bool:
    """Tell a labelled secret from the prose and code that use the same words."""
    label, before = (
        match["password"] or match["key"] or match["any_key"],
        match.string[max(0, match.start() - 20) : match.start()],
    )
    if _PLACEHOLDER.match(value) or value.lower() == label.lower():
        return False
    if not match["quoted"] and (_CODE.match(value) or _TYPE.fullmatch(value)):
        return False
    gap = match.string[match.start("bare" if match["bare"] else "quote") - 1]
    assigned = "=" in (match["sign"] or "") or (gap == " " and bool(re.search(r"(?:^|\s)--[\w-]*$", before)))
    if not (assigned or match["sign"] or match["verb"]):
        # Only a space, or in Chinese nothing, lies between them, so the value must look the part.
        plausible = _is_mixed(value) or (value.isdigit() and bool(match["password"]))
        long_enough = len(value) >= (6 if match["password"] else 16) and not match["any_key"]
        if not label.isascii():
            return plausible and long_enough
        return (
            plausible
            and long_enough
            and gap == " "
            and (value.isdigit() or len(value) == 32 or not _HASH_OR_UUID.fullmatch(value))
        )
    if match["password"]:
        return bool(match["quoted"]) or assigned or _reads_as_password(match, value)
    if " " in value or not value.isascii():
        return False
    if match["any_key"]:
        random = not _HASH_OR_UUID.fullmatch(value) and bool(re.search(r"[A-Za-z0-9]{12}", value))
        return len(value) >= 12 and _is_mixed(value) and (random or (before.endswith("_") and label.isupper()))
    deliberate = assigned or bool(match["quoted"]) or len(value) >= (16 if match["sign"] else 20)
    return len(value) >= 6 and (deliberate or _is_mixed(value))


def _reads_as_password(match: re.Match[str], value: str) -> bool:
    """After "is" or a colon, a plain word is the password only if the sentence ends with it."""
    if len(value) < 3 or _PROSE.fullmatch(value):
        return False
    goes_on = value == match["bare"] and re.match(r" [A-Za-z]", match.string[match.end() : match.end() + 2])
    return not goes_on or bool(re.search(r"[^A-Za-z-]|[a-z][A-Z]", value))


def _is_mixed(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
