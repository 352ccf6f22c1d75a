"""Transcripts that have a file to themselves: plain text, labels, subtitles and TextGrids."""

import contextlib
import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harpynet.corpus.entries import check_span
from harpynet.corpus.ids import ids_for_paths, segment_id
from harpynet.corpus.textgrids import SCRIPT, read_textgrid
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.files import read_text
from harpynet.text.asides import rolled_over, without_evident_asides
from harpynet.text.subtitles import read_cues, subtitle_format

PLAIN_SUFFIXES = (".txt", ".lab")  # in order of preference
TIMED_SUFFIXES = (".textgrid", ".srt", ".vtt")
TEXT_SUFFIXES = PLAIN_SUFFIXES + TIMED_SUFFIXES

# TIMIT starts a transcript with two sample numbers, and HTK and Audacity each label with two times.
_TIMED_LABEL = re.compile(r"\s*+\d++(?:[.,]\d*+)?(\s++)(\d++(?:[.,]\d*+)?)(?:\s++(.*))?")
_FREQUENCIES = "\\\t"  # begins the line under a label that Audacity made on a spectrogram
_TEXT_FOLDERS = ("txt", "textgrid", "textgrids", "transcripts")
_MICROPHONE = re.compile(r"_mic\d$")  # VCTK 0.92 has two recordings of each text
_MOST_LEVELS = 3  # between a recording and the folder that lies beside its texts' folder


def with_texts_beside(
    utterances: Sequence[Utterance], files: Sequence[Path], suffixes: Sequence[str] = TEXT_SUFFIXES
) -> list[Utterance]:
    """Give each recording the words of the file that has its name."""
    beside = _by_name(files, suffixes)
    labelled = []
    for utterance in utterances:
        audio = Path(utterance.path)
        file = beside.get(audio) or beside.get(audio.parent / audio.stem)
        labelled += _labelled(utterance, file)
    return labelled


def with_parallel_texts(utterances: Sequence[Utterance]) -> list[Utterance]:
    """As in VCTK, where wav48/p225/p225_001.wav has txt/p225/p225_001.txt, and p225 speaks."""
    listing = functools.cache(_listing)

    @functools.cache
    def texts_for(folder: Path) -> tuple[dict[str, Path], str | None]:
        folder = folder.absolute()
        for top in [folder, *folder.parents][:_MOST_LEVELS]:
            below = folder.relative_to(top)
            for sibling in listing(top.parent):
                if sibling.name.lower() in _TEXT_FOLDERS and (
                    texts := _by_name(listing(sibling / below), TEXT_SUFFIXES)
                ):
                    return {name.name: file for name, file in texts.items()}, below.name or None
        return {}, None

    labelled = []
    for utterance in utterances:
        audio = Path(utterance.path)
        texts, speaker = texts_for(audio.parent)
        file = texts.get(audio.stem) or texts.get(_MICROPHONE.sub("", audio.stem))
        labelled += _labelled(replace(utterance, speaker=speaker) if file else utterance, file)
    return labelled


def texts_among(files: Sequence[Path]) -> list[Utterance]:
    """An utterance with no audio for each transcript, under the id that its recording has."""
    chosen = sorted(_by_name(files, TEXT_SUFFIXES).values())
    ids = ids_for_paths([str(file) for file in chosen])
    return [Utterance(key, str(f), words_in(f)) for key, f in zip(ids, chosen, strict=True)]


def _listing(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _by_name(files: Sequence[Path], suffixes: Sequence[str]) -> dict[Path, Path]:
    """By their paths without the suffix."""
    return {
        file.parent / file.stem: file
        for suffix in reversed(suffixes)
        for file in files
        if file.suffix.lower() == suffix and not file.is_fifo()
    }


def _labelled(utterance: Utterance, file: Path | None) -> list[Utterance]:
    """A TextGrid that marks several utterances cuts the recording into those."""
    if not file or utterance.text is not None:
        return [utterance]
    try:
        if file.suffix.lower() != ".textgrid":
            text, document = _read(file)
            return [replace(utterance, text=text, document=document)]
        speech = read_textgrid(file)
        if not speech.are_utterances:
            return [replace(utterance, text=speech.text)]
        for start, end, *_ in speech.intervals:
            check_span(str(file), start, end)
    except InputError as error:
        return [replace(utterance, problem=str(error))]
    name = utterance.id
    return [
        replace(
            utterance,
            id=segment_id(name, start, end) if speech.intervals[1:] else name,
            text=text,
            speaker=tier if speech.has_speakers else utterance.speaker,
            start=start,
            end=end,
            recording=name,
        )
        for start, end, text, tier in speech.intervals
    ]


def words_in(file: Path) -> str:
    return read_textgrid(file).text if file.suffix.lower() == ".textgrid" else _read(file)[0]


def _read(file: Path) -> tuple[str, str | None]:
    """Its words; and the file as it is, unless they stand among the times of a label file."""
    text = read_text(file, SCRIPT)
    if file.suffix.lower() in TIMED_SUFFIXES or subtitle_format(text):
        return subtitle_words(file, text), text
    if (labels := _timed_labels(text)) is not None:
        return " ".join(word for label in labels for word in label.split()), None
    return " ".join(text.split()), text


def _timed_labels(text: str) -> list[str] | None:
    """None unless every line begins with two times."""
    lines = [line for line in text.split("\n") if line.strip() and line[:2] != _FREQUENCIES]
    timed = [match for line in lines if (match := _TIMED_LABEL.fullmatch(line))]
    if len(timed) < len(lines):
        return None
    labels = [match[3] or "" for match in timed]
    if all(match[1] == "\t" for match in timed) and all(re.search("[.,]", m[2]) for m in timed):
        return labels
    # "1 2 buckle my shoe" and "3.14 2.72 1.41" are speech. Times have decimals, or count samples.
    last_end = timed[-1][2]
    are_times = "," not in last_end and ("." in last_end or len(last_end) > 4)
    return (
        labels
        if are_times and any(label and not label[0].isdecimal() for label in labels)
        else None
    )


def subtitle_words(path: Path, text: str) -> str:
    cues = sorted(read_cues(text, path), key=lambda cue: cue.start)
    if not cues and text.strip() and not subtitle_format(text):
        raise InputError(f"{path}: has no cues; save it as SRT or WebVTT")
    cues = [cue for cue in cues if cue.text]
    shown, repeats = [cue.text for cue in cues], rolled_over(cues)
    if 2 * sum(repeats) >= len(shown) and len(set(shown)) > 1:
        pairs = zip(shown, repeats, strict=True)
        shown = [lines.partition("\n")[2] if repeat else lines for lines, repeat in pairs]
    return " ".join(word for lines in shown for word in without_evident_asides(lines).split())
