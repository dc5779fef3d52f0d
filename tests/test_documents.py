"""Files, folders and zips become text and passages."""

import hashlib
import io
import os
import re
import stat
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import docx, pdf, zipped

from kenning.documents import archives, worker
from kenning.documents.formats import read
from kenning.documents.limits import MAX_FILE, MAX_TEXT
from kenning.documents.listing import SECRET, is_secret, listed
from kenning.documents.outline import lead, passages
from kenning.documents.records import Document, Listed, Skipped, Unchanged
from kenning.errors import Invalid, NotFound, TooLarge
from kenning.text.split import WHOLE

KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0B\n" * 80 + "-----END RSA PRIVATE KEY-----"
GUIDE = """---
title: Guide
---
# Install
## Linux ##
Run this:
```sh
# not a heading
```

[Windows](w.md)
---------------
Use the installer.
# Usage
Call it.
## Later"""


def headings(name, text):
    return [section.heading for section in passages(name, text)]


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def results(source, known=None):
    first, *rest = worker.contents(source, source.name, known or {})
    assert first == Listed(len(rest))
    return [(one.path, one.text) if isinstance(one, Document) else one for one in rest]


@pytest.mark.parametrize("text", [GUIDE, "\ufeff" + GUIDE.replace("\n", "\r\n")])
def test_markdown_is_cut_at_its_headings(text):
    assert passages("guide.MD", text) == [
        ("", "---\ntitle: Guide\n---"),
        ("Install › Linux", "# Install\n## Linux ##\nRun this:\n```sh\n# not a heading\n```"),
        ("Install › Windows", "[Windows](w.md)\n---------------\nUse the installer."),
        ("Usage", "# Usage\nCall it.\n## Later"),
    ]


@pytest.mark.parametrize(
    "opening",
    [
        "# About it.\n@cached\nasync def {}(x):",
        "export default function {}(x) {{",
        "export const {} = async (x) => {{",
        "// About it.\nfunc (s *Server) {}(x int) error {{",
        "#[inline]\npub(crate) fn {}<T>(x: T) {{",
        "static const char *{}(int x)\n{{",
        "public class {} extends Base {{",
    ],
)
def test_code_is_cut_between_definitions(opening):
    sizes = {"first": 70, "second": 60, "third": 3}
    first, *others = (opening.format(name) + "\n    work(1000);" * size for name, size in sizes.items())
    assert passages("a.src", "\n\n".join([first, *others])) == [
        ("first", first),
        ("second, third", "\n\n".join(others)),
    ]


def test_a_large_class_is_cut_between_its_methods():
    methods = "".join(f"\n    def {name}(self):\n" + "        work(1000)\n" * 50 for name in ("open", "close"))
    assert headings("a.py", f"class Door:\n{methods}") == ["Door, Door.open", "Door.close"]


def test_a_private_key_goes_whole_and_moves_no_line_or_page():
    first, second = passages("a.txt", f"{KEY}\n" + "\n".join(f"this is line {at}" for at in range(83, 200)))
    assert first.text.split()[:3] == ["[redacted]", "this", "is"]
    assert second.text.startswith(f"this is {second.heading}\n")
    across = KEY[:500] + "\f" + KEY[500:]
    assert passages("a.pdf", f"{across}\fThe end") == [("page 1", "[redacted]"), ("page 3", "The end")]
    assert headings("a.md", "# Use password=hunter2x9\nNow.") == ["Use password=[redacted]"]


FRAGMENTS = ["# One\n", "### 二\n", "# " + "long " * 40, "\n", "\r\n", "```\n", "---\n", "===\n", "\f", "word ", "    "]
FRAGMENTS += ["def f():\n", "class C:\n", "}\n", "长句。" * 150, "x" * 900, "a line\n" * 100]


@given(st.sampled_from(["a.md", "a.py", "a.txt", "a.pdf"]), st.lists(st.sampled_from(FRAGMENTS), max_size=60))
def test_passages_lose_nothing_and_keep_their_size(name, fragments):
    sections = passages(name, "".join(fragments))
    assert "".join("".join(section.text for section in sections).split()) == "".join("".join(fragments).split())
    for heading, text in sections:
        assert text.strip() and len(text) <= WHOLE
        assert len(heading) <= 120 and "\n" not in heading
    assert len(lead(sections)) <= 200 and "\n" not in lead(sections)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "---\ntitle: Not these words\n---\n# A fine tool\n[![the CI badge](b)](c)\n\nIt **sorts** the\nmail."),
        (
            "a.py",
            '#!/bin/python\n# Copyright 2020 Some One\n# and all his friends\n\n"""It sorts the mail."""\nimport os',
        ),
        (
            "a.js",
            "/* Licensed under the MIT terms */\n\nimport a from 'a';\n\n// It sorts the mail.\nfunction f() {\n}",
        ),
        ("a.c", "#if defined A or B\n#endif\n\n/* It sorts the mail. */\nextern int sort all;"),
    ],
)
def test_the_lead_is_the_first_real_prose(name, text):
    assert lead(passages(name, text)) == "It sorts the mail."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    "text", ["你好世界", "x = compute(1)\r\n" * 300 + "# 计算总价\n", "\x1b[31m红\x1b[0m"], ids=len
)
def test_text_is_decoded_and_its_bytes_are_kept(encoding, text):
    document = read("a.py", data := text.encode(encoding))
    assert (document.text, document.digest) == (text, hashlib.sha256(data).digest())
    assert document.original == (None if encoding == "utf-8" else data)


def test_a_late_nul_is_replaced():
    assert read("a.log", b"a" * 9000 + b"\0").text == "a" * 9000 + "\ufffd"


def test_a_page_keeps_only_its_content():
    page = """<meta charset=shift_jis><title>Site</title><style>p{}</style><nav><a href=/>Home</a><nav>In</nav></nav>
        <h2>設定<a href=#a>¶</a></h2><p>Set <a href=/x>max_size</a>.<script>alert(1)</script><ul><li>a<li>b</ul>"""
    assert read("a.HTM", page.encode("shift_jis")).text == "# Site\n\n## 設定\n\nSet max_size.\n\n- a\n- b"


def test_a_pdf_is_read_by_page():
    document = read("a.PDF", data := pdf(["One (1)\nCafé", "", "Three"]))
    assert (document.sections, document.original) == ([("page 1", "One (1)\nCafé"), ("page 3", "Three")], data)


def test_a_word_document_keeps_headings_lists_and_tables():
    document = read("a.docx", docx("# Plan", "## Costs", "- rent", "- 电费", [["Item", "Sum"], ["Tea", "3"]]))
    text = "# Plan\n\n## Costs\n\n- rent\n- 电费\n\n| Item | Sum |\n| --- | --- |\n| Tea | 3 |"
    assert document.sections == [("Plan › Costs", text)]


@pytest.mark.parametrize(
    ("name", "build", "cause"),
    [
        ("a.pdf", lambda: pdf(["Hello"])[:60], "corrupt"),
        ("a.pdf", lambda: b"", "corrupt"),
        ("a.pdf", lambda: pdf(["Hello"], encrypted=True), "encrypted"),
        ("a.pdf", lambda: pdf(["", ""]), "image-only"),
        ("a.docx", lambda: docx("Hello")[:-30], "corrupt"),
        ("a.docx", lambda: zipped({"other.txt": "Hello"}), "corrupt"),
        ("a.docx", lambda: docx("Hello", prolog='<!DOCTYPE d [<!ENTITY a "b">]>'), "corrupt"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted"),
        ("a.docx", lambda: docx(" " * 40_000_000), "too large"),
        ("a.html", lambda: b"<script>run()</script>", "no text"),
        ("a.html", lambda: b"<div>a" * 3000, "nested too deeply"),
        ("a.png", lambda: b"\x89PNG\r\n\x1a\n\0\0", "binary"),
        ("a.txt", lambda: b"a" * (MAX_TEXT + 1), "more than 4,194,304 characters"),
        ("a.txt", lambda: bytes(MAX_FILE + 1), "larger than 50 MB"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(name, build, cause):
    with pytest.raises(Invalid, match=cause):
        read(name, build())


def unpacked(data):
    with archives.opened(io.BytesIO(data)) as entries:
        return {name: load() for name, load in entries.items()}


def test_entry_names_are_normalised():
    assert unpacked(zipped({"./a//b": "1", "c\\d": "2", "e/": "", "e\u0301..x": "3"})) == {
        "a/b": b"1",
        "c/d": b"2",
        "é..x": b"3",
    }
    for encoding in ("gbk", "utf-8"):
        name = "说明.md".encode(encoding)
        assert unpacked(zipped({"N" * len(name): "1"}).replace(b"N" * len(name), name)) == {"说明.md": b"1"}


@pytest.mark.parametrize("name", ["../a", "a/../../b", "a\\..\\b", ".. /a", "/a", "\\\\host\\a", "C:a", "./ok", "ok/a"])
def test_an_unsafe_name_refuses_the_archive(name):
    with pytest.raises(Invalid, match=r"was refused: its entry '.+'"):
        unpacked(zipped({"ok": "1", name: "2"}))


def test_links_locks_and_bombs_refuse_the_archive():
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(Invalid, match="'link' is a link"):
        unpacked(zipped({link: "target"}))
    locked = bytearray(zipped({"a": "1"}))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    with pytest.raises(Invalid, match="'a' is encrypted"):
        unpacked(locked)
    with pytest.raises(TooLarge, match="'zeros'"):
        unpacked(zipped({"a": "1", "zeros": bytes(MAX_FILE)}))


@given(st.lists(st.lists(st.sampled_from(["a", "b", ".", "..", "/", "\\", "C:", " "]), max_size=6).map("".join)))
def test_an_accepted_name_stays_inside(names):
    try:
        files = unpacked(zipped({name: name for name in names if name}))
    except Invalid:
        return
    assert sorted(files.values()) == sorted({name.encode() for name in names if name[-1:] not in ("", "/", "\\")})
    for name in files:
        assert not {"", ".", ".."} & set(name.split("/")) and not re.search(r"\\|^C:", name)


@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_archive_is_refused_or_read_truly(damage):
    data = bytearray(zipped({"one": "the content", "two": "the content"}))
    for at, value in damage:
        data[at % len(data)] = value
    try:
        assert set(unpacked(data).values()) <= {b"the content"}
    except Invalid as error:
        assert re.search("corrupt|refused|deflate|MB", str(error))


TREE = {
    ".gitignore": "\ufeff*.log\r\n/top\nbuild/\n!build/kept\nlib/**\n!lib/kept\n",
    "sub/.gitignore": "!kept.log\n!*/\n*.tmp\n",
    **dict.fromkeys(["a.log", "a.tmp", "top", "build/kept", "lib/kept", "lib/x", "node_modules/x/i.js"], ""),
    **dict.fromkeys(["sub/top", "sub/kept.log", "sub/deep/b.log", "sub/b.tmp", ".env", ".env.example"], ""),
}
KEPT = [".env.example", ".gitignore", "a.tmp", "lib/kept", "sub/.gitignore", "sub/kept.log", "sub/top"]


def test_a_folder_and_a_zip_honour_gitignore(tmp_path):
    assert list(listed(write(tmp_path / "tree", TREE))) == [Skipped(".env", SECRET), *KEPT]
    entries = {f"top/{path}": content for path, content in TREE.items()} | {"__MACOSX/a": "", "top/.DS_Store": ""}
    write(tmp_path, {"a.ZIP": zipped(entries)})
    assert results(tmp_path / "a.ZIP") == results(tmp_path / "tree")


def test_a_subfolder_inherits_the_rules_of_its_repository(repository, git):
    root = write(repository("repo"), TREE | {".git/info/exclude": "sub/top"})
    git(root, "config", "core.fsmonitor", "touch ran")
    assert list(listed(root / "sub")) == [".gitignore", "kept.log"]
    assert list(listed(root / "build")) == ["kept"]
    assert list(listed(root)) == [Skipped(".env", SECRET), *KEPT[:-1]]
    assert not (root / "ran").exists()
    with pytest.raises(Invalid, match="cannot be read"):
        list(listed(root / "gone"))


def test_secret_files_are_known_by_name():
    secret = [".env", "a/.ENV.local", "prod.env", "id_rsa", "tls/a.key", "a.pem", ".ssh/work", ".npmrc", "secrets.yaml"]
    plain = [".env.example", ".env.local.sample", "env.py", "id_rsa.pub", "keys.md", "secrets.py", "credentials/a.go"]
    assert [path for path in secret + plain if is_secret(path)] == secret


def test_bad_files_are_named_and_the_rest_goes_on(tmp_path):
    folder = write(tmp_path / "f", {"a.pdf": "junk", "deploy": KEY, "e\u0301.md": "Hello", "same": "1", "z": ""})
    os.mkfifo(folder / ".gitignore")
    (folder / "link").symlink_to(tmp_path)
    assert results(folder, {"same": hashlib.sha256(b"1").digest(), "z": b"stale"}) == [
        Skipped(".gitignore", "it is not a regular file"),
        Skipped("a.pdf", "the PDF is corrupt"),
        Skipped("deploy", SECRET),
        Skipped("link", "it is a link"),
        Unchanged("same"),
        ("z", ""),
        ("é.md", "Hello"),
    ]


def test_a_single_file_goes_by_the_name_that_the_user_knows(tmp_path):
    write(tmp_path, {"upload": pdf(["Hello"])})
    first, document = worker.contents(tmp_path / "upload", "Paper.pdf", {})
    assert (first, document.path, document.sections) == (Listed(1), "Paper.pdf", [("page 1", "Hello")])


def test_a_bad_source_raises_before_anything_is_yielded(tmp_path):
    with pytest.raises(NotFound, match="gone"):
        next(worker.contents(tmp_path / "gone", "gone", {}))
    write(tmp_path, {"a.zip": zipped({"a": "1", "../b": "2"})})
    with pytest.raises(Invalid, match=r"'\.\./b'"):
        next(worker.contents(tmp_path / "a.zip", "a.zip", {}))


@pytest.fixture
def traps(tmp_path, monkeypatch):
    """The child dies on opening a file called `crash`, sticks on `hang`, and on `hold` keeps the pipe `alive` open."""
    os.mkfifo(alive := tmp_path / "alive")
    trap = f"""
import os, sys, time
def spring(event, arguments):
    if event == "open" and str(arguments[0]).endswith("/crash"):
        os.kill(os.getpid(), 9)
    if event == "open" and str(arguments[0]).endswith("/hang"):
        time.sleep(600)
    if event == "open" and str(arguments[0]).endswith("/hold"):
        os.open({str(alive)!r}, os.O_WRONLY)
        time.sleep(600)
sys.addaudithook(spring)
"""
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "traps", {"sitecustomize.py": trap})), prepend=os.pathsep)
    return alive


def test_a_crash_or_a_hang_costs_one_file(tmp_path, traps, monkeypatch):
    monkeypatch.setattr(worker, "READ_SECONDS", 3)
    folder = write(tmp_path / "f", dict.fromkeys(["a", "crash", "hang", "m", "z/crash"], "1"))
    reason = "reading it crashed, or took more than 3 seconds"
    assert results(folder) == [
        ("a", "1"),
        Skipped("crash", reason),
        Skipped("hang", reason),
        ("m", "1"),
        Skipped("z/crash", reason),
    ]


def test_closing_the_generator_ends_the_child(tmp_path, traps):
    records = worker.contents(write(tmp_path / "f", {"hold": "1"}), "f", {})
    assert next(records) == Listed(1)
    with traps.open() as alive:
        records.close()
        assert alive.read() == ""


def test_the_child_ends_with_its_parent(tmp_path, traps):
    script = (
        "import pathlib, kenning.documents.worker as w; w.READ_SECONDS = 600; list(w.contents(pathlib.Path(), '', {}))"
    )
    folder = write(tmp_path / "f", {"hold": "1"})
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder) as parent, traps.open() as alive:
        parent.kill()
        assert alive.read() == ""
