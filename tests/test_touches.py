import pytest
from support import NO_CONTEXT, dsh_event, dsh_tool_events

from kenning.text.tokens import count_tokens


def converse(api, folder, session, *items):
    """Each item is ("user" or "assistant", text) or (a tool, a path)."""
    events = []
    for number, (who, what) in enumerate(items):
        seq = int(session) * 1000 + 2 * number
        spoken = who in ("user", "assistant")
        some = [dsh_event(seq, who, what, str(seq))] if spoken else dsh_tool_events(seq, who, {"file_path": what}, "ok")
        events += [event | {"time": 10**12 + seq} for event in some]
    api.own("capture", folder, host="dsh", header={"id": session}, events=events)


def told(api, folder, *paths):
    return api.own("step", folder, files=list(paths), context=NO_CONTEXT | {"has_policy": True})["files"]


def said(text):
    return [line for line in text.splitlines() if line.startswith(("user:", "assistant:", "note:"))]


def test_corrections_decisions_and_fixes_but_not_routine(api, repository, git, tmp_path):
    shop = repository("shop")
    git(shop, "worktree", "add", worktree := tmp_path / "hotfix")
    (inside := worktree / "src").mkdir()
    converse(
        *(api, shop, "1"),
        *(("user", "Round the totals."), ("edit", str(shop / "src/money.py")), ("assistant", "Rounded them.")),
        *(
            ("user", "No, amounts are whole cents."),
            ("edit", "src/money.py"),
            ("assistant", "They drifted because of floats."),
        ),
        *(("user", "Now the logo."), ("edit", "web/money.py"), ("assistant", "Blurry because it was scaled.")),
        ("user", "不对，别动 logo"),
    )
    api.own("remember", shop, text="Ask finance before changing money.py.")
    assert said(told(api, inside, "money.py")) == [
        "note: Ask finance before changing money.py.",
        "user: No, amounts are whole cents.",
        "assistant: They drifted because of floats.",
    ]
    assert "user: 不对，别动 logo" in told(api, shop, "web/money.py")
    assert told(api, shop, "src/other.py") == told(api, repository("other"), "src/money.py") == ""


def test_a_file_read_among_many_is_not_what_the_turn_was_about(api, tmp_path):
    reads = [("read", f"{name}.py") for name in ("cart", "tax", "user", "mail")]
    converse(api, tmp_path, "1", ("user", "Why is it slow?"), *reads, ("assistant", "Because `tax.py` has no cache."))
    assert (told(api, tmp_path, "cart.py"), said(told(api, tmp_path, "tax.py"))) == (
        "",
        ["assistant: Because `tax.py` has no cache."],
    )


@pytest.mark.parametrize("name", ["a.py", "报表 (1).py", "c++[x].py", "Makefile"])
def test_the_newest_within_300_tokens_and_only_once(api, tmp_path, name):
    for number in range(1, 30):
        converse(api, tmp_path, str(number), ("edit", name), ("user", f"Never do thing {number}. " + "Really. " * 20))
    text = told(api, tmp_path, name, name)
    assert said(text)[0].startswith("user: Never do thing 29.")
    assert 200 < count_tokens(text) <= 300
