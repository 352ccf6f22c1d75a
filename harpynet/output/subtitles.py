"""SubRip and WebVTT subtitles."""

import bisect
import html
import itertools
import re
from collections.abc import Sequence

from harpynet.output.cues import SHORTEST_CUE, Cue, cues_of, held
from harpynet.output.layout import Layout
from harpynet.results.result import Result
from harpynet.storage.files import CONTROLS
from harpynet.text import subtitles
from harpynet.text.documents import PARTIAL
from harpynet.text.subtitles import read_cues, subtitle_format


def srt_document(result: Result, layout: Layout) -> str:
    if result.written and subtitle_format(result.written) == "srt":
        return _timed_afresh(result, result.written, ",")
    return "".join(
        f"{number}\n{_span(cue, ',')}\n{_inert(cue.text)}\n\n"
        for number, cue in enumerate(_cues(result, layout, labelled=True), 1)
    )


def vtt_document(result: Result, layout: Layout) -> str:
    if result.written and subtitle_format(result.written) == "vtt":
        return _timed_afresh(result, result.written, ".")
    blocks = ["WEBVTT\n\n"]
    for cue in _cues(result, layout, labelled=False):
        voice = f"<v {html.escape(cue.speaker, quote=False)}>" if cue.speaker else ""
        if voice.endswith("-->"):  # which would begin another cue
            voice = voice[:-1] + " >"
        blocks.append(f"{_span(cue, '.')}\n{voice}{html.escape(cue.text, quote=False)}\n\n")
    return "".join(blocks)


def _cues(result: Result, layout: Layout, labelled: bool) -> list[Cue]:
    if result.written and subtitle_format(result.written):
        old = read_cues(result.written)
        if labelled:
            old = [c._replace(text=f"{c.speaker}: {c.text}") if c.speaker else c for c in old]
        return [cue for cue in _retimed(old, result) if cue.text]
    cues = cues_of(result, layout, labelled)
    if result.status == "partial":
        end = result.start + result.duration
        cues.append(Cue(end, end + 3 * SHORTEST_CUE, PARTIAL.replace(": ", ":\n")))
    return cues


def _timed_afresh(result: Result, document: str, point: str) -> str:
    """The user's own file with new times. Those inside its cues would be stale, so they go."""
    cues, parts, done = read_cues(document), [], 0
    for old, new in zip(cues, _retimed(cues, result), strict=True):
        parts += [document[done : old.times_span[0]], _span(new, point)]
        done = old.times_span[1]
    return CONTROLS.sub("", re.sub(r"<[\d:]+:\d\d\.\d+>", "", "".join(parts) + document[done:]))


def _span(cue: Cue, point: str) -> str:
    return f"{_clock(cue.start, point)} --> {_clock(cue.end, point)}"


def _clock(time: float, point: str) -> str:
    minutes, milliseconds = divmod(max(0, round(1000 * time)), 60_000)
    seconds = f"{milliseconds / 1000:06.3f}".replace(".", point)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds}"


def _inert(text: str) -> str:
    """SubRip has no escapes, so an invisible word joiner breaks up what players take for markup."""
    return re.sub(r"[<{\\]|&(?=#?\w+;)|--(?=>)", "\\g<0>\u2060", text)


# ── Giving aligned subtitles the times at which their words are said ──────────────────────────────

INSTANT = 0.002  # seconds: a cue must end after it starts, once both are rounded


def _retimed(cues: Sequence[subtitles.Cue], result: Result) -> list[Cue]:
    """One for each. A cue in which nothing is said keeps its place between its neighbours."""
    starts = [word.span[0] for word in result.words if word.span]
    if not starts:
        return [Cue(cue.start, cue.end, cue.text, cue.speaker) for cue in cues]

    def spoken(cue: subtitles.Cue) -> Cue | None:
        first, end = (bisect.bisect_left(starts, edge) for edge in cue.span)
        words = result.words[first:end]
        return Cue(words[0].start, words[-1].end, cue.text, cue.speaker) if words else None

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
    return held(placed, result)


def _between(cues: Sequence[subtitles.Cue], shift: float, low: float, high: float) -> list[Cue]:
    """They move as far as a neighbour did. If that leaves one no room, they share what there is."""
    moved = [
        Cue(max(low, cue.start + shift), min(high, cue.end + shift), cue.text, cue.speaker)
        for cue in cues
    ]
    if all(cue.end - cue.start >= INSTANT for cue in moved):
        return moved
    share = max((high - low) / len(cues), INSTANT)
    lengths = [min(share, max(cue.end - cue.start, INSTANT)) for cue in cues]
    return [
        Cue(low + number * share, low + number * share + length, cue.text, cue.speaker)
        for number, (cue, length) in enumerate(zip(cues, lengths, strict=True))
    ]
