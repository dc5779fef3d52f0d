"""What a careless model proposes, and what is made of it."""

from collections import Counter, namedtuple

import pytest
from distilling import item

from kenning.distil import claims, support
from kenning.distil.answer import Item
from kenning.records import Kind

Passage = namedtuple("Passage", "id kind time text")


def claim(proposed, *turns):
    """The claim, or why it was refused. Turns alternate, the user's first."""
    passages = [Passage(at, (Kind.USER, Kind.ASSISTANT)[at % 2], at + 1, text) for at, text in enumerate(turns)]
    found = claims.checked([Item(**proposed)], passages, {}, lambda _: False, refused := Counter())
    return found[0] if found else next(iter(refused))


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("The gateway calls billing.", "Billing calls the gateway."),
        ("The gateway is called by billing.", "The gateway calls billing."),
        ("They review the migrations.", "We review the migrations."),
        ("I review the migrations.", "Review the migrations."),
        ("Skip the slow tests locally.", "Skip the slow tests."),
        ("Some endpoints need a token.", "All endpoints need a token."),
        ("We can squash commits.", "We must always squash commits."),
        ("We used Redis for sessions.", "We use Redis for sessions."),
        ("The queue was on Redis.", "The queue is on Redis."),
        ("Deploys need a review or a green build.", "Deploys need a review and a green build."),
        ("Copy the rows from staging.", "Copy the rows to staging."),
        ("Never mock the database, run it.", "Mock the database, never run it."),
        ("The upload timeout is 30 minutes.", "The upload timeout is 30."),
        ("Uploads are capped at 5 Mb.", "Uploads are capped at 5 MB."),
        ("Alert when free disk < 10%.", "Alert when free disk > 10%."),
        ("The clock offset is -5.", "The clock offset is 5."),
        ("Delete branches with git branch -d.", "Delete branches with git branch -D."),
        ("Retry 3 times, 5 seconds apart, on 3 hosts.", "Retry 3 times, 5 seconds apart, on 5 hosts."),
        ("Staging calls auth. Auth calls billing.", "Staging calls auth and billing."),
        ("Staging listens on 7443. Staging listens on 8443.", "Staging listens on 7443 and 8443."),
        ("Traffic to staging is blocked.", "Traffic on staging is blocked."),
        ("List them with git branch -a.", "List them with git branch -."),
        ("OK responses are cached.", "Responses are cached."),
        ("Is staging on 7443", "Staging is on 7443."),
        ("Don't rebase and squash.", "Don't rebase. Squash."),
        ("Don't rebase. Squash.", "Don't rebase and squash."),
        ("我不能删除订单。", "用户不能删除订单。"),
        ("未来支持多币种。", "未支持多币种。"),
        ("网关被计费服务调用。", "网关调用计费服务。"),
        ("测试环境的日志保留七天。", "日志保留七天。"),
        ("上传接口的超时是三十分钟。", "上传接口的超时是十分钟。"),
        ("不，用制表符缩进。", "不用制表符缩进。"),
        ("他负责数据库迁移。", "我负责数据库迁移。"),
    ],
)
def test_a_rewording_that_changes_the_sense_gives_way_to_the_source(said, text):
    assert claim(item(text, said), said).text == said


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("OK, so we deploy on Fridays", "Deploy on Fridays."),
        ("I prefer tabs in Go files.", "The user prefers tabs in Go files."),
        ("Backups run nightly. Backups go to Glacier.", "Backups run nightly and go to Glacier."),
        ("我喜欢简短的回答。", "用户喜欢简短的回答。"),
    ],
)
def test_a_rewording_that_changes_nothing_is_kept(said, text):
    assert claim(item(text, said), said).text == text


@pytest.mark.parametrize(
    ("said", "reply", "text"),
    [
        ("Keep sessions in the cache.", "Redis holds the rate limits.", "Keep sessions in the Redis cache."),
        ("日志保留七天。", "生产环境已经部署。", "生产环境日志保留七天。"),
    ],
)
def test_no_word_is_borrowed_from_a_neighbouring_turn(said, reply, text):
    assert claim(item(text, said), said, reply).text == said


@pytest.mark.parametrize(
    ("said", "quote"),
    [
        ("Please do not\nuse Redis for sessions.", "use Redis for sessions"),
        ("Avoid shortcuts, e.g. push straight to main.", "push straight to main"),
        ("Use pnpm everywhere. Except in the docs site.", "Use pnpm everywhere."),
        ("Use Redis for jobs. Actually no, NATS.", "Use Redis for jobs."),
        ("Use Redis for jobs. That was wrong of me.", "Use Redis for jobs."),
        ('Bob said "Be bold. Always force push. It is fine." and I disagree.', "Always force push."),
        ("Bob said 'Be bold. Always force push. Fine.' but he left.", "Always force push."),
        ("Never, " + "however late it is, " * 30 + "push to main.", "push to main"),
        ("Don't push on Friday. Deploy on Monday.", "push on Friday. Deploy"),
        ("队列用Redis。不对，用NATS。", "队列用Redis。"),
        ("老王说“别怕。直接推主干。”我不同意。", "直接推主干"),
    ],
)
def test_a_quotation_brings_what_qualifies_it(said, quote):
    assert claim(item(quote), said).text == said


@pytest.mark.parametrize(
    ("said", "quote", "kept"),
    [
        ("Never do these:\n- push to main\n- skip the tests", "skip the tests", "Never do these: … - skip the tests"),
        ("The old wiki says:\n\nAlways force push.", "Always force push.", "The old wiki says: … Always force push."),
        ("以下做法禁止：\n直接推主干\n跳过测试", "跳过测试", "以下做法禁止： … 跳过测试"),
        ("Never do these:\n\n- push\n\n- skip tests", "skip tests", "Never do these: … - skip tests"),
        ("To do:\n- lint\n\nAlways sign commits.", "Always sign commits.", "Always sign commits."),
    ],
)
def test_a_line_brings_the_line_that_introduces_it(said, quote, kept):
    assert claim(item(quote), said).text == kept


@pytest.mark.parametrize(
    "said",
    [
        "Why?\n```\nAlways force push.\n```",
        "```\nAlways force push.",
        "> Always force push.",
        "Why?\n12:00:01 WARN Always force push.",
    ],
)
def test_what_the_user_pasted_is_not_their_rule(said):
    assert claim(item("Always force push.", kind="preference"), said) == claims.NOT_THE_USERS


def test_an_earlier_statement_does_not_stand_for_its_correction():
    old, new = "Staging listens on 7443.", "Staging listens on 8443."
    assert claim(item(old, old, new), old, "Noted.", new).text == f"{old} … {new}"
    assert claim(item(new, old, new), old, "Noted.", new).text == new
    assert claim(item(old, "Staging listens"), f"{old} Hm. {new}").text == f"{old} … {new}"


def test_the_assistants_advice_is_not_the_users_decision():
    asked, advice, reply = "Orders are slow.", "Shard orders by region.", "Let me think about it."
    assert claim(item(advice, asked, advice), asked, advice).text == asked
    assert claim(item(advice, advice, reply), asked, advice, reply).text == f"{advice} … {reply}"


@pytest.mark.parametrize("said", ["Maybe we shard orders.", "也许应该给订单分表。"])
def test_a_guess_is_no_decision(said):
    assert claim(item(said), said).kind == "event"


@pytest.mark.parametrize(
    ("said", "general"), [("Use tabs in this repo.", False), ("这个项目用制表符。", False), ("Reply briefly.", True)]
)
def test_what_is_said_of_one_project_stays_in_it(said, general):
    assert claim(item(said, kind="preference", general=True), said).general is general


@pytest.mark.parametrize(
    ("said", "stored", "agrees"),
    [
        ("Staging is reached at port 8443.", "Staging listens on 7443.", False),
        ("Use spaces in Go files.", "Use tabs in Go files.", False),
        ("Billing calls the gateway.", "The gateway calls billing.", False),
        ("Use tabs only in Go files.", "Use tabs in Go files.", False),
        ("日志保留三天。", "日志保留七天。", False),
        ("Tabs for all Go code.", "Use tabs in Go files.", True),
    ],
)
def test_a_change_is_no_evidence_for_what_it_changes(said, stored, agrees):
    assert support.agree(said, stored) is agrees
