"""What a shell command's record shows. Whatever it leaves in doubt is inconclusive."""

import re

from kenning.memory.threads.lines import Command, Evidence, Line, Touch, Verdict
from kenning.records import ToolCall

_ENDS = 400  # Hosts put their marks at one end of the output or the other.
_HOSTS_CODES = {
    "dsh": re.compile(r"\[(?:exit code:|Command finished with exit code) (-?\d{1,10})\]\s*\Z"),
    "claude-code": re.compile(r"\A(?:Error: )?Exit code (-?\d{1,10})$", re.MULTILINE),
    "codex": re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE),
    "pi": re.compile(r"^Command exited with code (-?\d{1,10})\s*\Z", re.MULTILINE),
}
_EXACT = ("dsh", "claude-code")  # These give the code of every command that ran and failed.
_NO_END = re.compile(
    r"\n(?:\[(?:timed out|killed by signal|stopped:|still running after|shell (?:exited|killed))|started background job"
    r"|Your command timed out|Command (?:running in|did not complete|was manually) ?|Process running with session ID"
    r"|aborted|\[cut from [\d,]+ characters\]\Z)"
)
_LAUNCHERS = (
    r"(?:\w+=\S* |(?:time|env|sudo|npx|bunx|xvfb-run) |timeout \S+ |(?:uv|poetry|pdm|hatch|pipenv) run "
    r"|(?:bundle|pnpm|npm) exec |\S*python[\d.]* (?:-m )?|(?:ba)?sh |node (?!--test))*+"
)
_TASK = r"(?:tests?|check|lint|build|typecheck|type-check|verify|vet|clippy|ci)"
_CHECK = re.compile(
    rf"{_LAUNCHERS}(?:\S*/)?(?:pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|ruff check|jest|vitest|mocha"
    r"|tsc|eslint|rspec|rubocop|phpunit|ctest|golangci-lint|shellcheck|node --test"
    r"|(?:run[_-])?(?:tests?|check|lint)\.(?:sh|py|m?js)"
    rf"|(?!npm ci)(?:npm|pnpm|yarn|bun|deno|cargo|go|make|just|mvnw?|gradlew?|dotnet|swift|mix|rake|bazel|playwright"
    rf"|flutter|manage\.py) (?:(?:run|clean|-\S+) )*{_TASK}(?:[:_-]\S+)?)(?: |$)"
)
_ASKS_ONLY = re.compile(r" --(?:help|version|collect-only|co|list|dry-run|init)(?: |$)")
_INERT = re.compile(r"""'[^']*'|"[^"]*"|\d?>&\d|&>|\\\n""")
_HERE_DOCUMENT = re.compile(r"<<-? ?(['\"]?)(\w+)\1.*?(?:\n\s*\2$|\Z)", re.DOTALL | re.MULTILINE)
_JOINS = re.compile(r"(&&|\|\||[|;&\n])")
_RED = re.compile(r"[1-9]0* (?:failed|failing|errors?)\b|\nFAIL|\n# fail [1-9]|test result: FAILED")
_GREEN = re.compile(r"[1-9]0* pass(?:ed|ing)\b|test result: ok")
_WRITES = re.compile(
    r"\b(?:sed|perl) (?:-\S+ )*-\w*i|\b(?:apply_)?patch\b"
    r"|\bgit (?:apply|checkout|restore|reset|stash|merge|rebase|pull|revert)"
    r"|--(?:fix|write)\b|(?:\b(?:rm|mv|cp|tee)(?: -\w+)* |>>? ?)(?!/dev/|/tmp/)[\w./~]"
)
_LONGEST = 20_000


def read(call: ToolCall, host: str | None, address: str, time: int) -> Command:
    arguments = call.input if isinstance(call.input, dict) else {"command": call.input}
    text = str(arguments.get("command") or arguments.get("cmd") or "")
    head, tail = call.output[:_ENDS], call.output[-_ENDS:]
    mark = _HOSTS_CODES.get(host or "")
    found = mark and mark.search(tail if host in ("dsh", "pi") else head.partition("Output:")[0])
    code, outcome = None, Verdict.INCONCLUSIVE
    if found and (call.status == "error" or found[1] == "0"):  # Else the command itself printed those words.
        code, outcome = int(found[1]), Verdict.FAIL if int(found[1]) else Verdict.PASS
    elif arguments.get("run_in_background") or _NO_END.search(f"\n{head}\n{tail}"):
        pass
    elif call.status == "completed":
        code, outcome = 0 if host == "dsh" else None, Verdict.PASS
    elif call.status == "error" and host not in _EXACT:
        outcome = Verdict.FAIL
    return Command(text, address, time, Evidence.RECORDED, code, outcome, _check(text, outcome, tail))


def edits(call: Line) -> bool:
    """Whether it plainly changes files. A script can do so unseen."""
    if isinstance(call, Command):
        return bool(_WRITES.search(_INERT.sub("x", call.text[:_LONGEST])))
    return isinstance(call, Touch) and call.edited


def hides_failure(command: str) -> bool:
    """Whether it holds a check that may fail, and still exits with 0, as `pytest | tail` does."""
    return _check(command, Verdict.PASS, "") == Verdict.INCONCLUSIVE


def _check(command: str, outcome: Verdict, tail: str) -> Verdict | None:
    bare = _INERT.sub("", _HERE_DOCUMENT.sub("", command[:_LONGEST])).strip().rstrip(";")
    parts = [" ".join(part.strip("() ").split()) or part for part in _JOINS.split(bare)]
    checks = [at for at in range(0, len(parts), 2) if _CHECK.match(parts[at]) and not _ASKS_ONLY.search(parts[at])]
    if not checks:
        return None
    honest = {"&&", "|"} if "pipefail" in bare else {"&&"}
    is_own = {
        Verdict.PASS: honest.issuperset(parts[checks[0] + 1 :: 2]) and "||" not in parts,
        Verdict.FAIL: checks[-1] == len(parts) - 1,
    }
    if is_own.get(outcome, True):
        return outcome
    # The exit code may be another command's, so only the runner's own tally is left.
    if _RED.search(f"\n{tail}"):
        return Verdict.FAIL
    return Verdict.PASS if _GREEN.search(tail) else Verdict.INCONCLUSIVE
