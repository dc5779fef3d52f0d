"""Text to search terms. Changing what this yields needs a new `snapshot.FORMAT`."""

import re
import threading
import unicodedata
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, pairwise

import Stemmer

# Scripts that put no spaces between words, or glue endings to them: Han, kana, Hangul, Thai, Lao, Khmer.
_UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]+|{_LETTER}++(?:(?:[-.']|_+){_LETTER}++)*+(?:\+\+|#)?")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]++(?:(?:[-.']|_+)[A-Za-z0-9]++)*+(?:\+\+|#)?")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN = {"’": "'", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "đ": "d", "Đ": "D", "æ": "ae", "œ": "oe"}
_PUNCTUATION = dict.fromkeys("›→—–“”…", " ")  # Often all that keeps a text from the quick path.
_CONTRACTION = re.compile(r"'(?:s|t|d|m|re|ve|ll)$", re.IGNORECASE)
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_HASH = re.compile(r"(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}")
_JOINERS = re.compile("[-_']+")
_LONGEST = 120

_STOP = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could did do
    does doing don done each for from had has have having he her here hers him his how i if in into is isn it its just
    me more most my no nor not of on once only or other our ours out over own same she should so some such than that
    the their them then there these they this those through to too up us very was we were what when where which while
    who whom why will with would you your yours didn doesn wasn aren
    的 了 是 在 我 你 他 她 它 们 这 那 个 吗 呢 吧 啊 呀 和 与 就 都 也 还 又 把 被 给 着 么 什 怎 哪 啥 一 下 有 不 要
    什么 怎么 我们 你们 这个 那个 一下 一个 是什 为什 为啥 帮我 的是 是不 不是 有什
    の は が を に で と も か す ま た し て い な る です ます は何 すか
    은 는 이 가 을 를 에 의 도 요 다 니다""".split()  # noqa: SIM905
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def words(text: str) -> list[str]:
    """Words as written, less their accents. An identifier or a file name is one word, and so is a run of CJK."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
        for letter, plain in (_PLAIN | _PUNCTUATION).items():
            text = text.replace(letter, plain)
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def term_ids(text: str) -> list[int]:
    """The 64-bit hash of each term, in order, with repeats."""
    found = words(text)
    if "".join(found).isascii() and max(map(len, found), default=0) <= _LONGEST:
        return list(chain.from_iterable(map(_spaced_ids, found)))
    ids: list[int] = []
    for word in found:
        if word > "\u0dff" and _IS_UNSPACED.match(word):
            ids += [_hash(gram) for gram in (*word, *map("".join, pairwise(word))) if gram not in _STOP]
        else:
            ids += _spaced_ids(word[:_LONGEST])
    return ids


@lru_cache(maxsize=50_000)
def _spaced_ids(word: str) -> tuple[int, ...]:
    return tuple(map(_hash, _spaced_terms(word)))


def _spaced_terms(word: str) -> list[str]:
    """A word's parts, and its parts run together, so that `userId`, `user_id` and `USERID` meet."""
    if _HASH.fullmatch(lower := word.lower()):
        return [lower[:7]]  # However many digits of a commit hash were written.
    if word.endswith(("++", "#")):
        return [lower]
    word = _CONTRACTION.sub("", word) if "'" in word else word
    names = [_parts(name) for name in word.split(".")]
    parts = [part for name in names for part in name]
    terms = [part for part in parts if part not in _STOP]
    terms += ["".join(name) for name in names if len(name) > 1]
    if len(names) > 1:
        terms.append("".join(parts))
    with _stemmer_lock:
        return list(_stemmer.stemWords(terms))


def _parts(name: str) -> list[str]:
    parts: list[str] = []
    for piece in _JOINERS.split(name):
        is_plain = not piece.isascii() or (piece.isalpha() and piece.islower()) or _HASH.fullmatch(piece)
        parts += [piece] if is_plain else _PART.findall(piece)
    return [part.casefold() for part in parts]


@lru_cache(maxsize=50_000)
def _hash(term: str) -> int:
    return int.from_bytes(blake2b(term.encode(), digest_size=8).digest())
