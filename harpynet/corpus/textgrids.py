"""Reads what is said from Praat's TextGrids.

Praat's long and short forms are one format: a run of numbers, quoted texts and <flags>, with
anything else as comment. praatio reads both by their usual layout instead, and silently loses
intervals from a short one that is cut off or lacks its last line ending.
"""

import re
from pathlib import Path
from typing import NamedTuple

from harpynet.errors import InputError
from harpynet.storage.files import SCRIPT, read_text

_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|![^\n]*|([^\s"]+)')
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d{1,2})?")
_PAUSES = frozenset({"", "sil", "sp", "<sil>", "<eps>", "<p:>", "<p>", "_", "#"})
# A tier's name, or what follows "speaker - " in it, as the Montreal Forced Aligner writes.
_WORD_TIER = re.compile(r"(.* - )?(words?|ort(-mau)?)")
_TEXT_TIER = re.compile(r"(.* - )?(utt(erance)?|sentence|text|transcript(ion)?|ortho\w*|phrase)s?")
_OTHER_TIER = re.compile(
    r"(.* - )?(phon\w*|segments?|syll\w*|mau|kan(-mau)?|tones?|notes?|comments?|transl\w*|gloss\w*)"
)


class Interval(NamedTuple):
    start: float
    end: float
    text: str
    tier: str


class Speech(NamedTuple):
    intervals: list[Interval]  # in order of time
    are_utterances: bool  # and not single words
    has_speakers: bool = False  # as the tiers' names

    @property
    def text(self) -> str:
        return " ".join(interval.text for interval in self.intervals)


def read_textgrid(path: Path) -> Speech:
    tiers = _tiers(path)
    words, texts = (
        [tier for name, tier in tiers if kind.fullmatch(name.lower())]
        for kind in (_WORD_TIER, _TEXT_TIER)
    )
    chosen = words or texts or [t for name, t in tiers if not _OTHER_TIER.fullmatch(name.lower())]
    intervals = sorted(interval for tier in chosen for interval in tier)
    starts = {interval.start for interval in intervals}
    # Speakers seldom start at the very same time, and tiers that describe one speaker often do.
    if not chosen or len(starts) < 0.9 * len(intervals):
        names = ", ".join(repr(name[:40]) for name, _ in tiers[:8]) or "none"
        raise InputError(
            f"{path}: cannot tell which tier has the words ({names}); name it 'words' or 'text'"
        )
    phrases = sum(" " in interval.text for interval in intervals)
    are_utterances = not words and 2 * phrases > len(intervals)
    return Speech(intervals, are_utterances, has_speakers=not texts)


def _tiers(path: Path) -> list[tuple[str, list[Interval]]]:
    """The interval tiers, without their pauses."""
    text = read_text(path, SCRIPT)
    values = (
        token[1].replace('""', '"') if token[1] is not None else float(token[2])
        for token in _TOKEN.finditer(text)
        if token[1] is not None or _NUMBER.fullmatch(token[2] or "")
    )
    damaged = InputError(f"{path}: is not a whole TextGrid; save it from Praat as a text file")

    def take(*kinds: type) -> list:
        taken = [next(values, None) for _ in kinds]
        if not all(map(isinstance, taken, kinds)):
            raise damaged
        return taken

    _, kind, _, _, n_tiers = take(str, str, float, float, float)
    if kind != "TextGrid":
        raise damaged
    tiers = []
    for _ in range(int(min(n_tiers, len(text)))):
        kind, name, _, _, size = take(str, str, float, float, float)
        shape = (float, float, str) if kind == "IntervalTier" else (float, str)
        rows = [take(*shape) for _ in range(int(min(size, len(text))))]
        if kind == "IntervalTier":
            name = name.strip()
            labels = (Interval(max(a, 0), b, " ".join(s.split()), name) for a, b, s in rows)
            tiers.append((name, [one for one in labels if one.text not in _PAUSES]))
    if next(values, None) is not None:
        raise damaged
    return tiers
