"""Transcripts that have a file to themselves: plain text, labels, subtitles, TextGrids, and
what other engines write for one recording.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harpynet.audio.formats import AUDIO_SUFFIXES
from harpynet.corpus.columns import names_words, plain, roles_of
from harpynet.corpus.entries import check_span
from harpynet.corpus.manifests import read_table, utterances_of
from harpynet.corpus.tables import (
    find_header,
    has_role,
    is_json,
    is_result,
    json_records,
    rows_within,
    separated_rows,
    table_of,
)
from harpynet.corpus.utterance import Utterance, ids_for_paths, segment_id
from harpynet.errors import InputError
from harpynet.storage.files import CONTROLS, SCRIPT, read_text
from harpynet.text.documents import TSV_HEADER, document_words, is_document, without_names
from harpynet.text.subtitles import read_cues, rolled_over, subtitle_format, without_evident_asides

PLAIN_SUFFIXES = (".txt", ".lab")  # in order of preference
TIMED_SUFFIXES = (".textgrid", ".srt", ".vtt", ".ass", ".ssa")
TEXT_SUFFIXES = PLAIN_SUFFIXES + TIMED_SUFFIXES
ENGINE_SUFFIXES = (".json", ".jsonl", ".tsv", ".csv")

# The keys of engines' JSON, best first: those of the words, and those of the parts that hold them.
_WORDS_KEYS = (
    *("text", "transcript", "transcription", "DisplayText", "Display", "display"),
    *("content", "value", "word"),
)
_BEST_FIRST = ("alternatives", "NBest")
_PARTS_KEYS = (
    *_BEST_FIRST,
    *("transcripts", "combinedRecognizedPhrases", "combinedPhrases", "channels", "segments"),
    *("chunks", "transcription", "utterances", "monologues", "elements", "results", "result"),
    *("response", "words"),
)
_OF_A_SEGMENT = {"seek", "avg_logprob"}  # Whisper's, whose id only counts them
_OF_A_PART = {"start", "timestamp", "result", "alternatives"}
_DEEPEST = 12
_ESCAPED_FORMULA = re.compile(r"^'(?=[-=+@])")
_PRINTED_TIMES = re.compile(r"^\[[\d:.,]+s? --?> [\d:.,]+s?\]", re.MULTILINE)  # Whisper's
_PAUSE_LABELS = ("sil", "sp", "pau", "h#")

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


def texts_among(files: Sequence[Path], outputs: Sequence[Path] = ()) -> list[Utterance]:
    """An utterance with no audio for each transcript, under the id that its recording has.

    `outputs` are the `engine_outputs`, which stand in where there is no text file.
    """
    found = [*_by_name(outputs, ENGINE_SUFFIXES).values(), *_by_name(files, TEXT_SUFFIXES).values()]
    chosen = dict(sorted({file.parent / recording_name(file): file for file in found}.items()))
    ids = ids_for_paths([f"{name}.txt" for name in chosen])
    return [_transcript(key, file) for key, file in zip(ids, chosen.values(), strict=True)]


def _transcript(key: str, file: Path) -> Utterance:
    if file.suffix.lower() == ".json":
        record = next(json_records(file, read_text(file, SCRIPT)))[1]
        if isinstance(record, dict) and is_result(record):  # harpynet's own, which may have slots
            own = utterances_of(read_table([file]), "text", needs_audio=False)[0]
            return replace(own, id=key)
    return Utterance(key, str(file), words_in(file))


def recording_name(file: Path) -> str:
    """`talk` for talk.json, and for talk.wav.json, as whisper.cpp names it."""
    inner = Path(file.stem)
    return inner.stem if inner.suffix.lower() in AUDIO_SUFFIXES else file.stem


def engine_outputs(files: Sequence[Path]) -> list[Path]:
    """The JSON files and tables that each hold what an engine heard in one recording."""
    outputs = []
    for file in files:
        if file.suffix.lower() not in ENGINE_SUFFIXES or file.is_fifo():
            continue
        with contextlib.suppress(InputError):  # a large or faulty manifest
            if engine_words(file, read_text(file, SCRIPT), own=True) is not None:
                outputs.append(file)
    return outputs


def engine_words(path: Path, text: str, own: bool = False) -> str | None:
    """The words, if this is what an engine writes for one recording, and not a manifest.

    With `own`, one result in harpynet's JSON or TSV counts too.
    """
    if (by_id := tabled_words(path, text)) is not None:
        is_of_one = len(by_id) <= 1 and (own or not any(by_id))
        return "".join(by_id.values()) if is_of_one else None
    if not is_json(text):
        return None
    rest = (value for _, value in json_records(path, text))
    values = list(itertools.islice(rest, 2))  # enough to tell a long manifest by
    if not values or not isinstance(first := values[0], dict):
        return None
    if is_result(first):
        return str(first.get("text", "")) if own and not values[1:] else None
    if not _is_of_one_recording(first, is_alone=not values[1:]):
        return None
    said = _said([*values, *rest])
    return None if said is None else " ".join(CONTROLS.sub("", said).split())


def _is_of_one_recording(record: dict[str, Any], is_alone: bool) -> bool:
    if record.keys() & _OF_A_SEGMENT:
        return True
    if any(names_words(plain(key)) and key not in _WORDS_KEYS + _PARTS_KEYS for key in record):
        return False  # references or predictions, which a table has
    if not is_alone:
        return not has_role(record, "audio", "id", "name") and bool(record.keys() & _OF_A_PART)
    if has_role(record, "audio", "id"):
        return any(isinstance(record.get(key), list) for key in _PARTS_KEYS)
    rows = rows_within(record)
    return not rows or any(rows is record.get(key) for key in ("segments", "chunks"))


def _said(node: Any, depth: int = 0) -> str | None:
    """Engines nest their words differently, but under few names."""
    if isinstance(node, list) and depth < _DEEPEST:
        parts = [said for item in node if (said := _said(item, depth + 1)) is not None]
        return " ".join(parts) if parts or not node else None
    if not isinstance(node, dict):
        return None
    for key in _WORDS_KEYS:
        if isinstance(node.get(key), str):
            return node[key]
    for key in _PARTS_KEYS:
        inner = node.get(key)
        if key in _BEST_FIRST and isinstance(inner, list):
            inner = inner[:1]
        if depth < _DEEPEST and (said := _said(inner, depth + 1)) is not None:
            return said
    return None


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
    if (words := engine_words(file, text, own=True)) is not None:
        return words, None
    if (labels := _timed_labels(text)) is not None:
        spoken = [label for label in labels if label.strip().lower() not in _PAUSE_LABELS]
        return " ".join(word for label in spoken for word in label.split()), None
    text = without_printed_times(text)
    return document_words(text) if is_document(text) else " ".join(text.split()), text


def tabled_words(path: Path, text: str) -> dict[str, str] | None:
    """By id, if it is a table of recordings' segments, also as a spreadsheet saves it again.

    `-f tsv` repeats each recording's id. Whisper's tables have none, and so give the id "".
    """
    if is_json(text) or subtitle_format(text) or not (header := find_header(text, 2, ["text"])):
        return None
    line, separator = header
    columns = tuple(map(plain, text.split("\n", line + 1)[line].split(separator)))
    roles = roles_of(columns).keys()
    if not {"start", "end"} <= {*columns} or [*filter(names_words, columns)] != ["text"]:
        return None
    if "audio" in roles or ("name" in roles and "id" not in roles):
        return None
    if "id" not in roles:
        text = re.sub(r'\\"(?!$)', '""', text, flags=re.MULTILINE)  # as whisper.cpp escapes them
    said: dict[str, list[str]] = {}
    for row in table_of(path, separated_rows(path, text, *header)).rows:
        key, words = (_ESCAPED_FORMULA.sub("", c or "") for c in (row.get("id"), row.cells["text"]))
        said.setdefault(key, []).append(words)
    has_segments = any(parts[1:] for parts in said.values())
    if "id" in roles and not (has_segments or text.startswith(TSV_HEADER)):
        return None  # an ordinary table, whose other columns are of use
    return {key: " ".join(" ".join(parts).split()) for key, parts in said.items()}


def without_printed_times(text: str) -> str:
    """As Whisper prints each segment: `[00:00.000 --> 00:02.000] go left`."""
    return _PRINTED_TIMES.sub("", text) if _PRINTED_TIMES.match(text.lstrip()) else text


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
    spoken = without_names([without_evident_asides(lines).strip() for lines in shown])
    return " ".join(word for lines in spoken for word in lines.split())


# ── Reads what is said from Praat's TextGrids ─────────────────────────────────────────────────────
# Praat's long and short forms are one format: a run of numbers, quoted texts and <flags>, with
# anything else as comment. praatio reads both by their usual layout instead, and silently loses
# intervals from a short one that is cut off or lacks its last line ending.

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
