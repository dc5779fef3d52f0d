"""Fit `src/kenning/search/weights.json`, and print what the weights score on each group of histories.

usage: python benchmarks/fit.py DATA_FOLDER

The ranker is a softmax over each question's candidates, and the gate a logistic regression over prompts.
Stores of many sizes are assembled from the labelled sets, because users begin with one sentence and end with thousands.
"""

import json
import random
import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from pathlib import Path
from statistics import mean

import corpus
import numpy as np
from scipy.optimize import minimize

from kenning.embed.granite import Granite
from kenning.memory import block, choose
from kenning.records import Kind, milliseconds
from kenning.search import gate, gather, prompts, query, rank, signals
from kenning.search.index import Index, Passage, analyse
from kenning.text.split import split
from kenning.text.tokens import count_tokens

TARGET = Path(rank.__file__).with_name("weights.json")
RANK_SHARES = {"ours": 5, "wordy": 1.5, "locomo": 2, "beam": 0.8, "notes": 0.1, "woven": 0.6, "mixed": 0.3}
GATE_SHARES = {
    **{
        ("ours", True): 3,
        ("locomo", True): 0.7,
        ("beam", True): 0.7,
        ("notes", True): 2,
        ("woven", True): 1.2,
        ("again", True): 0.5,
        ("unnamed", True): 0.4,
        ("small", True): 1.3,
    },
    **{("ours", False): 3, ("locomo", False): 0.2, ("beam", False): 0.2, ("notes", False): 1.6, ("small", False): 0.8},
    **{("foreign", False): 0.25, ("chatter", False): 1, ("untouched", False): 0.3, ("absent", False): 0.4},
}
RANK_PENALTY, SETTING_PENALTY, GATE_PENALTY = 1.5e-3, 1e-3, 1e-4

NEVER_AGAINST = {
    *("words", "words in context", "coverage", "coverage in context", "meaning", "strong meaning", gate.COMPLETE),
    *("two terms together", "coverage, if brief", "strong meaning, if brief"),
    *("rare terms matched", "terms known", "best similarity", "best standing", "fifth similarity", "fits the scope"),
}
NEVER_FOR = {"sounds needless", *(f"{way} {kind}" for way in ("words of", "sounds like") for kind in prompts.NEEDLESS)}
ALL_TERMS = 3  # The least that holding every term counts for. Labelled questions are paraphrases, and underrate it.
CHATTER = 14  # Each of our histories begins its needless prompts with at least this much small talk.
SMALL_TALK = {text for history in corpus.histories() for text in history["silent"][:CHATTER]}

model = cache(Granite)
passage_vector = cache(lambda text: model().embed_passages([text])[0])
query_vector = cache(lambda text: model().embed_query(text))
calibration = cache(lambda: prompts.calibrate(model().embed_passages(prompts.examples()[0])))


class Store:
    """An index over sessions and notes, with no database behind it."""

    def __init__(self, sessions, notes=()):
        self.passages, self.pieces_of, self.texts = [], defaultdict(list), {}
        for source, session in enumerate(sessions, 1):
            for message in session["messages"]:
                kind = Kind.USER if message["role"] == "user" else Kind.ASSISTANT
                self._add(message["id"], source, message["created_at"], kind, message["text"])
        for source, note in enumerate(notes, 1):
            self._add(note["text"], -source, _some_day(note["text"]), Kind.MEMORY, note["text"])
        self.index = Index()
        self.index.add(analyse(self.passages))
        vectors = calibration().project(np.stack([passage_vector(passage.text) for passage in self.passages]))
        self.index.reset_vectors(vectors.shape[1])
        self.index.put_vectors([passage.id for passage in self.passages], vectors)
        self.today = date.fromtimestamp(max(passage.time for passage in self.passages) / 1000)

    def _add(self, name, source, when, kind, text):
        self.texts[name] = text
        for part, piece in enumerate(split(text.strip())):
            id = len(self.passages) + 1
            self.passages.append(Passage(id, 1, source, milliseconds(datetime.fromisoformat(when)), kind, part, piece))
            self.pieces_of[name].append(id)


@dataclass
class Case:
    kind: str
    group: str
    held_out: bool
    store: Store
    text: str
    evidence: list

    def measure(self, with_vectors):
        text, index = query.shorten(self.text), self.store.index
        meaning = query.Meaning(calibration().project(query_vector(text)), calibration()) if with_vectors else None
        prepared, view = query.prepare(text, meaning, self.store.today), index.view([1])
        self.pool = gather.gather(index, view, prepared, np.zeros(0, int))
        self.signals = signals.measure(index, view, prepared, self.pool) if len(self.pool.candidates) else None


def _some_day(text):
    return f"2026-0{3 + len(text) % 3}-{1 + len(text) % 27:02}T12:00:00Z"


def _told(text, reply, name=None):
    """A session in which the user says one thing."""
    turns = [(name or text, "user", text), (f"reply to {text}", "assistant", reply)]
    return {"messages": [{"id": i, "role": r, "text": t, "created_at": _some_day(text)} for i, r, t in turns if t]}


def _keep(notes, chance, as_memories=0.5):
    """Some notes as memories, and the rest as things said in passing."""
    replies = ["Noted.", "Got it, I'll keep that in mind.", "好的，记住了。", "OK", "", "Understood. Anything else?"]
    kept = [note for note in notes if chance.random() < as_memories]
    return [_told(note["text"], chance.choice(replies)) for note in notes if note not in kept], kept


def _woven(sessions, exchanges, chance):
    """The sessions with each exchange put before one of the user's turns, or in a session of its own."""
    woven = [{"messages": list(session["messages"])} for session in sessions]
    for exchange in exchanges:
        messages = chance.choice(woven)["messages"]
        at = chance.choice([at for at, message in enumerate(messages) if message["role"] == "user"])
        if chance.random() < 0.3:
            woven.append(exchange)
        else:
            messages[at:at] = [one | {"created_at": messages[at]["created_at"]} for one in exchange["messages"]]
    return woven


def _wordy(history, chance):
    """The sessions with a third of the routine replies made long, as real ones often are."""
    needed = {name for question in history["questions"] for name in question["evidence"]}
    routine = [m for m in corpus.messages(history) if m["role"] == "assistant" and m["id"] not in needed]
    longer = {m["id"]: "\n\n".join(one["text"] for one in [m, *chance.sample(routine, 9)]) for m in routine[::3]}
    return [
        {"messages": [m | {"text": longer.get(m["id"], m["text"])} for m in s["messages"]]} for s in history["sessions"]
    ]


def history_cases(histories, notes, chance):
    own = [history for history in histories if history["own"] and history["name"] not in corpus.HELD_OUT]
    for history in histories:
        kind, group, held = (
            corpus.family(history).split("-")[0],
            corpus.group(history),
            history["name"] in corpus.HELD_OUT,
        )
        store = Store(history["sessions"])
        yield from (Case(kind, group, held, store, q["text"], q["evidence"]) for q in history["questions"])
        silent = history["silent"] or chance.sample([text for other in own for text in other["silent"]], 30)
        yield from (Case(kind, group, held, store, text, []) for text in silent)
        if speakers := {m["text"].partition(": ")[0] for m in corpus.messages(history) if kind == "locomo"}:
            # People are not always asked about by the name that they sign with.
            for question in history["questions"][::2]:
                text = re.sub("|".join(map(re.escape, sorted(speakers))), "Sam", question["text"])
                yield Case("unnamed", "people under other names", held, store, text, question["evidence"])
        if not history["own"]:
            continue
        foreign = [
            q["text"] for other in own if other is not history for q in other["questions"] if q["kind"] != "error"
        ]
        yield from (Case("foreign", "another project's", held, store, text, []) for text in chance.sample(foreign, 30))
        wordy = _wordy(history, chance)
        store = Store(wordy)
        yield from (
            Case("wordy", "with long replies", held, store, q["text"], q["evidence"]) for q in history["questions"]
        )
        # Real histories hold notes, and the same small talk again and again.
        chatter, some = history["silent"][:CHATTER], chance.sample(notes, 16)
        told, kept = _keep(some, chance)
        again = chance.sample(history["questions"], 4)
        again += [{"text": note["asks"][0]["text"], "evidence": [note["text"]]} for note in some[-4:]]
        told += [_told(text, "OK") for text in chatter] + [_told(q["text"], "I'll take a look.") for q in again]
        store = Store(_woven(chance.choice([wordy, history["sessions"]]), told, chance), kept)
        yield from (Case("again", "asked before", held, store, q["text"], q["evidence"]) for q in again)
        absent = [note["asks"][2]["text"] for note in chance.sample(notes, 20) if note not in some]
        yield from (Case("absent", "words never said", held, store, text, []) for text in absent)
        yield from (Case("chatter", "chatter said before", held, store, text, []) for text in chatter)
        yield from (
            Case("woven", "notes in a history", held, store, a["text"], [n["text"]])
            for n in some[:-4]
            for a in n["asks"]
        )
        for size in (1, 1, 2, 2, 3, 4, 6, 9):
            store = Store(chance.sample(history["sessions"], size))
            elsewhere = [q["text"] for q in history["questions"] if q["evidence"][0] not in store.texts]
            untouched = chance.sample(elsewhere, 4) + chance.sample(foreign, 2) if size <= 4 else []
            yield from (Case("untouched", "work on something else", held, store, text, []) for text in untouched)
            asked = [q for q in history["questions"] if q["evidence"][0] in store.texts]
            yield from (Case("small", "a few sessions", held, store, q["text"], q["evidence"]) for q in asked[:8])
            yield from (Case("small", "a few sessions", held, store, text, []) for text in chance.sample(silent, 8))


def note_cases(histories, notes, chance):
    for held, pile in ((True, notes[:50]), (False, notes[50:])):
        silent = [
            text for h in histories if h["own"] and held == (h["name"] in corpus.HELD_OUT) for text in h["silent"]
        ]
        for size in [1, 1, 1, 2, 3, 5, 10, 20, 40] * (8 if held else 24) + ([] if held else [120] * 24):
            some = chance.sample(pile, size)
            store, group = (
                Store(*_keep(some, chance, chance.choice([0.5, 1]))),
                f"{'1-3' if size < 5 else 'more'} notes{', held out' * held}",
            )
            yield from (Case("notes", group, held, store, a["text"], [n["text"]]) for n in some[:3] for a in n["asks"])
            yield Case("notes", group, held, store, some[0]["text"], [some[0]["text"]])
            both = " ".join(note["asks"][0]["text"] for note in some[:2])
            yield Case("notes", group, held, store, both, [note["text"] for note in some[:2]])
            absent = [ask["text"] for note in pile if note not in some for ask in note["asks"]]
            yield from (
                Case("notes", group, held, store, t, []) for t in chance.sample(absent, 4) + chance.sample(silent, 3)
            )


def mixed_cases(histories):
    """Talk between people and talk with an agent in one store, which puts their two sets of weights on one scale."""
    fitted = {corpus.family(history): history for history in histories if history["name"] not in corpus.HELD_OUT}
    store = Store(
        [
            s | {"messages": [m | {"id": (name, m["id"])} for m in s["messages"]]}
            for name, h in fitted.items()
            for s in h["sessions"]
        ]
    )
    for name, history in fitted.items():
        for question in history["questions"][:60]:
            yield Case("mixed", "mixed", False, store, question["text"], [(name, id) for id in question["evidence"]])


def _balance(keys, shares):
    counts = Counter(keys)
    weights = np.array([shares[key] / counts[key] for key in keys])
    return weights / weights.sum()


def _solve(loss, start, names, scale):
    """Weights whose meaning fixes their sign keep it, so that a better match never counts against a passage."""

    def bounds(name):
        signal = name.removesuffix(", large scope").removesuffix(", small scope")
        return (0, None) if signal in NEVER_AGAINST else (None, 0) if signal in NEVER_FOR else (None, None)

    limits = [
        (ALL_TERMS * size, None) if name == "all terms" else bounds(name)
        for name, size in zip(names, scale, strict=True)
    ]
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=limits, options={"maxiter": 400}).x


def fit_ranker(cases):
    cases = [case for case in cases if case.evidence and case.kind in RANK_SHARES]
    names = cases[0].signals.names
    values = np.concatenate([case.signals.values.T for case in cases])
    scale = np.maximum(values.std(axis=0), 0.15)
    settings = list(cases[0].signals.settings)
    inside = [np.concatenate([case.signals.settings[name] for case in cases])[:, None] for name in settings]
    design = np.hstack([values / scale * some for some in inside]).astype(np.float32)
    sizes = [len(case.pool.candidates) for case in cases]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(cases)), sizes)
    # A needed message is found if any of its pieces is.
    rows, message, importance = [], [], []
    for case, start, weight in zip(cases, starts, _balance([case.kind for case in cases], RANK_SHARES), strict=True):
        ids = case.store.index["id"][case.pool.rows[case.pool.candidates]]
        for name in case.evidence:
            if len(pieces := np.isin(ids, case.store.pieces_of[name]).nonzero()[0]):
                rows += (start + pieces).tolist()
                message += [len(importance)] * len(pieces)
                importance.append(weight / len(case.evidence))
    rows, message, importance = map(np.array, (rows, message, importance))
    mass = np.bincount(owner[rows], (importance / np.bincount(message))[message], len(cases))
    penalty = np.repeat([RANK_PENALTY] + [SETTING_PENALTY] * (len(settings) - 1), len(names))

    def loss(weights):
        odds = (design @ weights.astype(np.float32)).astype(float)
        shares = np.exp(odds - np.maximum.reduceat(odds, starts)[owner])
        shares /= np.add.reduceat(shares, starts)[owner]
        found = np.bincount(message, shares[rows]) + 1e-30
        slope = shares * mass[owner]
        np.subtract.at(slope, rows, shares[rows] * (importance / found)[message])
        gradient = slope.astype(np.float32) @ design + 2 * penalty * weights
        return penalty @ weights**2 - importance @ np.log(found), gradient

    bounded = names + [gate.COMPLETE if name == "all terms" else "" for name in names] * (len(settings) - 1)
    solved = (
        _solve(loss, np.zeros(len(bounded)), bounded, np.tile(scale, len(settings))).reshape(len(settings), -1) / scale
    )
    return {setting: _named(names, weights) for setting, weights in zip(settings, solved, strict=True)}


def fit_gate(cases):
    cases = [case for case in cases if (case.kind, bool(case.evidence)) in GATE_SHARES]
    needed = np.array([bool(case.evidence) for case in cases])
    chatter = np.array([case.text in SMALL_TALK for case in cases])
    importance = _balance([(case.kind, bool(case.evidence)) for case in cases], GATE_SHARES)
    small_talk = _either(cases, [gate.SMALL_TALK], chatter, importance * (2 * chatter + needed))
    # The other two parts start from what each does best. Fitted together from nothing, one would take all the work.
    importance *= np.where(chatter, 0.2, 1)
    of_notes = np.array([case.kind in ("notes", "woven") for case in cases])
    start = _either(cases, [gate.ON_TOPIC], needed, importance * ~(of_notes & needed))
    start |= _either(cases, [gate.MATCHED], needed, importance * (of_notes | ~needed))
    return small_talk | _either(cases, [gate.ON_TOPIC, gate.MATCHED], needed, importance, start)


def _either(cases, parts, labels, importance, start=None):
    """Logistic regressions, fitted together so that a label is true when any of them says so."""
    tables = [np.array([list(case.signals.prompt[part].values()) for case in cases]) for part in parts]
    scales = [np.where(table.std(axis=0) > 0, np.maximum(table.std(axis=0), 0.15), 0.05) for table in tables]
    designs, cuts = [t / s for t, s in zip(tables, scales, strict=True)], np.cumsum([len(s) for s in scales])

    def loss(weights):
        odds = np.array([design @ w for design, w in zip(designs, np.split(weights, cuts[:-1]), strict=True)])
        against = np.logaddexp(0, odds).sum(axis=0) + 1e-12
        cost = np.where(labels, -np.log(-np.expm1(-against)), against)
        pull = importance * np.where(labels, np.exp(-against) / np.expm1(-against), 1)
        slopes = [pull * (1 + np.tanh(some / 2)) / 2 @ design for some, design in zip(odds, designs, strict=True)]
        return importance @ cost + GATE_PENALTY * weights @ weights, np.concatenate(slopes) + 2 * GATE_PENALTY * weights

    begin = np.concatenate([list(start[p].values()) * s for p, s in zip(parts, scales, strict=True)]) if start else 0
    names = [name for part in parts for name in cases[0].signals.prompt[part]]
    weights = _solve(
        loss,
        np.zeros(cuts[-1]) + begin,
        names if parts != [gate.SMALL_TALK] else [""] * len(names),
        np.concatenate(scales),
    )
    solved = zip(parts, np.split(weights, cuts[:-1]), scales, strict=True)
    return {part: _named(cases[0].signals.prompt[part], weights / scale) for part, weights, scale in solved}


def _named(names, weights):
    return dict(zip(names, weights.round(3).tolist(), strict=True))


def recall(case, weights):
    """The block that the gate would let through, and whether it does."""
    if case.signals is None:
        return "", False
    ranking = rank.weigh(case.store.index, case.pool, case.signals, weights)
    pieces = [
        block.Piece(p.id, int(ranking.previous_ids[at]), 1, p.kind, p.part, p.time, p.text, None, ranking.shares[at])
        for at in choose.shortlist(ranking, 1600)
        for p in [case.store.passages[ranking.ids[at] - 1]]
    ]
    return block.render(block.merge(block.pack(choose.distinct(pieces), 1600, {}), {})), ranking.need >= choose.GATE


def report(cases, weights):
    figures = defaultdict(lambda: defaultdict(list))
    for case in cases:
        (text, passes), row = recall(case, weights), figures[case.group]
        if case.evidence:
            share = 100 * _share(case, text)
            row["recall"].append(share * passes)
            row["ungated"].append(share)
            row["tokens"].append(count_tokens(text))
        else:
            row["silent"].append(100 * (not passes))
    for group, row in sorted(figures.items()):
        print(f"  {group:24}", *(f"{name} {mean(values):6.1f} " for name, values in row.items()))


def all_cases(data):
    chance, histories, notes = random.Random(1), corpus.histories(data), corpus.notes()
    histories = [history for history in histories if history["name"] not in corpus.UNSEEN]
    chance.shuffle(notes)
    return [
        *history_cases(histories, notes[50:], chance),
        *note_cases(histories, notes, chance),
        *mixed_cases(histories),
    ]


def fit(cases, with_vectors):
    for case in cases:
        case.measure(with_vectors)
    fitting = [case for case in cases if case.signals and not case.held_out]
    ranker = fit_ranker(fitting)
    # Letting a prompt through is only of use when the ranker then finds its evidence.
    open_gate = ranker | {part: defaultdict(float) for part in fitting[0].signals.prompt}
    return ranker | fit_gate(
        [case for case in fitting if not case.evidence or _share(case, recall(case, open_gate)[0])]
    )


def _share(case, text):
    return mean(corpus.found(text, case.store.texts[name]) for name in case.evidence)


def main(data):
    cases, weights = all_cases(data), {}
    for mode in ("keywords", "vectors"):
        weights[mode] = fit(cases, mode == "vectors")
        print(mode)
        report(cases, weights[mode])
    TARGET.write_text(json.dumps(weights, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
