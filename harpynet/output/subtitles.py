"""SubRip and WebVTT subtitles."""

import bisect
import dataclasses
import html
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from harpynet.output.formats import DEFAULT_LAYOUT, Layout, channel_name, words_by_channel
from harpynet.results.result import Result, Word, between_pauses
from harpynet.storage.files import CONTROLS
from harpynet.text import subtitles
from harpynet.text.spoken import ABBREVIATIONS
from harpynet.text.subtitles import read_cues, subtitle_format
from harpynet.text.words import name_spans, phrase_spans


def srt_document(result: Result, layout: Layout) -> str:
    if result.written and subtitle_format(result.written) == "srt":
        return _timed_afresh(result, result.written, ",")
    return "".join(
        f"{number}\n{_span(cue, ',')}\n{_inert(cue.text)}\n\n"
        for number, cue in enumerate(_cues(result, layout), 1)
    )


def vtt_document(result: Result, layout: Layout) -> str:
    if result.written and subtitle_format(result.written) == "vtt":
        return _timed_afresh(result, result.written, ".")
    return "WEBVTT\n\n" + "".join(
        f"{_span(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n"
        for cue in _cues(result, layout)
    )


def _cues(result: Result, layout: Layout) -> "list[Cue]":
    if result.written and subtitle_format(result.written):
        return [cue for cue in _retimed(read_cues(result.written), result) if cue.text]
    return cues_of(result, layout)


def _timed_afresh(result: Result, document: str, point: str) -> str:
    """The user's own file with new times. Those inside its cues would be stale, so they go."""
    cues, parts, done = read_cues(document), [], 0
    for old, new in zip(cues, _retimed(cues, result), strict=True):
        parts += [document[done : old.times_span[0]], _span(new, point)]
        done = old.times_span[1]
    return CONTROLS.sub("", re.sub(r"<[\d:]+:\d\d\.\d+>", "", "".join(parts) + document[done:]))


def _span(cue: "Cue", point: str) -> str:
    return f"{_clock(cue.start, point)} --> {_clock(cue.end, point)}"


def _clock(time: float, point: str) -> str:
    minutes, milliseconds = divmod(max(0, round(1000 * time)), 60_000)
    seconds = f"{milliseconds / 1000:06.3f}".replace(".", point)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds}"


def _inert(text: str) -> str:
    """SubRip has no escapes, so an invisible word joiner breaks up what players take for markup."""
    return re.sub(r"[<{\\]|&(?=#?\w+;)|--(?=>)", "\\g<0>\u2060", text)


# ── Cuts a result's words into the cues of subtitles ──────────────────────────────────────────────
# A cue ends at every clear pause or, in an aligned text, with every sentence. A stretch that is
# still too long to read is cut at its longest gap near the middle, again and again, until each
# piece fits in its lines and a few seconds. Neither a cue nor a line ends inside a name or a
# phrase, unless that is too long for one.

LONGEST_CUE = 7.0  # seconds
SHORTEST_CUE = 1.0  # seconds, where the next cue and the recording's end leave room
PAUSE, PAUSE_IN_SENTENCE = 0.5, 2.0  # seconds
LONGEST_SENTENCE = 40  # words
_CLAUSE_ENDS = tuple("，。、！？；：,.!?")


class Cue(NamedTuple):
    start: float
    end: float
    text: str  # its lines


class _Piece(NamedTuple):
    text: str  # with the space before it, if it has one
    start: float
    end: float
    bound: bool  # to the piece before it
    is_typed: bool  # its punctuation is a person's


def cues_of(result: Result, layout: Layout = DEFAULT_LAYOUT) -> list[Cue]:
    """In order of their starts. Those of different channels overlap where people talk at once."""
    cues: list[Cue] = []
    for channel, words in words_by_channel(result).items():
        label = [f"{channel_name(channel)}:"] if channel else []
        for stretch in _stretches([word for word in words if word.word.strip()], result.written):
            cues += _fit(_pieces(stretch, layout.phrases), label, layout)
    return _lengthened(sorted(cues, key=lambda cue: cue.start), result)


def _lengthened(cues: Sequence[Cue], result: Result) -> list[Cue]:
    """So that a short one can be read."""
    limits = [cue.start for cue in cues[1:]] + [result.start + result.duration]
    return [
        cue._replace(end=max(cue.end, min(cue.start + SHORTEST_CUE, limit)))
        for cue, limit in zip(cues, limits, strict=False)
    ]


def _stretches(words: Sequence[Word], written: str | None) -> Iterator[Sequence[Word]]:
    sentences = _written_sentences(words, written) if written else [words]
    for sentence in sentences:
        # A text without punctuation has only its pauses to go by.
        is_punctuated = written and len(sentence) <= LONGEST_SENTENCE
        yield from between_pauses(sentence, PAUSE_IN_SENTENCE if is_punctuated else PAUSE)


def _pieces(words: Sequence[Word], phrases: tuple[str, ...]) -> list[_Piece]:
    """A word that holds spaces is a phrase. Its parts share its time by their lengths."""
    pieces = []
    for word in words:
        parts = word.word.split()
        edges = [0, *accumulate(map(len, parts))]
        inner = [word.start + (word.end - word.start) * n / edges[-1] for n in edges[1:-1]]
        for place, times in enumerate(pairwise([word.start, *inner, word.end])):
            space = "" if word.attached and not place else " "
            pieces.append(_Piece(space + parts[place], *times, place > 0, bool(word.span)))
    texts = [piece.text.lstrip() for piece in pieces]
    for span in (*name_spans(texts), *phrase_spans(texts, phrases)):
        for place in span[1:]:
            pieces[place] = pieces[place]._replace(bound=True)
    return pieces


def _fit(pieces: Sequence[_Piece], label: list[str], layout: Layout) -> Iterator[Cue]:
    start, end = pieces[0].start, pieces[-1].end
    free = [place for place in range(1, len(pieces)) if not pieces[place].bound]
    lines = None
    if end - start <= LONGEST_CUE or len(pieces) == 1:
        lines = _lines(pieces, free, label, layout)
        if not lines and not free:
            lines = _lines(pieces, range(1, len(pieces)), label, layout)
    if lines or len(pieces) == 1:
        yield Cue(start, end, "\n".join(lines or [" ".join([*label, pieces[0].text.lstrip()])]))
        return
    cut = _best_cut(pieces, free or range(1, len(pieces)))
    yield from _fit(pieces[:cut], label, layout)
    yield from _fit(pieces[cut:], label, layout)


def _lines(
    pieces: Sequence[_Piece], breaks: Sequence[int], label: list[str], layout: Layout
) -> list[str] | None:
    first, *rest = (
        "".join(piece.text for piece in pieces[start:end])
        for start, end in pairwise([0, *breaks, len(pieces)])
    )
    texts = [*label, f" {first.lstrip()}", *rest]
    return balanced_lines(texts, layout.line_length, layout.line_count)


def _best_cut(pieces: Sequence[_Piece], places: Sequence[int]) -> int:
    margin = max(1, len(pieces) // 4)

    def merit(place: int) -> tuple[bool, bool, float, int]:
        before, after = pieces[place - 1], pieces[place]
        centrality = -abs(2 * place - len(pieces))
        if not margin <= place <= len(pieces) - margin:
            return False, False, 0.0, centrality
        # Without spaces, punctuation is the only sure sign that a word has ended.
        is_clause = before.text.endswith(_CLAUSE_ENDS) and (before.is_typed or after.text[0] != " ")
        return True, is_clause, round(after.start - before.end, 2), centrality

    return max(places, key=merit)


# ── The sentences of an aligned text, which cues follow ───────────────────────────────────────────

WRAPPED = range(50, 101)  # characters in a line that ends only because the page is no wider

_STOP = re.compile(r"[.?!…。？！।؟][^\w,;:.?!…。？！।؟]*$")
_SIGNS = re.compile(r"(?:[ \xa0\u202f]+[^\w\s]{1,3}(?!\S)){1,3}")  # that stand alone, as a dash may
_INITIALS = re.compile(r"\W*(?:[^\W\d_]\.)+")


def _written_sentences(words: Sequence[Word], text: str) -> Iterator[list[Word]]:
    """Each word is as the text has it, with any punctuation that follows."""
    spans = [word.span or (0, 0) for word in words]
    sentence: list[Word] = []
    for index, (word, (start, end)) in enumerate(zip(words, spans, strict=True)):
        following = spans[index + 1][0] if index + 1 < len(words) else len(text)
        signs = _SIGNS.match(text, end, following)
        written = (word.written or word.word) + (signs[0] if signs else "")
        is_attached = bool(sentence) and spans[index - 1][1] == start
        sentence.append(dataclasses.replace(word, word=written, attached=is_attached))
        if _is_break(text, end, following) or _ends_sentence(word, written, text, following):
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _is_break(text: str, end: int, following: int) -> bool:
    """A new paragraph or speaker, a line that ends on purpose, or a passage that is not read."""
    between = text[end:following]
    if "\n" not in between:
        return len(between.split()) > 4
    line = text[max(0, end - WRAPPED.stop) : end].rpartition("\n")[2]
    return between.count("\n") > 1 or bool(between.strip()) or len(line) not in WRAPPED


def _ends_sentence(word: Word, written: str, text: str, following: int) -> bool:
    if not _STOP.search(written):
        return False
    if written.endswith("."):
        is_initial = _INITIALS.fullmatch(written) and word.word != "i"
        return not is_initial and word.word not in ABBREVIATIONS
    # As in: "Really?" she said.
    is_quoted = written[-1] not in "?!"
    return not (is_quoted and text[following : following + 1].islower())


# ── Wrapping into the fewest lines, of lengths as nearly equal as may be ──────────────────────────


def balanced_lines(pieces: Sequence[str], length: int, count: int) -> list[str] | None:
    """None if they need more than `count` lines of `length` columns.

    A line may break only between pieces. Each begins with its space, if it has one.
    """

    def fits(limit: int, most: int) -> bool:
        lines = _filled_from_the_end(pieces, limit)
        return len(lines) <= most and max(map(columns, lines)) <= limit

    if not fits(length, count):
        return None
    fewest = len(_filled_from_the_end(pieces, length))
    narrowest = bisect.bisect(range(length), False, key=lambda limit: fits(limit, fewest))
    return _filled_from_the_end(pieces, narrowest)


def columns(text: str) -> int:
    """A Chinese or Japanese character is as wide as two letters."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _filled_from_the_end(pieces: Sequence[str], limit: int) -> list[str]:
    """So the first line is the short one, and hides less of the picture."""
    lines = [""]
    for piece in reversed(pieces):
        if lines[-1] and columns((piece + lines[-1]).lstrip()) > limit:
            lines.append("")
        lines[-1] = piece + lines[-1]
    return [line.lstrip() for line in reversed(lines)]


# ── Giving aligned subtitles the times at which their words are said ──────────────────────────────

INSTANT = 0.002  # seconds: a cue must end after it starts, once both are rounded


def _retimed(cues: Sequence[subtitles.Cue], result: Result) -> list[Cue]:
    """One for each. A cue in which nothing is said keeps its place between its neighbours."""
    starts = [word.span[0] for word in result.words if word.span]
    if not starts:
        return [Cue(cue.start, cue.end, cue.text) for cue in cues]

    def spoken(cue: subtitles.Cue) -> Cue | None:
        first, end = (bisect.bisect_left(starts, edge) for edge in cue.span)
        words = result.words[first:end]
        return Cue(words[0].start, words[-1].end, cue.text) if words else None

    timed, placed = [spoken(cue) for cue in cues], list[Cue]()
    for is_spoken, group in itertools.groupby(timed, bool):
        first = len(placed)
        end = first + len(found := list(group))
        if is_spoken:
            placed += filter(None, found)
            continue
        following = timed[end] if end < len(cues) else None
        high = following.start if following else result.start + result.duration
        low = max(0, min(placed[-1].end if placed else 0, high - INSTANT * len(found)))
        if placed:
            shift = placed[-1].start - cues[first - 1].start
            placed[-1] = placed[-1]._replace(end=max(low, placed[-1].start + INSTANT))
        else:
            shift = high - cues[end].start
        placed += _between(cues[first:end], shift, low, high)
    return _lengthened(placed, result)


def _between(cues: Sequence[subtitles.Cue], shift: float, low: float, high: float) -> list[Cue]:
    """They move as far as a neighbour did. If that leaves one no room, they share what there is."""
    moved = [Cue(max(low, cue.start + shift), min(high, cue.end + shift), cue.text) for cue in cues]
    if all(cue.end - cue.start >= INSTANT for cue in moved):
        return moved
    share = max((high - low) / len(cues), INSTANT)
    lengths = [min(share, max(cue.end - cue.start, INSTANT)) for cue in cues]
    return [
        Cue(low + number * share, low + number * share + length, cue.text)
        for number, (cue, length) in enumerate(zip(cues, lengths, strict=True))
    ]
