"""Kaldi data folders: wav.scp, and optionally text, utt2spk, segments and slots.json."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from harpynet.corpus.entries import (
    Entry,
    as_slots,
    check_span,
    locate_audio,
    parse_seconds,
    read_kaldi_table,
)
from harpynet.corpus.utterance import Utterance, some_of
from harpynet.errors import InputError
from harpynet.storage.files import read_text
from harpynet.text.typed import parse_json

logger = logging.getLogger(__name__)


def read_kaldi_folder(scp: Path) -> list[Utterance]:
    """The utterances of the folder that holds `scp`, in the order of segments or else of `scp`."""
    folder = scp.parent
    audio = {key: _recording(scp, entry) for key, entry in read_kaldi_table(scp).items()}
    if (path := folder / "reco2file_and_channel").is_file():
        for key, entry in read_kaldi_table(path).items():
            if len(fields := entry.value.split()) != 2:
                raise InputError(f"{path}:{entry.line}: write an id, a file's id and a channel")
            if key in audio:
                audio[key] = replace(audio[key], recording=fields[0], channel_name=fields[1])
    if (segments := folder / "segments").exists():
        audio = {
            key: _segment(f"{segments}:{entry.line}", entry, audio)
            for key, entry in read_kaldi_table(segments).items()
        }
    texts, speakers, slots = {}, {}, {}
    if (path := folder / "text").is_file():
        texts = {key: entry.value for key, entry in read_kaldi_table(path).items()}
        warn_of_strays(path, texts, audio)
    if (path := folder / "utt2spk").is_file():
        speakers = read_speakers(path)
    if (path := folder / "slots.json").is_file():
        slots = _read_slots(path)
        warn_of_strays(path, slots, audio)
    return [
        replace(utterance, text=texts.get(key), speaker=speakers.get(key), slots=slots.get(key))
        for key, utterance in audio.items()
    ]


def read_speakers(path: Path) -> dict[str, str]:
    """Each utterance's speaker, from a file like utt2spk."""
    return {key: entry.value for key, entry in read_kaldi_table(path).items() if entry.value}


def warn_of_strays(path: Path, labelled: Collection[str], audio: Collection[str]) -> None:
    if strays := [key for key in labelled if key not in audio]:
        logger.warning("%s: no audio is listed for %s, so left out", path, some_of(strays))
    if strays := [key for key in audio if key not in labelled]:
        logger.warning("%s: has no entry for %s", path, some_of(strays))


def _recording(scp: Path, entry: Entry) -> Utterance:
    written = entry.value
    if len(written) > 1 and written[0] == written[-1] and written[0] in "\"'":
        written = written[1:-1]
    if not written:
        problem = f"{entry.id[:80]!r} has no path; write an id, a space and the audio file"
    elif written.endswith("|") or written.startswith("|"):
        problem = (
            "this is a shell command, and harpynet never runs one; give the audio file's own "
            "path (any format and rate will do), or run the command yourself and save its output"
        )
    elif re.search(r"\.ark:\d+$", written):
        problem = "audio inside an archive is not read; extract it with Kaldi's wav-copy"
    else:
        return Utterance(entry.id, locate_audio(written, scp.parent))
    return Utterance(entry.id, str(scp), problem=f"{scp}:{entry.line}: {problem}")


def _segment(place: str, entry: Entry, recordings: Mapping[str, Utterance]) -> Utterance:
    fields = entry.value.split()
    try:
        if len(fields) < 3 or not re.fullmatch(r"\d{0,3}", " ".join(fields[3:])):
            raise InputError(f"{place}: write an id, a recording's id, a start and an end")
        if fields[0] not in recordings:
            raise InputError(f"{place}: wav.scp has no recording {fields[0][:80]!r}; add it")
        start = parse_seconds(place, fields[1])
        end = None if re.fullmatch(r"-1(\.0*)?", fields[2]) else parse_seconds(place, fields[2])
        check_span(place, start, end)
    except InputError as error:
        return Utterance(entry.id, place.rpartition(":")[0], problem=str(error))
    channel = int(fields[3]) + 1 if fields[3:] else None  # Kaldi counts channels from 0
    whole = recordings[fields[0]]
    recording = whole.recording or whole.id
    return replace(whole, id=entry.id, start=start, end=end, channel=channel, recording=recording)


def _read_slots(path: Path) -> dict[str, dict[str, str]]:
    table = parse_json(path, read_text(path))
    if not isinstance(table, dict):
        raise InputError(f"{path}: must be one JSON object that gives each id its slots")
    return {key: as_slots(f"{path}: {key[:80]!r}", slots) for key, slots in table.items()}
