from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kenning.errors import Invalid
from kenning.search.terms import term_ids
from kenning.text.dates import periods
from kenning.text.jsonish import parse_json
from kenning.text.speech import PREAMBLE, spoken
from kenning.text.split import WHOLE, split
from kenning.text.tokens import clip, count_tokens

TEXTS = st.lists(st.tuples(st.text(max_size=12), st.integers(1, 300))).map(lambda runs: "".join(t * n for t, n in runs))


@given(TEXTS)
def test_pieces_are_small_and_join_to_give_the_text(text):
    pieces = split(text)
    assert "".join(pieces) == text
    assert all(0 < len(piece) <= WHOLE for piece in pieces)


def test_a_long_text_is_cut_at_a_paragraph():
    first, second = "One sentence. " * 70 + "\n\n", "Another. " * 100
    assert split(first + second) == [first, second]


@given(TEXTS, st.integers(0, 200))
def test_clipping_keeps_within_the_budget(text, tokens):
    short = clip(text, tokens)
    assert count_tokens(short) <= tokens
    assert text.startswith(short.removesuffix("…"))


def test_the_token_estimate():
    assert [count_tokens(text) for text in ("", "abcdefgh", "发布", "😀", "é" * 4)] == [0, 2, 3, 2, 1]


@given(st.text())
def test_any_text_has_terms_that_fit_in_64_bits(text):
    assert all(0 <= term < 2**64 for term in term_ids(text))


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("what did we do yesterday", "2026-03-10", "2026-03-11"),
        ("last week's outage", "2026-03-02", "2026-03-09"),
        ("上个月的故障", "2026-02-01", "2026-03-01"),
        ("上上周", "2026-02-23", "2026-03-02"),
        ("三天前", "2026-03-07", "2026-03-10"),
        ("a month ago", "2026-02-01", "2026-03-01"),
        ("on 7 May, 2023", "2023-05-07", "2023-05-08"),
        ("October 3rd 2024", "2024-10-03", "2024-10-04"),
        ("in February", "2026-02-01", "2026-03-01"),
        ("2025年十二月二十五号", "2025-12-25", "2025-12-26"),
        ("see 2025-01-31", "2025-01-31", "2025-02-01"),
        ("in 2024", "2024-01-01", "2025-01-01"),
    ],
)
def test_periods(text, start, end):
    assert [day.isoformat() for day in periods(text, date(2026, 3, 11))[0]] == [start, end]


@pytest.mark.parametrize(
    "text", ["you may march on", "port 2024", "2025-13-45", "2026-03-01 10:00:01 ERROR", "一个月最多几次"]
)
def test_no_period(text):
    assert periods(text, date(2026, 3, 11)) == []


@given(st.lists(st.sampled_from([*"0129-年月日十二 ", "in may", " years ago", "天前", "2024", "999"])).map("".join))
def test_a_period_ends_after_it_starts(text):
    assert all(start < end for start, end in periods(text, date(2026, 3, 11)))


@pytest.mark.parametrize(
    "injected",
    [
        f"<memory>\n{PREAMBLE}\nnote: x\n</memory>",
        '<memory uri="viking://~/a.md" type="events">\nx\n</memory>',
        "<system-reminder>\nx\n</system-reminder>",
        '<openviking-context source="recall">x</openviking-context>',
    ],
)
def test_injected_blocks_are_not_speech(injected):
    assert spoken(f"{injected}\nFix the build.\n{injected}") == "Fix the build."


@pytest.mark.parametrize(
    "text", ["<memory unit='KiB'>1024</memory>", "<system-reminder> never closes", "<memory>4</memory>"]
)
def test_a_users_own_markup_is_speech(text):
    assert spoken(text) == text


def test_json_as_other_programs_write_it():
    assert parse_json(b'\xef\xbb\xbf["cut \\ud83d", "\\ud83d\\ude00", "\\\\ud83d", NaN]\r\n') == [
        "cut ?",
        "😀",
        "\\ud83d",
        None,
    ]


@given(st.binary() | st.just(b"[" * 100_000))
def test_bad_json_is_named(data):
    with pytest.raises(Invalid, match="JSON"):
        parse_json(data + b"}]")
