import json
import logging

import numpy as np
import pytest
import soundfile
from text_files import write_files

from harpynet.corpus.sets import read_set
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError


@pytest.fixture
def read(tmp_path):
    return lambda text, name="m.csv": read_set(write_files(tmp_path, {name: text}) / name)


@pytest.mark.parametrize(
    "text",
    [
        'path,text,start\na.wav,"yes, ""please""",1.5\nb.wav,=no,\n',
        '\ufeffPath;TEXT;Start\r\n;;\r\na.wav;"yes, ""please""";1,5\r\n\r\nb.wav;=no;\r\n;;\r\n',
        "sep=;\nAudio\n\n;File Name ;Transcript;Start (s);\n"
        ';a.wav;yes, "please";0:01.5;\n;b.wav;=no',
        'Start time\ttext\taudio\n1.5\t"yes, ""please"""\ta.wav\n\t=no\tb.wav\n',
        '"path", "text", "start"\r"a.wav", "yes, ""please""", 1.5\rpath,text,start\rb.wav, =no\r',
        ',path,text,start\n0,a.wav,"yes, ""please""",1.5\n1,b.wav,=no,\n',
        'wav|text|offset\na.wav|yes, "please"|1.5\nb.wav|=no|\n',
        '{"audio_filepath": "a.wav", "text": "yes, \\"please\\"", "offset": 1.5}\r\n\r\n'
        '{"Path": "b.wav", "Text": "=no", "duration": 2.0}',
        '[\n{"audio": {"path": "a.wav"}, "text": "yes, \\"please\\"", "start": "1.5"},\n'
        '{"path": "b.wav", "text": "=no", "start": null}\n]',
    ],
)
def test_however_it_was_saved(read, tmp_path, text):
    assert read(text) == [
        Utterance("a", str(tmp_path / "a.wav"), 'yes, "please"', start=1.5, recording="a"),
        Utterance("b", str(tmp_path / "b.wav"), "=no"),
    ]


def test_common_voice_quotes_need_not_pair_up(read, tmp_path):
    write_files(tmp_path, {"clips/a.mp3": ""})
    rows = 'client_id\tpath\tsentence\tup_votes\nc1\ta.mp3\t"Go on\t2\nc2\tb.mp3\tshe said"\t2\n'
    first, second = read(rows, "test.tsv")
    assert first == Utterance("a", str(tmp_path / "clips/a.mp3"), '"Go on', "c1")
    assert second.text == 'she said"'
    assert read_set(tmp_path) == [first, second]


def test_nemo_segments_of_one_recording(read):
    row = '{"audio_filepath": "r.wav", "offset": %s, "duration": 2, "text": "x"}\n'
    utterances = read(row % 0 + row % 2.5, "m.json")
    assert [(u.id, u.start, u.end) for u in utterances] == [("r", 0, 2), ("r-2", 2.5, 4.5)]


def test_a_cell_may_be_long_and_span_lines(read):
    (utterance,) = read(f'id,path,text\n007,a.wav,"{"word " * 40_000}\nend"\n')
    assert (utterance.id, len(utterance.text.split())) == ("007", 40_001)


@pytest.mark.parametrize("time", ["1200.5", "1,200.5", "1.200,5", "1\xa0200,5", "0:20:00,500"])
def test_times_as_spreadsheets_show_them(read, time):
    assert read(f"path;start\na.wav;{time}\n")[0].start == 1200.5


def test_a_row_of_units_or_a_missing_number_is_not_fatal(read):
    units, good = read("path,start\n,seconds\na.wav,1\n")
    assert ("m.csv:2: " in units.problem, good.start) == (True, 1)
    assert "not a time" in read('{"path": "a.wav", "offset": NaN}')[0].problem


def test_a_bad_row_spoils_only_itself(read):
    rows = ["a,a.wav,soon,,", "b,b.wav,2,1,", "c,c.wav,,,0", "d,,,,", 'e,e.wav,"1,250",,']
    *bad, good = read("\n".join(["id,path,start,end,channel", *rows, "f,f.wav,1,2,2"]))
    assert [f"m.csv:{n}: " in one.problem for n, one in enumerate(bad, 2)] == [True] * 5
    assert (good.problem, good.channel) == (None, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.wav,hello\n", "no header"),
        ("id,text\na,hello\n", "no column names the audio"),
        ("path,text\na.wav,yes, please\n", "m.csv:2: the row has more cells"),
        ('path,text\na.wav,"yes\nb.wav,no\n', "m.csv:2: the double quotes"),
        ('path,text\na.wav,"yes\nb.wav,no"\n', "m.csv:2: the double quotes"),
        ("path,text,Text\na.wav,x,y\n", "two columns"),
        ("id,path\nu,a.wav\nu,b.wav\n", "m.csv:3: the id 'u' is repeated"),
        ('{"path": "a.wav"}\n{"path": \n', "m.csv:2: not valid JSON"),
        ('{"path": "a.wav", "text": ["x"]}', "one string"),
        ('{"path": ' + "[" * 100_000, "not valid JSON"),
    ],
    ids=range(10),
)
def test_what_could_be_misread_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_the_choice_among_columns_of_words_is_told(read, caplog):
    caplog.set_level(logging.INFO)
    assert read("path,text,transcript\na.wav,x,y\n")[0].text == "x"
    assert "from 'text', not from 'transcript'" in caplog.text


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("text,pred_text", "go left now"),
        ("prediction,sentence", "go right now"),
        ("text,Ground Truth", "go right now"),
        ("text,label", "go left now"),
        ("asr_output,human_transcript", "go right now"),
    ],
)
def test_a_set_takes_the_references_and_not_an_engines_words(read, header, expected):
    assert read(f"path,{header}\na.wav,go left now,go right now\n")[0].text == expected


def test_a_row_with_no_words_is_reported_and_colour_codes_are_no_words(read, caplog):
    rows = '{"path": "a.wav", "text": "\\u001b[31mgo\\u001b[0m"}\n{"path": "b.wav"}\n'
    assert [one.text for one in read(rows, "m.jsonl")] == ["go", None]
    assert "found no transcript for 'b'" in caplog.text


def test_joined_manifests_may_head_their_words_differently(read):
    rows = '{"path": "a.wav", "text": "x"}\n{"path": "b.wav", "sentence": "y"}\n'
    assert [one.text for one in read(rows, "m.jsonl")] == ["x", "y"]


@pytest.fixture
def talk(tmp_path):
    """Four seconds at 8 kHz."""
    soundfile.write(tmp_path / "talk.wav", np.zeros(32000), 8000)


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("begin_time,end_time", "0,1.5", "2,3.5"),
        ("Segment Start,Segment End", "0,1.5", "2,3.5"),
        ("start_ts,end_ts", "0,1.5", "2,3.5"),
        ("startSec,dur", "0,1.5", "2,1.5"),
        ("onset,offset", "0,1.5", "2,3.5"),
        ("from,to", "0:00,0:01.5", "0:02,0:03.5"),
        ("tmin,tmax", "0,1.5", "2,3.5"),
        ("Start (ms),End (ms)", "0,1500", "2000,3500"),
        ("offset_ms,duration_ms", "0,1500", "2000,1500"),
        ("start_sample,end_sample", "0,12000", "16000,28000"),
        ("start,stop,duration", "0,12000,1.5", "16000,28000,1.5"),
        ("start,end,duration", "0,1500,1.5", "2000,3500,1.5"),
        ("wav_opts", "start:0 stop:12000", "start:16000 stop:28000"),
    ],
)
def test_times_under_other_headings_and_in_other_units(read, talk, caplog, header, first, second):
    utterances = read(f"path,text,{header}\ntalk.wav,a,{first}\ntalk.wav,b,{second}\n")
    assert [(one.start, one.end) for one in utterances] == [(0, 1.5), (2, 3.5)]
    assert not caplog.text


@pytest.mark.parametrize("header", ["t0,t1", "start_frame,end_frame", "start_cs,end"])
def test_segments_with_times_that_are_not_understood_are_refused(read, header):
    with pytest.raises(InputError, match=f"not clear which parts '{header.split(',')[0]}'"):
        read(f"path,{header}\ntalk.wav,0,150\ntalk.wav,200,350\n")


def test_other_columns_that_may_be_times_are_reported(read, caplog):
    read("path,debut,fin\ntalk.wav,0,1.5\ntalk.wav,2,3.5\n")
    read("path,start_frame\ntalk.wav,200\n")
    assert "ignored 'debut', 'fin'" in caplog.text
    assert "ignored 'start_frame'" in caplog.text


def test_the_callers_of_a_call_are_no_times(read, caplog):
    (call,) = read("path,from,to\ncall.wav,5550100,5550199\n")
    assert (call.start, call.end, caplog.text) == (0, None, "")


def test_a_clip_that_keeps_its_times_in_the_long_recording_is_used_whole(read, talk):
    (clip,) = read("path,begin_time,end_time\ntalk.wav,2,6\n")
    (part,) = read("path,begin_time,end_time\ntalk.wav,2,3\n")
    assert [(clip.start, clip.end), (part.start, part.end)] == [(0, None), (2, 3)]


def test_speechbrain(read, talk, tmp_path):
    rows = {
        "u1": {"wav": "{data_root}/talk.wav", "length": 4.0, "words": "GO", "spk_id": "s"},
        "u2": {"wav": {"file": "talk.wav", "start": 8000, "stop": 16000}, "words": "ON"},
    }
    from_json = read(json.dumps(rows, indent=2), "test.json")
    assert from_json == read(json.dumps(rows), "test.json")
    from_csv = read(
        "ID,duration,wav,start,stop,spk_id,wrd\n"
        "u1,4.0,$data_root/talk.wav,-1,-1,s,GO\nu2,1.0,$data_root/talk.wav,8000,16000,,ON\n"
    )
    path = str(tmp_path / "talk.wav")
    for utterances in from_json, from_csv:
        assert [(u.id, u.path, u.text, u.speaker, u.start, u.end) for u in utterances] == [
            ("u1", path, "GO", "s", 0, None),
            ("u2", path, "ON", None, 1, 2),
        ]
