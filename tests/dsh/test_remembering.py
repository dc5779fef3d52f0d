"""The main job, in the real DSH."""

import json
import re
from itertools import pairwise

from support import files_holding, kenning, until

# The SDK has no way to run a command, so this runs `/compact` when a turn that asked for it has ended.
COMPACT = """
import { writeFileSync } from 'node:fs'
export const inject = ['commands']
export function apply(ctx) {
  ctx.on('agent/pre-step', ({ agent, messages }, next) => {
    if (messages.some((one) => one.content[0].text === 'then compact')) {
      agent.whenIdle().then(() => ctx.commands.execute(agent, '/compact', [], new AbortController().signal))
        .then((result) => writeFileSync(new URL('compacted', import.meta.url), JSON.stringify(result)))
    }
    return next()
  })
}
"""


def test_recalls_across_processes_worktrees_and_languages_but_not_repositories(
    vectors, dsh, model, repository, git, tmp_path
):
    first = repository("one/api", "https://git.example/ferry/api.git")
    second = repository("two/api", "https://git.example/lantern/api.git")
    git(first, "worktree", "add", hotfix := tmp_path / "hotfix")
    dsh.set_up("headless")
    (notice,) = dsh.headless(
        first, "In this repository we install dependencies with pnpm, never with npm."
    ).splitlines()
    assert "will borrow this model" in notice
    dsh.headless(second, "We install dependencies with yarn here.")
    kenning("stop")

    dsh.headless(hotfix, "这个仓库用什么安装依赖？")
    assert "with pnpm, never with npm" in model.recalled()
    assert "yarn" not in model.recalled()

    dsh.headless(second, "How do I install the dependencies?")
    assert "with yarn" in model.recalled()
    assert "pnpm" not in json.dumps(model.requests[-1]["messages"])


def test_one_host_process_keeps_projects_apart_in_profile_recall_and_tools(dsh, model, repository):
    first, second = repository("one/api"), repository("two/api")
    dsh.set_up("sdk")
    kenning("remember", "Install dependencies with pnpm.", cwd=first)
    kenning("remember", "--general", "Reply briefly.", cwd=first)
    address = json.loads(kenning("recall", "--json", "pnpm", cwd=first))["entries"][0]["uri"]
    with dsh.sdk(first) as harness:
        harness.run("hello")
        assert "pnpm" in model.recalled()
        assert "Reply briefly." in model.recalled()
        harness.client.initialize(cwd=str(second), provider="deepseek-official", model="deepseek-v4-flash")
        model.will_call("memory_search", query="install dependencies")
        model.will_call("memory_browse")
        model.will_call("memory_read", uri=address)
        model.will_call("memory_forget", uri=address)
        harness.run("How do I install dependencies?")
    assert len(model.tool_results()) == 4
    assert "Reply briefly." in model.recalled()
    assert "pnpm" not in json.dumps(model.requests[-1]["messages"])
    assert "pnpm" in kenning("recall", "pnpm", cwd=first)


def test_is_silent_on_small_talk(vectors, dsh, model, shop):
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        for prompt in (
            "Staging listens on 7443.",
            "thanks, go on",
            "Releases are cut from the harbor branch.",
            "好的，继续",
        ):
            harness.run(prompt, session_id="earlier")
        for prompt in ("thanks, go on", "好的，继续", "good morning!", "What is the capital of Peru?"):
            harness.run(prompt, session_id="later")
        assert model.recalled() == ""
        harness.run("Which port is staging on?", session_id="later")
    assert "Staging listens on 7443." in model.recalled()


def test_every_request_starts_with_the_previous_one_and_nothing_repeats(vectors, dsh, model, shop):
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        harness.run("Staging listens on 7443.")
        del model.requests[:]
        session = harness.start_session("long")
        for prompt in ("hello", "Which port is staging on?", "The cache is flushed every Tuesday."):
            session.run(prompt)
        model.will_call("memory_remember", text="Lint with `just tidy`.")
        for prompt in ("Remember how we lint.", "What is the staging port again?", "When is the cache flushed?"):
            session.run(prompt)
    kenning("remember", "Releases are cut from the harbor branch.", cwd=shop)
    with dsh.sdk(shop) as harness:
        session = harness.resume_session("long")
        for prompt in (
            "Which branch are releases cut from?",
            "Staging port?",
            "How do I lint?",
            "Which branch for a release?",
        ):
            session.run(prompt)

    assert len(model.requests) == 11
    for earlier, later in pairwise(model.requests):
        assert (later["system"], later["tools"]) == (earlier["system"], earlier["tools"])
        assert json.dumps(later["messages"]).startswith(json.dumps(earlier["messages"])[:-1])
    assert sum(text.startswith("<memory-policy>") for text in model.given()) == 1
    counts = {word: model.recalled().count(word) for word in ("7443", "harbor", "Tuesday", "just tidy")}
    assert counts == {"7443": 1, "harbor": 1, "Tuesday": 0, "just tidy": 0}


def test_compaction_brings_back_the_policy_the_profile_and_what_was_shadowed(dsh, model, shop):
    dsh.set_up("sdk")
    dsh.plugin("compact", COMPACT)
    kenning("remember", "Lint with just tidy.", cwd=shop)
    with dsh.sdk(shop) as harness:
        harness.run("Staging listens on 7443.")
        session = harness.start_session()
        session.run("Which port does staging listen on?")
        model.will_say("A long answer. " * 2000)
        session.run("The warehouse freezer code is ZX81.")
        session.run("then compact")
        until((dsh.home / "compacted").exists)
        session.run("Which port does staging listen on, and what is the warehouse freezer code?")
    assert "A long answer." not in json.dumps([m for m in model.requests[-1]["messages"] if m["role"] == "assistant"])
    assert sum(text.startswith("<memory-policy>") for text in model.given()) == 1
    assert [model.recalled().count(word) for word in ("just tidy", "7443")] == [1, 1]
    assert [text[:14] for text in model.given() if "ZX81" in text] == ["<memory-index>"]


def test_the_tools_work_together(dsh, model, shop, home):
    dsh.set_up("sdk")
    (shop / "ports.txt").write_text("metrics 9464\n")
    with dsh.sdk(shop) as harness:
        model.will_call("read", file_path="ports.txt")
        model.will_say("The metrics exporter has its own port.")
        harness.run("Look at the list of ports.")
        session = harness.start_session()
        model.will_call("memory_remember", text="The client is Bluefinch.")
        model.will_call("memory_search", query="ports.txt")
        model.will_call("memory_browse")
        model.will_call("memory_search")
        session.run("Do as I said.")
        saved, searched, browsed, malformed = model.tool_results()
        assert "The client is Bluefinch." in browsed
        assert "Look at the list of" in browsed  # DSH's own title for it.
        assert "query: Field required" in malformed
        model.will_call("memory_read", uri=re.search(r"(viking://\S+)\]\ntool: read ports.txt", searched)[1])
        model.will_call("memory_forget", uri=re.search(r"viking://[^]]+", saved)[0])
        session.run("Go on.")
    read, forgotten = model.tool_results()[4:]
    assert "metrics 9464" in read
    assert "user: Look at the list of ports." in read
    assert forgotten.startswith("Forgot 1 note or file.")
    assert files_holding(home.path, "Bluefinch") == []


def test_only_speech_is_kept(dsh, model, shop, home):
    dsh.set_up("sdk")
    (shop / "AGENTS.md").write_text("Always sign commits with the quokka key.\n")
    kenning("remember", "Lint with `just tidy`.", cwd=shop)
    with dsh.sdk(shop) as harness:
        model.will_call("subagent", description="Check", prompt="Answer in JSON only.")
        harness.run("Ask a helper.")
        for _ in range(5):
            model.will_say("Sure: lint with `just tidy`.")
            harness.run("How do I lint?")
    assert any("quokka" in json.dumps(request) for request in model.requests)
    assert any("Answer in JSON only." in json.dumps(request["messages"][0]) for request in model.requests)
    assert kenning("recall", "just tidy", cwd=shop).count("just tidy") == 1
    assert "Answer in JSON" not in kenning("recall", "Answer in JSON only", cwd=shop)
    for injected in ("quokka", "runtime context", "memory-policy", "may be out of date"):
        assert files_holding(home.path, injected) == []


def test_secrets_that_a_tool_prints_are_kept_nowhere(dsh, model, shop, home):
    key, commit = "sk-" + "live.A1b2C3d4E5f6G7h8I9j0", "9fceb02d0ae598e95dc970b74767f19372d61af8"
    (shop / "notes.txt").write_text(f"{key}\npostgres://app:tr0ub4dor@db.example/shop\n{commit}\n")
    dsh.set_up("headless")
    model.will_call("read", file_path="notes.txt")
    model.will_say(f"The key is {key}, as of {commit}.")
    dsh.headless(shop, "Read my notes.")
    model.will_call("memory_search", query=commit[:7])
    dsh.headless(shop, "What was the key in my notes?")
    assert commit in model.tool_results()[0]
    for secret in ("A1b2C3d4", "tr0ub4dor"):
        assert files_holding(home.path, secret) == []
        assert secret not in json.dumps(model.requests[-1])


def test_the_guard(dsh, model, shop):
    dsh.set_up("sdk")
    (shop / "links.txt").write_text("see viking://~/p/1\n")
    with dsh.sdk(shop) as harness:
        model.will_call("read", file_path="viking://~/p/1")
        model.will_call("write", file_path="VIKING://~/memories/a.md", content="x")
        model.will_call("grep", pattern="x", path="viking://~")
        model.will_call("grep", pattern="viking://")
        model.will_call("bash", description="Print", command="echo viking://~/p/1")
        harness.run("Try these.")
    read, write, grep_in, grep_for, bash = model.tool_results()
    assert "Use memory_read." in read
    assert "Use memory_remember." in write
    assert "Use memory_search." in grep_in
    assert "see viking://~/p/1" in grep_for
    assert "in memory, not on disk" not in bash
    assert sum("a shell cannot open it" in text for text in model.given()) == 1
    assert [path.name for path in shop.iterdir() if path.name != ".git"] == ["links.txt"]


def test_skills_for_the_model_and_for_the_user(dsh, model, shop):
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        model.will_call("skill", name="kenning-memory")
        harness.run("hello")
        assert "# Using memory · 使用记忆" in model.tool_results()[0]
        assert "kenning-init" not in "".join(model.given())
        harness.run("/kenning-init", session_id="user")
        harness.run("/kenning-status", session_id="user")
    assert "# Set up Kenning · 初始化 Kenning" in "".join(model.given())
    assert "# Kenning status · 查看记忆状态" in "".join(model.given())


def test_a_project_that_is_off_gives_and_keeps_nothing(dsh, model, shop, home):
    dsh.set_up("headless")
    kenning("remember", "Staging listens on 7443.", cwd=shop)
    kenning("project", "off", cwd=shop)
    model.will_call("memory_search", query="staging")
    dsh.headless(shop, "Which port does staging listen on? The merger is with Bluefinch.")
    assert not any(text.startswith("<memory") for text in model.given())
    assert "Memory is off" in model.tool_results()[0]
    kenning("project", "on", cwd=shop)
    kenning("recall", "merger", cwd=shop)
    assert files_holding(home.path, "Bluefinch") == []


def test_a_session_id_that_no_file_system_allows(dsh, model, shop):
    dsh.set_up("sdk")
    with dsh.sdk(shop) as harness:
        first = harness.run("Staging listens on 7443.", session_id='..\\CON/a:b*?"<|>')
        model.will_call("memory_browse")
        session = harness.start_session()
        session.run("Go on.")
        model.will_call("memory_read", uri=re.search(r"(viking://\S+) Staging", model.tool_results()[0])[1])
        session.run("Go on.")
    assert first.finish_reason == "completed"
    assert "user: Staging listens on 7443." in model.tool_results()[1]


def test_a_correction_comes_back_once_when_its_file_is_first_touched(dsh, model, shop):
    dsh.set_up("sdk")
    (shop / "money.py").write_text("total = 1.5\n")
    with dsh.sdk(shop) as harness:
        session = harness.start_session()
        model.will_call("read", file_path="money.py")
        model.will_call("edit", file_path="money.py", old_string="1.5", new_string="2.5")
        session.run("Raise it.")
        session.run("No, amounts are whole cents.")
        session = harness.start_session()
        session.run("hello")
        assert model.recalled() == ""
        model.will_call("read", file_path=str(shop / "money.py"))
        model.will_call("read", file_path="money.py")
        session.run("go on")
    assert model.recalled().count("No, amounts are whole cents.") == 1
    assert "whole cents" in json.dumps(model.requests[-2]["messages"][-1])
