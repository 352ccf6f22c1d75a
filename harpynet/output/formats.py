"""Results as text that programs read: lines, tables, TextGrids and lattices."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

from harpynet.corpus.nist import Track
from harpynet.corpus.utterance import escape_id, made_distinct
from harpynet.output.documents import text_paragraph
from harpynet.output.layout import Layout, name_of
from harpynet.output.paragraphs import Paragraph, one_line, paragraph_of, paragraphs
from harpynet.results.result import Result, Word, between_pauses
from harpynet.text.documents import TSV_HEADER

# ── Formats in which many results share one file. Each function returns whole lines ───────────────

_LINE_BREAK = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
# What would hide where "id: " begins or ends, or make the line a comment.
_NOT_IN_A_LABEL = re.compile(rf"{_LINE_BREAK.pattern}|(?<=:)\s|^\s|^#(?=\s)|^;(?=;)")


def text_lines(result: Result, bare: bool, layout: Layout) -> str:
    """A line, or one for each turn, timestamp or hit. Unless `bare`, each begins with the id."""
    name = _NOT_IN_A_LABEL.sub(lambda match: quote(match[0]), result.id)
    label = "" if bare else f"{name}: "
    if layout.lists_hits:
        lines = [f"{hit.start:.2f}-{hit.end:.2f} s  {hit.keyword}" for hit in result.hits]
    else:
        parts = paragraphs(result) if layout.timestamps else _turns(result)
        lines = [text_paragraph(part, layout) for part in parts]
    return "".join(f"{label}{line}\n" for line in lines or [""])


def _turns(result: Result) -> list[Paragraph]:
    return [paragraph_of(list(turn)) for _, turn in itertools.groupby(result.words, name_of)]


def json_line(result: Result) -> str:
    line = json.dumps(result.to_dict(), ensure_ascii=False)
    return _LINE_BREAK.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


def kaldi_line(result: Result) -> str:
    return f"{escape_id(result.id)} {one_line(result.words)}".rstrip() + "\n"


def trn_line(result: Result) -> str:
    return f"{one_line(result.words)} ({escape_id(result.id, also='()')})".lstrip() + "\n"


# ── CTM: a line for each word ─────────────────────────────────────────────────────────────────────


def ctm_lines(result: Result) -> str:
    return "".join(line for *_, line in ctm_rows(result, Track(escape_id(result.id), "1")))


def ctm_rows(result: Result, track: Track) -> Iterator[tuple[Track, float, str]]:
    """Each word's track, its start and its line. sclite wants one channel after another."""
    if any(part.channel for part in result.utterances):
        for part in sorted(result.utterances, key=lambda part: part.channel or 0):
            own = track._replace(channel=str(part.channel))
            yield from ((own, word.start, _ctm_line(own, word)) for word in part.words)
        return
    # Kaldi's tools read alignments, and know only six fields.
    names = _field_names(result) if result.written is None else {}
    for word in result.words:
        yield track, word.start, _ctm_line(track, word, names.get(name_of(word)))


def _ctm_line(track: Track, word: Word, speaker: str | None = None) -> str:
    fields = [*track, _start_and_duration(word.start, word.end), "_".join(word.word.split())]
    if word.confidence is not None or speaker:
        fields.append("NA" if word.confidence is None else f"{word.confidence:.3f}")
    if speaker:
        fields += ["lex", speaker]  # NIST's longer form, in which a word has a type
    return " ".join(fields) + "\n"


def _start_and_duration(start: float, end: float) -> str:
    return f"{start:.3f} {round(end, 3) - round(start, 3):.3f}"


def _field_names(result: Result) -> dict[str | None, str]:
    """Each speaker's name with no spaces, for formats whose fields have those between them."""
    names = list(filter(None, dict.fromkeys(map(name_of, result.words))))
    fields = made_distinct([name.replace(" ", "_") for name in names], str)
    return dict(zip(names, fields, strict=True))


# ── RTTM: who speaks when ─────────────────────────────────────────────────────────────────────────

RTTM_PAUSE = 1.0  # seconds; a speaker keeps the floor through a shorter one


def rttm_lines(result: Result) -> str:
    names = _field_names(result)
    spans = sorted(
        (run[0].start, run[-1].end, names.get(turn.speaker, "speech"))
        for turn in _turns(result)
        for run in between_pauses(turn.words, RTTM_PAUSE)
    )
    opening = f"SPEAKER {escape_id(result.id) or '<NA>'} 1"
    return "".join(
        f"{opening} {_start_and_duration(start, end)} <NA> <NA> {name} <NA> <NA>\n"
        for start, end, name in spans
    )


# ── A table for spreadsheets ──────────────────────────────────────────────────────────────────────


def tsv_table(result: Result) -> str:
    """A row for each utterance that has words, or for each paragraph of an aligned text."""
    if result.written:
        rows = [paragraph for paragraph in paragraphs(result) if paragraph.words]
    else:
        rows = [paragraph_of(part.words) for part in result.utterances or [result] if part.words]
    table = io.StringIO()
    writer = csv.writer(table, csv.excel_tab, lineterminator="\n")
    for row in rows:
        key = _LINE_BREAK.sub(lambda match: quote(match[0]), result.id)
        texts = key, f"{row.start:.3f}", f"{row.end:.3f}", row.speaker or "", row.text
        writer.writerow(map(spreadsheet_cell, texts))
    return TSV_HEADER + table.getvalue()


def spreadsheet_cell(text: str) -> str:
    """A spreadsheet would run a text that starts like a formula."""
    return re.sub(r"^(?=\s*[-=+@])", "'", text)


# ── Praat's TextGrid, in its long form: each speaker's words and, after alignment, phones ─────────

Interval = tuple[int, int, str]  # start and end in milliseconds, and the label


def textgrid_document(result: Result) -> str:
    by_name: dict[str, list[Word]] = {} if result.words else {"": []}
    for word in result.words:
        by_name.setdefault(name_of(word) or "", []).append(word)
    tiers = {}
    for speaker, words in sorted(by_name.items()):
        whose = f"{speaker} - " if speaker else ""
        tiers[f"{whose}words"] = _intervals((w.start, w.end, w.written or w.word) for w in words)
        if phones := [phone for word in words for phone in word.phones]:
            tiers[f"{whose}phones"] = _intervals((p.start, p.end, p.phone) for p in phones)
    ends = [tier[-1][1] for tier in tiers.values() if tier]
    end = max([1, round(1000 * (result.start + result.duration)), *ends])
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *_bounds(0, end, 0)]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, tier) in enumerate(tiers.items(), 1):
        if (last := tier[-1][1] if tier else 0) < end:
            tier.append((last, end, ""))
        lines += [
            f"    item [{number}]:",
            '        class = "IntervalTier"',
            f"        name = {_praat_string(name)}",
            *_bounds(0, end, 8),
            f"        intervals: size = {len(tier)}",
        ]
        for index, (first, last, label) in enumerate(tier, 1):
            lines += [f"        intervals [{index}]:", *_bounds(first, last, 12)]
            lines.append(f"            text = {_praat_string(label)}")
    return "\n".join(lines) + "\n"


def _praat_string(text: str) -> str:
    return '"' + " ".join(text.split()).replace('"', '""') + '"'


def _intervals(spans: Iterable[tuple[float, float, str]]) -> list[Interval]:
    """Praat wants a tier to have no gap, no overlap and no interval of zero length."""
    intervals: list[Interval] = []
    now = 0
    for start, end, label in spans:
        first = max(now, round(1000 * start))
        if first > now:
            intervals.append((now, first, ""))
        now = max(first + 1, round(1000 * end))
        intervals.append((first, now, label))
    return intervals


def _bounds(start: int, end: int, indent: int) -> list[str]:
    return [f"{'':{indent}}xmin = {start / 1000}", f"{'':{indent}}xmax = {end / 1000}"]


# ── Lattices, in HTK's Standard Lattice Format ────────────────────────────────────────────────────


def slf_document(result: Result) -> str:
    """The lattices of a recording's utterances, one after another, as one lattice.

    Scores are natural logarithms, so the best path has the greatest a + lmscale · l + wdpenalty.
    """
    lattices = [part.lattice for part in result.utterances if part.lattice and part.words]
    times, links = [result.start], []
    for lattice in lattices:
        first = len(times) - 1
        times += [result.start + time for time in lattice.times[1:]]
        links += [(first + link[0], first + link[1], *link[2:]) for link in lattice.links]
    lines = ["VERSION=1.0", f"UTTERANCE={_quoted(result.id)}"]
    if lattices:
        lines.append(f"lmscale={lattices[0].lm_weight} wdpenalty={-lattices[0].word_penalty}")
    lines.append(f"N={len(times)} L={len(links)}")
    lines += [f"I={node} t={time:.2f}" for node, time in enumerate(times)]
    lines += [
        f"J={index} S={source} E={target} W={'!NULL' if word is None else _quoted(word)} "
        f"a={-acoustic:.3f} l={0 - language:.4f}"
        for index, (source, target, word, acoustic, language) in enumerate(links)
    ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """HTK escapes a backslash or an opening quote with a backslash, and other codes in octal."""
    text = re.sub(r"""\\|^['"]""", r"\\\g<0>", text)
    return re.sub(r"[\x00-\x20\x7f]", lambda match: f"\\{ord(match[0]):03o}", text) or '""'
