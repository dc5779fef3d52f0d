"""Requests for every route and tool, drawn by hypothesis from their own schemas, and then often damaged.

Whatever is drawn, it names no address but a site of our own, and no path outside the working directory and the home.
"""

import inspect
import json
import logging
import random
import re
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import logs
import samples
from fuzzing.damage import NUMBERS, WORDS, damaged, fields, mutated, variations
from fuzzing.readers import MARKDOWN, PROSE, SECRETS, SKILL
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from starlette.datastructures import UploadFile
from support import ROOT_KEY, Api, dsh_event, dsh_tool_events, web

from kenning.memory import tools
from kenning.server.app import ROUTES
from kenning.server.wire import mcp_tools

LONGEST = 60
_UPLOAD, _SITE, _HERE = "<upload>", "<site>", "<here>"
_WAITS = re.compile(r'("(?:timeout|seconds|patience|wait)": ?)"?[0-9][0-9.e+]*"?')
_PLACES = (
    *("~/memories/a.md", "~/resources") * 3,
    *("", "~", "user", "resources", "agent/skills", "~/p/1", "~/p/1-9", "~/sessions", "~/sessions/s", "~/peers/shop"),
    *("~/memories", "~/resources/a.md", "~/resources/b/c.md", "~/skills/release"),
    *("~/sessions/s/messages.jsonl", "~/sessions/s/history", "~/skills/release/SKILL.md", "resources/a.md"),
)
_FILTER = {"op": "and", "conds": [{"op": "must", "field": "context_type", "conds": ["memory"]}]}
_EVENTS = [dsh_event(0, "user", PROSE, "a", time_ms=1), *dsh_tool_events(1, "bash", {"command": "pytest"}, "ok")]
_LIKELY = {
    r"uris?$|^parent$|^to$|^replaces$|address": [f"viking://{place}" for place in _PLACES],
    r"temp_file_id|^upload$": [_UPLOAD],
    r"^(path|source|top|cwd|git_dir|file)s?$|_path$": [_HERE, f"{_HERE}/a.md", f"{_HERE}/new", "~", f"{_SITE}/a"],
    r"session|^id$": ["s", "d", "dsh-d", "commit-1", "job-1", "0123456789ab"],
    r"^hosts?$": ["dsh", "claude-code", "codex"],
    r"peer|^project": ["shop"],
    r"account": ["default", "other"],
    r"user": ["ada", "bob"],
    r"^key$": [ROOT_KEY],
    r"^archive$": ["archive_001"],
    r"^names?$": ["release", "queue"],
    r"^role$": ["user", "assistant"],
    r"^(since|until|created_at|day|date)$": ["2026-02-10", "2026-02-10T09:00:00Z", "7d"],
    r"period": ["week", "month", "2026-W07", "2026"],
    r"zone": ["UTC", "Pacific/Kiritimati"],
    r"^pattern$|clude$": ["**/*.md", "her.n", "*"],
    r"^tags$": ["k=v", "a"],
    r"^(data|skill)$": [SKILL, {"name": "release", "description": "Go.", "content": "Now."}],
    r"^filter$": [_FILTER],
    r"^quotas$": [{"events": 1, "resources": 2}],
    r"^values$": [{"recall_tokens": 64}, {"capture": False}, {"identity": None}, {"llm_model": "m"}],
    r"^header$": [{"id": "d", "cwd": _HERE}],
    r"^events$": [_EVENTS],
    r"^parts$": [[{"type": "text", "text": "a"}, {"type": "tool", "tool_name": "b", "tool_input": {"c": 1}}]],
    r"^hook_event_name$": ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SubagentStop", "PreCompact"],
    r"^tool_input$": [{"file_path": "a.md"}, {"command": "cat a.md"}],
    r"": ["heron", "The heron is grey.", PROSE, SECRETS],
}
_TEXT = st.text(max_size=20) | st.sampled_from(WORDS)


def _mostly(usual, rare):
    return st.sampled_from([usual] * 5 + [rare]).flatmap(lambda chosen: chosen)


def values(schema, name="", definitions=None):
    """What a JSON Schema allows. Where a field's name says what it is for, mostly things that exist."""
    definitions = schema.get("$defs", definitions)
    likely = next(found for pattern, found in _LIKELY.items() if re.search(pattern, name))
    kind = schema.get("type")
    if "$ref" in schema:
        return st.deferred(lambda: values(definitions[schema["$ref"].split("/")[-1]], name, definitions))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return st.one_of([values(one, name, definitions) for one in options])
    if "enum" in schema or "const" in schema or kind in ("boolean", "null"):
        return st.sampled_from(schema.get("enum") or ([True, False] if kind == "boolean" else [schema.get("const")]))
    if kind in ("integer", "number"):
        edges = [schema[edge] for edge in ("minimum", "maximum") if edge in schema]
        return st.integers(0, 3).map(lambda n: n + schema.get("minimum", 0)) | st.sampled_from(edges * 4 + NUMBERS)
    if "properties" in schema:
        each = {field: values(one, field, definitions) for field, one in schema["properties"].items()}
        chosen = st.lists(st.sampled_from(list(each) or [""]), max_size=4)
        wanted = chosen.map(lambda some: [*schema.get("required", ()), *filter(None, some)])
        return wanted.flatmap(lambda some: st.fixed_dictionaries({field: each[field] for field in some}))
    if kind == "array" and not isinstance(likely[0], list):
        if "prefixItems" in schema:
            return st.tuples(*(values(one, name, definitions) for one in schema["prefixItems"])).map(list)
        return st.lists(values(schema.get("items", {}), name, definitions), max_size=3)
    if kind == "object" and not isinstance(likely[-1], dict):
        inner = schema.get("additionalProperties")
        return st.dictionaries(_TEXT, values(inner if isinstance(inner, dict) else {}, "", definitions), max_size=2)
    return _mostly(st.sampled_from(likely), _TEXT)


def _operation(route, tool=None):
    """The method, the path, and the body or the query."""
    model = (
        inspect.getclosurevars(route.endpoint).nonlocals.get("model") if inspect.isfunction(route.endpoint) else None
    )
    given = values(model.model_json_schema()) if hasattr(model, "model_json_schema") else st.just({})
    holes = {hole: values({}, hole).map(str) for hole in route.param_convertors}
    if tool and route.path == "/mcp":
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        arguments = values(mcp_tools.TOOLS[tool].model_json_schema())
        given = arguments.map(lambda some: call | {"params": {"name": tool, "arguments": some}})
    elif tool:
        arguments, holes = values(tools.TOOLS[tool].model_json_schema()), {"name": st.just(tool)}
        given = st.tuples(given, arguments).map(lambda both: both[0] | {"arguments": both[1]})
    methods = st.sampled_from(sorted((route.methods or {"GET"}) - {"HEAD"}))
    return st.tuples(
        methods,
        st.just(route.path_format),
        st.fixed_dictionaries(holes),
        st.just(UploadFile) if model is UploadFile else given,
    )


def operations():
    with_tools = {"/mcp": mcp_tools.TOOLS, "/api/v1/kenning/tools/{name}": tools.TOOLS}
    return [(route, tool) for route in ROUTES for tool in with_tools.get(route.path, [None])]


def confined(value):
    if isinstance(value, dict):
        return {confined(name): confined(one) for name, one in value.items()}
    if isinstance(value, list):
        return list(map(confined, value))
    if not isinstance(value, str):
        return value
    value = re.sub(r"(?<!viking)://|(?<=git)@", "_", value).replace(
        _SITE, "\1" if value.startswith(f"{_SITE}/") else ""
    )
    value = re.sub(r"(?<!^viking://)\.\.", "._", value)
    return re.sub(r"^\s*(?:[/\\$]|~(?!/|$))", lambda found: f"_{found[0]}", value)


class Session(logging.Handler):
    """One new server with something of every kind in it, and what went wrong there."""

    def __init__(self, api, site, chance, pool):
        super().__init__(logging.ERROR)
        self.faults, self.statuses = {}, []
        self._api, self._site, self._pool, self._sent = api, site, pool, ""
        ada = api.call("POST", "/admin/accounts/default/users", {"user_id": "ada"})["user_key"]
        self._caller = api if chance.random() < 0.6 else api.with_key(ada)
        self._caller.http.portal = api.http.portal
        (Path.cwd() / "a.md").write_text(MARKDOWN, encoding="utf-8")
        logs.FORMATS["codex"]("c", str(Path.cwd())).add(logs.user("A heron."), logs.assistant("Grey."))
        self._caller.say("s", "The heron is grey.", PROSE, peer="shop")
        self._caller.call("POST", "/sessions/s/commit", {})
        self._caller.own("capture", Path.cwd(), host="dsh", header={"id": "d"}, events=_EVENTS)
        for place in ("~/memories", "~/resources", "resources"):
            self._caller.write(f"viking://{place}/a.md", "The heron is white.")
        self._caller.call("POST", "/skills", {"data": SKILL})
        packs = [
            self._caller.send("POST", f"/pack/{how}", {"uri": "viking://~"}).content for how in ("export", "backup")
        ]
        self._files = [("a.md", SKILL.encode()), ("a.zip", samples.zipped({"b/SKILL.md": SKILL}))]
        self._files += [("a.ovpack", pack) for pack in packs]

    def emit(self, record):
        error = record.exc_info and record.exc_info[1]
        if error:
            ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "kenning" in frame.filename]
            where = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in ours[:-4:-1])
            self.faults.setdefault(f"{type(error).__name__} at {where}", f"{str(error)[:200]}\n{self._sent}")

    def send(self, method, path, holes, given, chance):
        options, headers = {}, {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        if chance.random() < 0.2:
            headers["X-OpenViking-Actor-Peer"] = chance.choice([b"shop", b"shop", b"a/b", b"\xff", b"x" * 3000])
        if given is UploadFile:
            head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.md"\r\n\r\nx\r\n--b--\r\n'
            headers["Content-Type"], options["content"] = "multipart/form-data; boundary=b", mutated(head, chance)
        else:
            text = self._filled(json.dumps(confined(given)), chance)
            if method in ("POST", "PUT"):
                options["content"] = text[: chance.randrange(len(text))] if chance.random() < 0.02 else text
            elif isinstance(given, dict):
                options["params"] = json.loads(
                    json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace")
                )
        url = path.format(
            **{name: quote(confined(one), safe="", errors="surrogatepass") for name, one in holes.items()}
        )
        self._sent = f"{method} {url[:200]} {str(options)[:1500]} {headers.get('X-OpenViking-Actor-Peer', '')[:20]}"
        response = self._pool.submit(self._caller.http.request, method, url, headers=headers, **options).result(LONGEST)
        self.statuses.append((path, int(response.status_code)))
        if response.status_code >= 500 and response.status_code != 504:  # That one is a wait that was asked for.
            self.faults.setdefault(
                f"{response.status_code} from {method} {path}", f"{response.text[:300]}\n{self._sent}"
            )
        return response.status_code < 300

    def _filled(self, text, chance):
        if _UPLOAD in text:
            name, data = chance.choice(self._files)
            with suppress(KeyError):  # Its user may have been deleted.
                text = text.replace(
                    _UPLOAD, self._caller.upload(name, chance.choice([data, data, mutated(data, chance)]))
                )
        text = text.replace(_HERE, json.dumps(str(Path.cwd()))[1:-1]).replace("\\u0001/", f"{self._site}/")
        return _WAITS.sub(r"\g<1>0", text)

    def read_back(self):
        """What was stored must not break whatever reads it."""
        asked = {"uri": "viking://~", "query": "heron", "timeout": 20}
        for route in (
            "system/wait",
            "kenning/status",
            "kenning/export",
            "pack/backup",
            "kenning/recall",
            "kenning/sessions",
        ):
            self._sent = f"POST {route}, afterwards"
            if (status := self._caller.send("POST", f"/{route}", asked).status_code) >= 500:
                self.faults.setdefault(f"{status} from {route}", self._sent)


@contextmanager
def _session(home, chance):
    with Api(home) as api, web({"/a": "<p>A heron.</p>"}) as (site, _), ThreadPoolExecutor(1) as pool:
        logging.getLogger().addHandler(session := Session(api, site, chance, pool))
        try:
            yield session
        finally:
            logging.getLogger().removeHandler(session)


def fuzz(home, some, number, examples, swept=None):
    """Send about this many requests to each of some operations, on one server.

    With `swept`, each field of an accepted request is then given every kind of junk, unless it is in that set already.
    """
    drawn, accepted, chance = [], [], random.Random(number)
    for route, tool in some:

        @seed(number)
        @settings(
            max_examples=examples,
            phases=[Phase.generate],
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(_operation(route, tool), st.integers())
        def draw(request, _):
            drawn.append(request)

        draw()
    with _session(home, chance) as session:
        for *where, sound in chance.sample(drawn, len(drawn)):
            sent = sound
            for _ in range(chance.choice([0, 0, 1, 1, 2]) * (sound is not UploadFile)):
                sent = damaged(sent, chance)
            if session.send(*where, sent, chance) and sent is sound:
                accepted.append((where, sound))
        for where, sound in accepted if swept is not None else ():
            for path in fields(sound):
                if (field := (*where[:2], *(name for name in path if isinstance(name, str)))) not in swept:
                    swept.add(field)
                    for sent in variations(sound, path):
                        session.send(*where, sent, chance)
        session.read_back()
    return session
