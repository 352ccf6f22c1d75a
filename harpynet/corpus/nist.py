"""NIST's ways to place words in a recording: by track, and in STM files. Those have a line for each
segment, with its channel, speaker, times and words.

talk A anna 12.50 14.75 <o,f0,female> i { um / @ } agree
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harpynet.audio.formats import AUDIO_SUFFIXES
from harpynet.corpus.entries import (
    SPHINX_MARKS,
    Entry,
    as_file_name,
    check_span,
    numbered_lines,
    parse_seconds,
)
from harpynet.corpus.folders import files_under
from harpynet.corpus.markup import first_reading, parse_markup
from harpynet.corpus.utterance import Utterance, escape_id, made_distinct, plain_id, segment_id
from harpynet.errors import InputError
from harpynet.storage.files import read_text

# ── Tracks: a recording's id, its channel and its clock ───────────────────────────────────────────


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


# ── STM ───────────────────────────────────────────────────────────────────────────────────────────

_LABEL = re.compile(r"\A<[^<>]*>")
_IGNORED = re.compile(r"ignore_?time_?segment_?in_?scoring", re.IGNORECASE)
_AUDIO_FOLDERS = ("sph", "wav", "wavs", "flac", "audio")


def parse_stm(path: Path, text: str) -> list[Utterance]:
    """Its segments, the ignored ones too, with no audio. A fault in any line is an InputError."""
    segments = [_segment(path, f"{path}:{number}", line) for number, line in numbered_lines(text)]
    ids = made_distinct([one.id for one in segments])
    return [replace(one, id=key) for one, key in zip(segments, ids, strict=True)]


def _segment(path: Path, place: str, line: str) -> Utterance:
    if len(fields := line.split(None, 5)) < 5:
        raise InputError(f"{place}: write a recording, a channel, a speaker, a start and an end")
    recording, channel, speaker = fields[:3]
    start, end = (parse_seconds(place, time, decimal_comma=True) for time in fields[3:5])
    if end != start:
        check_span(place, start, end)
    words = SPHINX_MARKS.sub("", _LABEL.sub("", "".join(fields[5:]))).strip()
    before, _, last = words.rpartition("(")
    if last.startswith((f"{recording}-", f"{recording}_")):  # TED-LIUM ends a line with an id
        words = before
    is_ignored = bool(_IGNORED.search(words))
    marked = () if is_ignored else parse_markup(place, words)
    number = _channel_number(channel)
    return Utterance(
        segment_id(f"{recording}-{channel}", start, end),
        str(path),
        text=None if is_ignored else first_reading(marked),
        marked=marked,
        speaker=speaker,
        start=start,
        end=end,
        channel=int(number) if re.fullmatch(r"[1-9]\d?", number) else None,
        recording=recording,
        channel_name=channel,
    )


def _channel_number(name: str) -> str:
    return {"a": "1", "b": "2"}.get(name.lower(), name.lower())


def read_stm_files(paths: Sequence[Path]) -> list[Utterance]:
    """Their segments, each with the audio file that has its recording's name."""
    segments: list[Utterance] = []
    owners: dict[str, Path] = {}
    audio = {folder: _audio_near(folder) for folder in dict.fromkeys(p.parent for p in paths)}
    for path in paths:
        for one in parse_stm(path, read_text(path)):
            name = str(one.recording)
            if (owner := owners.setdefault(name, path)) != path:
                raise InputError(f"{path} and {owner} both transcribe {name[:80]!r}; name one")
            segments.append(_with_audio(one, path, audio[path.parent]))
    return segments


def _audio_near(folder: Path) -> dict[str, list[Path]]:
    """By name, with and without the extension: in the folder, or in a sibling such as ../sph."""
    above = folder.parent if folder.name not in ("", "..") else folder / ".."
    found: dict[str, list[Path]] = {}
    for place in (folder, *(above / name for name in _AUDIO_FOLDERS if name != folder.name)):
        here = defaultdict(list)
        for file in files_under(place)[0] if place.is_dir() else ():
            if file.suffix.lower() in AUDIO_SUFFIXES:
                here[plain_id(file.stem).lower()].append(file)
                here[plain_id(file.name).lower()].append(file)
        found = here | found
    return found


def _with_audio(segment: Utterance, stm: Path, audio: dict[str, list[Path]]) -> Utterance:
    name = str(segment.recording)
    files = audio.get(plain_id(Path(name).name).lower(), [])
    nearest = [file for file in files if len(file.parts) == min(len(f.parts) for f in files)]
    if len({file.parent for file in nearest}) == 1:
        return replace(segment, path=as_file_name(nearest[0]))
    problem = f"{stm}: no audio file is named {name[:80]!r}; put it in this folder or in ../sph"
    if nearest:
        problem = f"{stm}: {name[:80]!r} could be {nearest[0]} or {nearest[-1]}; keep one"
    return replace(segment, path=str(stm.parent / name), problem=problem)


def words_by_segment(words: Iterable[TimedWord], segments: Sequence[Utterance]) -> list[Entry]:
    """Shares out a CTM's words as sclite does: a segment takes those whose middle comes before
    its end, and the last takes the rest. Ignored segments take their share too.

    The words of an unknown recording or channel stay under its own name.
    """
    said: dict[Track, list[Utterance]] = defaultdict(list)
    for one in sorted(segments, key=lambda one: one.start):
        said[_plain(Track(str(one.recording), str(one.channel_name)))].append(one)
    heard: dict[Track, list[TimedWord]] = defaultdict(list)
    for word in sorted(words, key=lambda word: (word.start, word.line)):
        heard[_plain(word.track)].append(word)
    said_on, heard_on = _by_recording(said), _by_recording(heard)
    entries = []
    for track, own in heard.items():
        if len(said_on[track.recording]) == len(heard_on[track.recording]) == 1:
            track = said_on[track.recording][0]  # a lone channel, whatever each file calls it
        if track not in said:
            entries.append(Entry(own[0].line, " ".join(own[0].track), ""))
            continue
        taken = 0
        for segment in said[track]:
            first, is_last = taken, segment is said[track][-1]
            end = float(np.float32(segment.end))  # sclite's precision, which settles ties
            while taken < len(own) and (is_last or own[taken].middle < end):
                taken += 1
            if segment.text is not None:
                entries.append(Entry(0, segment.id, " ".join(w.word for w in own[first:taken])))
    return entries


def _plain(track: Track) -> Track:
    return Track(plain_id(track.recording).lower(), _channel_number(track.channel))


def _by_recording(tracks: Iterable[Track]) -> dict[str, list[Track]]:
    groups = defaultdict(list)
    for track in tracks:
        groups[track.recording].append(track)
    return groups
