"""A session's title and kind, from how it opens. Neither is stored, so neither can displace a title that was given."""

import re

from kenning.memory.passages import Scopes, within
from kenning.memory.threads import wording
from kenning.records import GOAL, Kind
from kenning.store import schema
from kenning.store.space import Record, Rows
from kenning.text.tokens import clip, count_wide

_OPENING_PASSAGES, _TITLE_TOKENS = 5, 18
_COURTESY = re.compile(
    r"(?:(?:hi|hello|hey|ok(?:ay)?|so|now|please|(?:can|could|would|will) you|help me(?: to)?|let['’]s"
    r"|i(?: want| need|['’]d like| would like)(?: you)? to)\b[\s,!.]*"
    r"|(?:你好|请你?(?!求)|麻烦你?|帮我|帮忙|我想要?|能不能)[，,\s]*|#+ )*",
    re.IGNORECASE,
)
# The cue that comes first in the request wins. Of two that begin together, the one that is listed first.
_KINDS = {
    "test": r"(?:add|write|create) (?:\w+ ){0,3}?tests?|coverage|(?:[写补加]|添加|编写).{0,6}?测试|覆盖率",
    "docs": r"(?:add|write|update|improve) (?:\w+ ){0,2}?(?:readme|docs?|documentation|docstrings?|changelog)"
    r"|document|translate|(?:[写补]|更新|完善).{0,6}?(?:文档|注释|readme)|翻译",
    "fix": r"(?:why|what)\b[^.?\n]{0,80}?(?:fail|crash|break|broke)\w*|fix\w*|debug\w*|bugs?|broken?|crash\w*|fail\w*"
    r"|errors?|regression|flaky|hangs?|(?:does|is)(?:n['’]t| not) work\w*|修复|修一下|修好|报错|崩溃|失败|故障|排查",
    "refactor": r"refactor\w*|rename|clean ?up|simplify|extract|restructure|tidy|migrate|move|split|speed up"
    r"|optimi[sz]e|重构|重命名|整理|清理|简化|迁移|拆分|优化",
    "review": r"review|audit|look over|审查|评审|审核|检查",
    "ops": r"deploy|release|publish|install|upgrade|bump|configure|set up|roll ?back"
    r"|部署|发布|上线|安装|升级|配置|回滚",
    "feature": r"add|implement|create|build|write|make|support|introduce"
    r"|新增|添加|增加|实现|创建|开发|支持|[加写做]一?个",
    "explore": r"how|why|what|where|which|explain|investigate|explore|find|compare|research|understand|summari[sz]e"
    r"|怎么|如何|为什么|什么|哪|解释|看看|看一下|调研|分析|了解|介绍",
}
_KIND = re.compile(
    "|".join(
        rf"(?P<{kind}>(?:(?<![a-z])|(?![a-z]))(?:{cues})(?:(?![a-z])|(?<![a-z])))" for kind, cues in _KINDS.items()
    )
)


def of(rows: Rows, session: Record, scopes: Scopes = None) -> tuple[str, str]:
    """The title, which is the user's or the host's if there is one, and the kind."""
    mine = {"session_id": session.id, **within(scopes)}
    opening = rows.column(schema.passages, "text", "time id", _OPENING_PASSAGES, kind=Kind.USER, **mine)
    if not opening:  # A subagent's session, or one that began with a goal.
        first = rows.column(schema.passages, "text", "time id", 1, **mine)
        opening = [text.removeprefix(f"{GOAL} ").removesuffix(" → completed") for text in first]
    request = next((text for text in opening if not wording.is_idle(text)), "".join(opening[:1]))
    cue = _KIND.search(request.lower()) or _KIND.search(session.title.lower())
    return session.title or _title(request), (cue and cue.lastgroup) or "other"


def _title(request: str) -> str:
    bare = (_COURTESY.sub("", one, count=1) for one in wording.sentences(request))
    words = " ".join(next((one for one in bare if not wording.is_idle(one)), request).split()).rstrip(".。:：")
    # A wide character costs more than it shows.
    short = clip(words, _TITLE_TOKENS + min(count_wide(words), 2 * _TITLE_TOKENS))
    if short != words and " " in short[-20:]:
        short = f"{short.rpartition(' ')[0]}…"
    first = short.partition(" ")[0]
    return short[0].upper() + short[1:] if first.isalpha() and first.islower() else short
