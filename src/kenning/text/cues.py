"""Wording, in English and Chinese, that tells what kind of thing is being said. Give these text in lower case."""

import re

RULE = re.compile(
    r"\b(?:don['’]?t|never|always|must|no|not|every|all|only|rule|instead|has to|should)\b"
    r"|不[要能许行对]|别|必须|一律|都|以后|只|统一|凡是"
)
CORRECTION = re.compile(
    r"^\W*(?:no|nope|wait|stop|actually)\b"
    r"|\b(?:don['’]?t|do not|never|always|must|shouldn['’]?t|wrong|instead|revert|undo)\b"
    r"|不[对要能行是许]|别(?![的人名处])|必须|一律|务必|禁止|错了|改回|应该"
)
CAUSE = re.compile(r"cause|原因|因为|原来|导致|所以")
OUTCOME = re.compile(
    r"\b(?:fixed|the fix|bug|broke|workaround|decided|chose|agreed|went with|going with|switched|instead|rather than"
    r"|on purpose|deliberately|must|never|from now on|generated)\b"
    r"|修复|修好|解决|决定|改[用成为]|选了|故意|必须|以后|自动生成"
)
TIME = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|last|next|week|weekend|month|year|recently|[a-z]{3,6}day)s?\b"
    r"|[昨今明前去][天年晚]|[上下这]个?[周月]"
)
