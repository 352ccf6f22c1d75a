"""SubRip and WebVTT subtitles."""

import html
import re

from harpynet.output.cues import Cue, cues_of
from harpynet.output.layout import Layout
from harpynet.results import Result


def srt_document(result: Result, layout: Layout) -> str:
    return "".join(
        f"{number}\n{_span(cue, ',')}\n{_inert(cue.text)}\n\n"
        for number, cue in enumerate(cues_of(result, layout), 1)
    )


def vtt_document(result: Result, layout: Layout) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_span(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n"
        for cue in cues_of(result, layout)
    )


def _span(cue: Cue, point: str) -> str:
    return f"{_clock(cue.start, point)} --> {_clock(cue.end, point)}"


def _clock(time: float, point: str) -> str:
    minutes, milliseconds = divmod(max(0, round(1000 * time)), 60_000)
    seconds = f"{milliseconds / 1000:06.3f}".replace(".", point)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds}"


def _inert(text: str) -> str:
    """SubRip has no escapes, so an invisible word joiner breaks up what players take for markup."""
    return re.sub(r"[<{\\]|&(?=#?\w+;)|--(?=>)", "\\g<0>\u2060", text)
