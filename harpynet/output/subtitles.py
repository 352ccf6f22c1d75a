"""SubRip and WebVTT subtitles."""

import html
import re

from harpynet.output.cues import Cue, cues_of
from harpynet.output.layout import Layout
from harpynet.output.retiming import retimed
from harpynet.results.result import Result
from harpynet.storage.files import CONTROLS
from harpynet.text.subtitles import read_cues, subtitle_format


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


def _cues(result: Result, layout: Layout) -> list[Cue]:
    if result.written and subtitle_format(result.written):
        return [cue for cue in retimed(read_cues(result.written), result) if cue.text]
    return cues_of(result, layout)


def _timed_afresh(result: Result, document: str, point: str) -> str:
    """The user's own file with new times. Those inside its cues would be stale, so they go."""
    cues, parts, done = read_cues(document), [], 0
    for old, new in zip(cues, retimed(cues, result), strict=True):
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
