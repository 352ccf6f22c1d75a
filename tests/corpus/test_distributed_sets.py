"""LJSpeech, VCTK, TextGrids and STM as data sets."""

import random
from pathlib import Path

import pytest
from praatio import textgrid
from text_files import write_files

from harpynet.corpus.sets import gather_inputs, read_set
from harpynet.corpus.text_files import read_textgrid
from harpynet.errors import InputError
from harpynet.output.formats import textgrid_document
from harpynet.results.result import Phone, Result, Word


def rows(path, *names):
    return [tuple(getattr(one, name) for name in names) for one in read_set(path)]


def heard_in(path):
    return [Path(one.path).name for one in read_set(path) if Path(one.path).is_file()]


@pytest.mark.parametrize("name", [".", "metadata.csv"])
def test_ljspeech(tmp_path, name):
    metadata = (
        '\ufeffLJ1-1|"In 1450, file, text|"In fourteen fifty, file, text\r\n\r\nLJ1-2|Go.|\r\n'
    )
    files = {"metadata.csv": metadata, "README": "", "wavs/LJ1-1.wav": "", "wavs/LJ1-2.wav": ""}
    write_files(tmp_path, files)
    assert rows(tmp_path / name, "id", "text", "speaker") == [
        ("LJ1-1", '"In fourteen fifty, file, text', None),
        ("LJ1-2", "Go.", None),
    ]
    assert heard_in(tmp_path / name) == ["LJ1-1.wav", "LJ1-2.wav"]


@pytest.mark.parametrize(
    ("metadata", "speakers"),
    [
        ("a|go left\nb|stop\n", [None, None]),
        ("My voice\nwavs/a.wav|go left\nb.wav|stop\n", [None, None]),
        ('"a"|"go left"\n"b"|"stop"\n', [None, None]),
        ("a|anna|go left\nb|anna|stop\n", ["anna", "anna"]),
        ("wavs/a.wav|go left|0\nwavs/b.wav|stop|12\n", ["0", "12"]),
        ("id|path|text\na|wavs/a.wav|go left\nb|wavs/b.wav|stop\n", [None, None]),
    ],
)
def test_lists_modelled_on_ljspeech(tmp_path, metadata, speakers):
    write_files(tmp_path, {"metadata.csv": metadata, "wavs/a.wav": "", "wavs/b.wav": ""})
    expected = list(zip("ab", ["go left", "stop"], speakers, strict=True))
    assert rows(tmp_path, "id", "text", "speaker") == expected
    assert heard_in(tmp_path) == ["a.wav", "b.wav"]


def test_a_spreadsheets_quotes_are_not_part_of_an_ljspeech_text(tmp_path):
    write_files(tmp_path, {"metadata.csv": 'a|"the ""only"" one"\nb|"Go," he said, "on"\n'})
    assert rows(tmp_path, "text") == [('the "only" one',), ('"Go," he said, "on"',)]


def test_a_transcript_that_looks_like_a_heading_is_a_transcript(tmp_path):
    write_files(tmp_path, {"metadata.csv": "a|open\nb|File\nc|save\n"})
    assert rows(tmp_path, "id", "text") == [("a", "open"), ("b", "File"), ("c", "save")]


@pytest.mark.parametrize(
    ("metadata", "message"),
    [("a|x\nb|y\nz\n", "csv:3: write an id"), ("a|x\na|y\n", "csv:2: the id 'a' is repeated")],
)
def test_a_faulty_ljspeech_list_is_refused(tmp_path, metadata, message):
    with pytest.raises(InputError, match=message):
        read_set(write_files(tmp_path, {"metadata.csv": metadata}))


@pytest.mark.parametrize("name", [".", "{}", "{}/p225"])
@pytest.mark.parametrize(
    ("audio", "takes"),
    [("wav48", [".wav"]), ("wav48_silence_trimmed", ["_mic1.flac", "_mic2.flac"])],
)
def test_vctk(tmp_path, name, audio, takes):
    files = {"txt/p225/p225_001.txt": "Please call Stella.\n", "speaker-info.txt": "ID AGE\n"}
    files |= {f"{audio}/{who}/{who}_001{take}": "" for who in ("p225", "p315") for take in takes}
    found = rows(write_files(tmp_path, files) / name.format(audio), "id", "text", "speaker")
    assert [row for row in found if row[1]] == [
        (Path(f"p225_001{take}").stem, "Please call Stella.", "p225") for take in takes
    ]


def save_grid(path, tiers, form="long_textgrid"):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.PointTier("events", [(0.5, "click")], 0, 9))
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, 9))
    grid.save(str(path), form, includeBlankSpaces=True)
    path.with_suffix(".wav").touch()


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_textgrids_words(tmp_path, form, encoding):
    words = [(0, 1, "sil"), (1, 2, 'say "café"'), (2, 3, "sp"), (3, 4, "1 !"), (4, 9, "now")]
    save_grid(path := tmp_path / "a.TextGrid", {"phones": [(1, 2, "S")], "Words": words}, form)
    path.write_bytes(path.read_text("utf-8").strip().replace("\n", "\r\n").encode(encoding))
    assert rows(tmp_path, "id", "text", "end") == [("a", 'say "café" 1 ! now', None)]


def test_the_textgrids_that_harpynet_writes_are_read_back(tmp_path):
    words = Word("go", 0.1, 0.4, phones=(Phone("G", 0.1, 0.4),)), Word("on", 0.5, 0.9)
    write_files(tmp_path, {"a.TextGrid": textgrid_document(Result(words=words)), "a.flac": ""})
    assert rows(tmp_path, "text") == rows(tmp_path / "a.flac", "text") == [("go on",)]


def test_a_tier_for_each_speaker_cuts_the_recording(tmp_path):
    tiers = {"anna": [(0.5, 2, "go left"), (6, 8, "yes")], "ben": [(1.5, 4, "which way")]}
    save_grid(tmp_path / "a.TextGrid", tiers | {"notes": [(0, 9, "a door slams")]})
    assert rows(tmp_path, "id", "speaker", "start", "end", "text") == [
        ("a-0000050-0000200", "anna", 0.5, 2, "go left"),
        ("a-0000150-0000400", "ben", 1.5, 4, "which way"),
        ("a-0000600-0000800", "anna", 6, 8, "yes"),
    ]


def test_tiers_that_describe_the_same_speech_are_not_taken_for_speakers(tmp_path):
    save_grid(tmp_path / "a.TextGrid", {"en": [(1, 2, "go on")], "fr": [(1, 2, "allez y")]})
    assert "cannot tell which tier has the words ('en', 'fr')" in read_set(tmp_path)[0].problem


@pytest.mark.slow
def test_a_textgrid_that_is_cut_short_or_damaged_loses_nothing_silently(tmp_path):
    save_grid(path := tmp_path / "a.TextGrid", {"words": [(1, 2, "a"), (2, 9, "b")]})
    text, rng = path.read_text().strip(), random.Random(0)
    for end in range(0, len(text), 5):
        path.write_text(text[:end])
        with pytest.raises(InputError, match="not a whole TextGrid"):
            read_textgrid(path)
    for _ in range(100):
        at = rng.randrange(len(text))
        path.write_text(text[:at] + rng.choice(['"', "-1", "9" * 400, "!"]) + text[at + 1 :])
        assert all(one.problem or one.text for one in read_set(tmp_path))


def test_a_manifest_comes_before_textgrids_and_subtitles(tmp_path):
    save_grid(tmp_path / "a.TextGrid", {"words": [(1, 2, "heard")]})
    write_files(tmp_path, {"set.csv": "path,text\na.wav,said\n"})
    assert rows(tmp_path, "text") == [("said",)]


TED = """\
;; LABEL "F" "Female" "Female talkers"
Talk 1 inter_segment_gap 0 17.8 <o,,unknown> ignore_time_segment_in_scoring
Talk 1 Anna 17.8 20.25 <o,f0,female> <sil> the(2) { colour / color } (uh) red (Talk-17.80-F0_F-S1)
"""


@pytest.mark.parametrize("name", [".", "stm", "stm/Talk.stm"])
def test_stm_with_its_audio_in_a_folder_beside_it(tmp_path, name):
    write_files(tmp_path, {"stm/Talk.stm": TED, "sph/Talk.sph": ""})
    assert rows(tmp_path / name, "id", "speaker", "start", "end", "channel", "text") == [
        ("Talk-1-0001780-0002025", "Anna", 17.8, 20.25, 1, "the colour uh red")
    ]
    assert heard_in(tmp_path / name) == ["Talk.sph"]


def test_stm_channels_and_missing_audio(tmp_path):
    stm = "call A s 0.5 1 yes\ncall B t 0.5 1 no\ngone A s 0 1 maybe\n"
    write_files(tmp_path, {"ref.stm": stm, "audio/call.wav": ""})
    first, second, third = gather_inputs([tmp_path / "ref.stm"])
    assert (first.channel, second.channel, second.problem) == (1, 2, None)
    assert "no audio file is named 'gone'" in third.problem
    with pytest.raises(InputError, match="both transcribe 'call'"):
        read_set(write_files(tmp_path, {"other.stm": stm}))


def test_the_pauses_of_a_label_file_are_no_words(tmp_path):
    labels = "0 1000000 sil\n1000000 4000000 go\n4000000 4500000 sp\n4500000 9000000 left\n"
    write_files(tmp_path, {"a.wav": "", "a.lab": labels})
    assert read_set(tmp_path)[0].text == "go left"
