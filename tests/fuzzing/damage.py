"""Ways to spoil a sound input."""

import json

WORDS = [
    *("", " ", "\n", "\r", "\t", "\0", "\x7f", "\x85", "\ufeff", "\u2028", "\u202e", "\ud83d", "\U0001f600", "e\u0301"),
    *("²", "٣", "İ", "ß", "ǅ", "发布", "０", "-1", "0", "1e999", "nan", "9" * 19, "9" * 30, "9" * 5000, "x" * 300),
    *("0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2026-02-30", "2026-W54", "0000", "99999999999d"),
    *"'\"\\%?*./~:=-#{}[]()<>`",
    *("%s", "%00", "**", "..", "{}", "```", "---", "&a", "*a", "!!x", "\\ud83d", "\\u0000", "[b-a]"),
    *("<memory>", "</memory>", "password=", "Bearer ", "-----BEGIN PRIVATE KEY-----", "viking://~/p/", "${", "user"),
]
NUMBERS = [-1, 0, 1, 2, 64, 1000, 2**31, 2**53, 2**63 - 1, 2**63, -(2**63) - 1, 10**30, 10**400, 0.5, -0.0, 1e300]
JUNK = [None, True, False, [], [None], [[1]], [{}], [""], {}, {"": ""}, {"type": {}}, {"text": 1}]


def junk(chance):
    if chance.random() < 0.02:
        return json.loads("[" * 300 + "]" * 300)
    return chance.choice(chance.choice([WORDS, NUMBERS, JUNK]))


def damaged(value, chance):
    """JSON data, with one part of it dropped, doubled or replaced."""
    if isinstance(value, str) and chance.random() < 0.5:
        at = chance.randint(0, len(value))
        return value[:at] + chance.choice(WORDS) + value[at:]
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.08:
        return junk(chance)
    copy = value.copy()
    place = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if (luck := chance.random()) < 0.1:
        del copy[place]
    elif luck < 0.2 and isinstance(copy, list):
        copy.append(copy[place])
    else:
        copy[place] = damaged(copy[place], chance)
    return copy


def fields(value, path=()):
    """The path of each part of JSON data."""
    for name in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield (*path, name)
        yield from fields(value[name], (*path, name))


def variations(value, path):
    """The data with each kind of junk in one part of it."""
    if not path:
        if isinstance(value, str):
            return [*JUNK, 1, *WORDS, *(value + word for word in WORDS)]
        return [*JUNK, *NUMBERS, "x"]
    copies = [(value.copy(), one) for one in variations(value[path[0]], path[1:])]
    for copy, one in copies:
        copy[path[0]] = one
    return [copy for copy, _ in copies]


def mutated(data, chance):
    """Bytes. Where they are JSON, or lines of it, they mostly stay so."""
    lines = data.split(b"\n")
    at = chance.randrange(len(lines))
    if lines[at].startswith((b"{", b"[")) and chance.random() < 0.8:
        try:
            lines[at] = json.dumps(damaged(json.loads(lines[at]), chance)).encode()
            return b"\n".join(lines)
        except (ValueError, RecursionError):
            pass
    start = chance.randint(0, len(data))
    end = start + chance.choice([0, 0, 1, 4, 30, len(data)])
    word, moved = chance.choice(WORDS).encode(errors="surrogatepass"), chance.choice(lines)
    return data[:start] + chance.choice([b"", word, word, moved, chance.randbytes(min(end - start, 4))]) + data[end:]


def pumped(data, chance, size):
    """With a few bytes repeated until it is about this long, which is how a slow pattern or deep recursion shows."""
    start = chance.randint(0, len(data))
    piece = data[start : start + chance.choice([1, 1, 2, 3, 5, 9, 40])]
    if not piece or chance.random() < 0.3:
        piece = chance.choice(WORDS).encode(errors="surrogatepass")[:40] + piece[: chance.randint(0, 2)] or b"a"
    return data[:start] + piece * (size // len(piece)) + data[start : chance.choice([start, len(data)])]
