"""Results as text, in every format but subtitles."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

from harpynet.corpus.utterance import escape_id
from harpynet.results.result import Result, Word, between_pauses, text_of

# ── How results are laid out for people to read ───────────────────────────────────────────────────


class Layout(NamedTuple):
    line_length: int = 42  # of a subtitle, in columns
    line_count: int = 2
    phrases: tuple[str, ...] = ()  # that subtitles keep on one line, such as hotwords
    paragraphs: bool = False  # in the text of one recording


DEFAULT_LAYOUT = Layout()


def channel_name(channel: int) -> str:
    return f"Channel {channel}"


def words_by_channel(result: Result) -> dict[int | None, Sequence[Word]]:
    """Unless the channels were decoded apart, all the words are under None."""
    channels: dict[int, list[Word]] = {}
    for part in result.utterances:
        if part.channel:
            channels.setdefault(part.channel, []).extend(part.words)
    return dict(sorted(channels.items())) if channels else {None: result.words}


# ── Formats in which many results share one file. Each function returns whole lines ───────────────

_LINE_BREAK = re.compile(r"[\x00-\x1f\x7f\x85\u2028\u2029]")
# What would hide where "id: " begins or ends, or make the line a comment.
_NOT_IN_A_LABEL = re.compile(rf"{_LINE_BREAK.pattern}|(?<=:)\s|^\s|^#(?=\s)|^;(?=;)")


def text_lines(result: Result, bare: bool) -> str:
    """A line, or one for each turn of a dialogue. Unless `bare`, each begins with the id."""
    name = _NOT_IN_A_LABEL.sub(lambda match: quote(match[0]), result.id)
    label = "" if bare else f"{name}: "
    return "".join(f"{label}{line}\n" for line in list(_turns(result)) or [_words(result)])


def json_line(result: Result) -> str:
    line = json.dumps(result.to_dict(), ensure_ascii=False)
    return _LINE_BREAK.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


def kaldi_line(result: Result) -> str:
    return f"{escape_id(result.id)} {_words(result)}".rstrip() + "\n"


def trn_line(result: Result) -> str:
    return f"{_words(result)} ({escape_id(result.id, also='()')})".lstrip() + "\n"


def ctm_lines(result: Result) -> str:
    return "".join(
        ctm_line(escape_id(result.id), str(channel or 1), word)
        for channel, words in words_by_channel(result).items()
        for word in words
    )


def ctm_line(recording: str, channel: str, word: Word) -> str:
    """The recording's id, the channel, the start, the duration, the word, and any confidence."""
    start, end = round(word.start, 3), round(word.end, 3)
    confidence = "" if word.confidence is None else f" {word.confidence:.3f}"
    spelling = "_".join(word.word.split())
    return f"{recording} {channel} {start:.3f} {end - start:.3f} {spelling}{confidence}\n"


def _words(result: Result) -> str:
    return _one_line(result.words)


# ── One recording for people to read: in paragraphs, or as a dialogue ─────────────────────────────

PARAGRAPH_PAUSE = 2.0  # seconds


def paragraphs(result: Result) -> list[str]:
    """In a dialogue, each turn begins one too."""
    whole = between_pauses(result.words, PARAGRAPH_PAUSE)
    return list(_turns(result, PARAGRAPH_PAUSE)) or [*map(_one_line, whole)]


def _turns(result: Result, longest_pause: float = math.inf) -> Iterator[str]:
    """Nothing, unless the channels were decoded apart."""
    spoken = [part for part in result.utterances if part.words]
    for channel, parts in itertools.groupby(spoken, lambda part: part.channel):
        if channel:
            words = [word for part in parts for word in part.words]
            for run in between_pauses(words, longest_pause):
                yield f"{channel_name(channel)}: {_one_line(run)}"


def _one_line(words: Iterable[Word]) -> str:
    return " ".join(text_of(words).split())


# ── Praat's TextGrid, in its long form: a tier of words and, after alignment, one of phones ───────

Interval = tuple[int, int, str]  # start and end in milliseconds, and the label


def textgrid_document(result: Result) -> str:
    tiers = {}
    for channel, words in words_by_channel(result).items():
        name = f"{channel_name(channel)} - words" if channel else "words"
        tiers[name] = _intervals((w.start, w.end, w.written or w.word) for w in words)
    if phones := [phone for word in result.words for phone in word.phones]:
        tiers["phones"] = _intervals((phone.start, phone.end, phone.phone) for phone in phones)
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
            f'        name = "{name}"',
            *_bounds(0, end, 8),
            f"        intervals: size = {len(tier)}",
        ]
        for index, (first, last, label) in enumerate(tier, 1):
            quoted = " ".join(label.split()).replace('"', '""')
            lines += [f"        intervals [{index}]:", *_bounds(first, last, 12)]
            lines.append(f'            text = "{quoted}"')
    return "\n".join(lines) + "\n"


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
