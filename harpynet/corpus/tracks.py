"""Where utterances lie, as NIST's files say it: by a recording's id, its channel and its clock."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from harpynet.corpus.entries import Entry
from harpynet.corpus.ids import escape_id, made_distinct, plain_id
from harpynet.corpus.utterance import Utterance


class Track(NamedTuple):
    recording: str
    channel: str


class TimedWord(NamedTuple):
    track: Track
    start: float
    duration: float
    line: int
    word: str

    @property
    def middle(self) -> float:
        return self.start + self.duration / 2


def tracks_of(utterances: Sequence[Utterance]) -> dict[str, Track]:
    """Each id's track. Two files never share one, though two data sets may name them alike."""
    sources = {
        one.id: (one.path, one.channel_name or str(one.channel or 1), one.recording or one.id)
        for one in utterances
    }
    unique = list(dict.fromkeys(sources.values()))
    names = made_distinct([f"{channel} {escape_id(name)}" for _, channel, name in unique])
    tracks = {one: Track(*name.split(" ")[::-1]) for one, name in zip(unique, names, strict=True)}
    return {key: tracks[source] for key, source in sources.items()}


def words_by_utterance(words: Iterable[TimedWord], utterances: Sequence[Utterance]) -> list[Entry]:
    """Gives each word to the segment that its middle lies in, or nearest to.

    A word of an unknown recording stays under that recording's id.
    """
    tracks, segments = tracks_of(utterances), defaultdict(list)
    for one in utterances:
        recording, channel = tracks[one.id]
        for place in (plain_id(recording), channel), (plain_id(recording), None):
            segments[place].append(one)
    spans = {
        place: np.array([(one.start, np.inf if one.end is None else one.end) for one in group]).T
        for place, group in segments.items()
    }
    heard = defaultdict(list)
    for word in sorted(words, key=lambda word: (word.start, word.line)):
        key, channel = word.track
        if (place := (plain_id(key), channel)) in spans or (place := (place[0], None)) in spans:
            middle, (starts, ends) = word.middle, spans[place]
            key = segments[place][np.maximum(starts - middle, middle - ends).argmin()].id
        heard[key].append(word)
    return [Entry(one[0].line, key, " ".join(w.word for w in one)) for key, one in heard.items()]
