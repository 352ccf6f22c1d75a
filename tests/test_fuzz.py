"""Every text format, damaged at random, loads or gets a one-line error that names its place.

Binary formats are damaged in their own tests. For a long run, under caps on memory and time:

    ulimit -v 4000000; FUZZ_ROUNDS=20000 timeout 30m pytest tests/test_fuzz.py
"""

import gzip
import json
import os
import random
import re
from pathlib import Path

import numpy as np
import pytest

from harpynet import (
    Decoder,
    Grammar,
    HarpynetError,
    InputError,
    Result,
    Units,
    compile_network,
    read_grammar,
    read_lexicon,
    render,
    score_files,
)
from harpynet.alignment.known_text import read_script
from harpynet.audio.recording import measure_audio
from harpynet.corpus.pairing import read_transcripts
from harpynet.corpus.sets import read_set
from harpynet.corpus.text_files import words_in
from harpynet.evaluation.trace.trace import trace_costs
from harpynet.evaluation.wer.normaliser import Normaliser
from harpynet.features.cepstra import compute_cepstra
from harpynet.features.front_end import read_feat_params
from harpynet.language.hotwords import checked_hotwords
from harpynet.language.keywords import checked_phrases
from harpynet.language.ngram.model import ngram_automaton
from harpynet.language.ngram.reader import read_ngram
from harpynet.models.calibration import read_calibration
from harpynet.models.ctc.labels import LabelSet
from harpynet.network.storage import read_network
from harpynet.recognition.saved_settings import read_settings
from harpynet.storage.archive import pack_strings, write_arrays
from harpynet.storage.files import read_text
from harpynet.text.spoken import spoken_forms
from harpynet.text.subtitles import read_cues
from harpynet.text.typed import parse_json

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
UNITS = Units.context_free(["SIL", "A"], "SIL")
SURPRISES = [
    *"\n\r\t \"'\\,;|<>[](){}*+/=#:.-\0\ufeffé²٣",
    *["", "0", "-1", "nan", "inf", "-inf", "1e999", "1e-999", "9" * 30, "9" * 5000, "2147483648"],
    *["null", "true", "[]", "{}", "[" * 2000, "(" * 2000, "\\ud800", "../..", "x" * 5000],
    *["-->", "=>", "..", "$", "!", "@", "!!bool ", "&a ", "*a", "\xa0", "\x1c", f"&#{'9' * 5000};"],
]


def search(automaton):
    network = compile_network(automaton, dict.fromkeys(automaton.words, (("A",),)), UNITS)
    assert not np.isnan(Decoder(network).decode(np.zeros((6, 2))).cost)


def use_grammar(path):
    grammar = read_grammar(path)
    grammar.accepts("go left")
    search(grammar.automaton)


def use_ngram(path):
    search(ngram_automaton(read_ngram(path)))


def use_front_end(path):
    assert np.isfinite(compute_cepstra(read_feat_params(path), np.ones(2000, "f")).cepstra).all()


def use_folder(path):
    read_set(path.parent)


def use_transcripts(path):
    read_transcripts(path, path)


def use_both_sides(path):
    score_files(path)


def use_hypotheses(path):
    (reference := path.with_name("ref")).write_text("u1 go left\n")
    score_files(reference, path).table("markdown")


def use_result(path):
    try:
        result = Result.from_dict(parse_json(path, read_text(path)))
    except HarpynetError as error:
        raise InputError(f"{path}: {error}") from None
    for format in "json", "md", "tsv", "srt", "rttm", "ctm", "textgrid":
        render(result, format)


def use_list(path):
    search(Grammar.from_text("go [$room]", {"room": path}).automaton)


def use_script(path):
    read_cues(text := read_text(path), path)
    for token in read_script(text):
        spoken_forms(token.word)


def use_map(path):
    Normaliser(word_map=path).words("all right [noise] colour")


def use_hotwords(path):
    return checked_hotwords(path)


def use_keywords(path):
    return checked_phrases("keywords", path)


SRT = "1\n00:00:01,000 --> 00:00:02,5\nANN: <i>Go</i> &amp; [door]\n\n2\n0:03 --> 0:04\nleft\n"
ARPA = (
    "\\data\\\nngram 1=4\nngram 2=2\n\n\\1-grams:\n-99 <s> -0.3\n-0.5 </s>\n-0.5 go -0.2\n"
    "-0.5 left\n\n\\2-grams:\n-0.1 <s> go\n-0.2 go left\n\n\\end\\\n"
)
STORED = Path(__file__).with_name("stored")
WORD = '{"word": "go", "start": 0.5, "end": 1.0, "confidence": 0.9, "speaker": "Ann"}'
FINDINGS = (
    f'"status": "ok", "text": "go", "cost": 1, "confidence": 0.9, "words": [{WORD}], '
    '"tags": [{"name": "a", "value": "b"}], "values": {"a": 2}, "alternatives": []'
)
FORMATS = {
    "a.jsgf": (
        use_grammar,
        '#JSGF V1.0 UTF-8 en;\ngrammar a;\npublic <a> = [now] go <b>+ {way=x} | "x y"* <NULL>;\n'
        "<b> = /2.5/ left {side} | /1/ (1..3) {n} up:1 | /1/ (right <b>); // note\n",
    ),
    "a.fsg": (
        use_grammar,
        "FSG_BEGIN a\nNUM_STATES 3\nSTART_STATE 0\nFINAL_STATE 2\nTRANSITION 0 1 0.5 go\n"
        "TRANSITION 1 2 1.0 left\nTRANSITION 1 0 0.5\nFSG_END\n",
    ),
    "vosk.json": (use_grammar, '["go left", "go right 21", "[unk]"]'),
    "sentences.ini": (
        use_grammar,
        "[Go]\nway = (left | right:r){way}\n\\[now] go <way> (1..3){n!int} [<Go.way>]\n",
    ),
    "intents.yaml": (
        use_grammar,
        'language: en\nintents:\n  Go:\n    data:\n      - sentences: ["<go> {n:by} step[s]"]\n'
        "        slots: {a: 1}\nlists:\n  n: {range: {from: 1, to: 3}}\n"
        'expansion_rules:\n  go: "(go|walk) (a;b)"\n',
    ),
    "phrases.txt": (use_grammar, "# Commands\n1. Go left.\n2. Go right 21 times!\n"),
    "a.arpa": (use_ngram, ARPA),
    "a.arpa.gz": (use_ngram, ARPA),
    "a.dict": (read_lexicon, ";;; note\ngo G OW1\ngo(2) 0.5 G AH0\nnew york\tN UW Y AO R K\n"),
    "feat.params": (
        use_front_end,
        "-samprate 16000\n-lowerf 130\n-upperf 6800\n-nfilt 25\n-transform dct\n-lifter 22\n"
        "-wlen 0.0256\n-frate 100\n-nfft 512\n-ncep 13\n-alpha 0.97\n-svspec 0-12/13-25/26-38\n",
    ),
    "settings.json": (read_settings, '{"version": 2, "model": "en-us", "beam": 90, "nbest": 2}'),
    "set.csv": (read_set, 'id,path,text,start,end,channel\nu1,a.wav,"Go, left",0:01.5,2.5,1\n'),
    "set.jsonl": (
        read_set,
        '{"id": "u1", "path": "a.wav", "text": "go", "offset": 1.5, "duration": 2, '
        '"slots": {"side": "left"}}\n',
    ),
    "wav.scp": (use_folder, "r1 a.wav\nr2 a.wav\n"),
    "segments": (use_folder, "u1 r1 0.5 1.5\nu2 r1 2 -1 0\n"),
    "slots.json": (use_folder, '{"r1": {"side": "left", "times": "2"}}'),
    "a.trn": (use_transcripts, "go left (u1)\n(u2)\n"),
    "a.ctm": (use_transcripts, "u1 1 0.25 0.20 go 0.9\nu1 1 0.5 0.1 left\n"),
    "a.json": (use_transcripts, '{"id": "u1", "status": "ok", "text": "go", "slots": {"a": "b"}}'),
    "marked.trn": (use_transcripts, "i { um / { uh / er } / @ } am a (farmer) (u1)\n"),
    "a.stm": (use_transcripts, "a A ann 0.5 1.75 <o,f0> i { um / @ } (do)\na B bob 2 3.0 go\n"),
    "a.srt": (use_transcripts, SRT),
    "a.vtt": (use_script, "WEBVTT\n\nNOTE a\n\nb\n00:01.000 --> 00:02.500 line:0\n<v A>Go &lt;\n"),
    "a.TextGrid": (
        use_transcripts,
        '"ooTextFile" "TextGrid" 0 2 <exists> 1\n"IntervalTier" "words" 0 2 2\n0 1 "go"\n1 2 ""\n',
    ),
    "a.lab": (words_in, "0.0\t1.5\tgo\n1.5\t2.25\tleft\n"),
    "script.txt": (use_script, "ACT IV\n\nANN (softly): It's $1,200.50, at 3:30. [door]\n"),
    "metadata.csv": (read_set, 'a|Go, Mr. Hale|Go, Mister Hale\nb|"2 ""doors"""|two doors\n'),
    "rooms.txt": (use_list, "# mine\nliving room\n(den | study):(the office)\nloo:wc\n"),
    "hotwords.txt": (use_hotwords, "Names:\n1. Cape Wrath\n2. GitHub\n"),
    "keywords.txt": (use_keywords, "hey computer /1e-20/\nstop now # note\n"),
    "u1.ass": (
        use_hypotheses,
        "[Script Info]\n\n[Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, "
        "MarginV, Effect, Text\nDialogue: 0,0:00:01.00,0:00:02.50,A,,0,0,0,,{\\i1}Go\\Nleft\n",
    ),
    "u1.ttml": (
        use_hypotheses,
        '<tt xmlns="http://www.w3.org/ns/ttml"><body><div>'
        '<p begin="00:00:01.000" end="2.5s">Go<br/>left</p></div></body></tt>',
    ),
    "u1.smi": (use_hypotheses, "<SAMI><BODY>\n<SYNC Start=1000><P>Go\n<SYNC Start=2000><P>left\n"),
    "u1.sub": (use_hypotheses, "{25}{50}Go|on\n{75}{100}{y:i}left\n"),
    "u1.sbv": (use_hypotheses, "0:00:01.000,0:00:02.500\nGo\n\n0:00:03.000,0:00:04.000\nleft\n"),
    "u1.md": (use_hypotheses, "# u1\n\n[00:00:00] **Ann:** Go \\*\n\n[00:00:03] **Bo:** left $5\n"),
    "u1.csv": (use_hypotheses, 'start,end,text\n0,1500," Go,"\n1500,3000," left"\n'),
    "u1.tsv": (
        use_hypotheses,
        "id\tstart\tend\tspeaker\ttext\nu1\t0\t1\tAnn\tGo\nu1\t1\t2\t\tleft\n",
    ),
    "u1.json": (
        use_hypotheses,
        '{"results": {"channels": [{"alternatives": [{"transcript": "go", "words": []}]}]}, '
        '"segments": [{"id": 0, "seek": 0, "start": 0.5, "text": "Go left"}]}',
    ),
    "report.json": (
        use_hypotheses,
        '{"wer": 0, "wrong_utterances": 0, "version": 1, "systems": [{"system": "a", "model": "a", '
        '"hypotheses": {"u1": "go"}, "slots": {"u1": {"a": "b"}}, "audio_seconds": 2.0, '
        '"decode_seconds": 1.0, "real_time_factor": 0.5, "peak_megabytes": 90, '
        '"statuses": {"ok": 1}, "options": {}}]}',
    ),
    "result.json": (
        use_result,
        f'{{"id": "u1", "path": "a.wav", "model": "granite", "duration": 2.0, {FINDINGS}, '
        f'"utterances": [{{"start": 0.5, "end": 1.0, "speaker": "Ann", {FINDINGS}}}], '
        '"untranscribed": [[1.0, 2.0]], "warnings": [], "version": 1}',
    ),
    "both.csv": (use_both_sides, 'id,reference,prediction,accent\nu1,"Go, 25%",go left,a\n'),
    "both.jsonl": (
        use_both_sides,
        '{"audio_filepath": "a.wav", "offset": 0.5, "duration": 1, "text": "the 21st, at 10:30", '
        '"pred_text": "去北京 $1,200.50 Mr. 3/4"}\n',
    ),
    "times.csv": (read_set, "file;start_ms;end_sample;split;text\na.wav;500;32000;test;go\n"),
    "fleurs.tsv": (read_set, "1660\t1001.wav\tGo, now.\tgo now\tg o | n o w |\t16000\tMALE\n"),
    "speechbrain.json": (
        read_set,
        '{"u1": {"wav": {"file": "{data_root}/a.wav", "start": 800, "stop": 1600}, "wrd": "GO"}}',
    ),
    "calibration.json": (read_calibration, (STORED / "calibration-1.json").read_text()),
    "map.txt": (use_map, "colour => color\nall right\talright\n[noise] =>\n"),
}


def damaged(text, rng):
    pieces = re.findall(r"[\w.]+|.|\n", text)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        pieces[at] = rng.choice(
            [
                rng.choice(SURPRISES),
                rng.choice(SURPRISES),
                pieces[at] + rng.choice(SURPRISES),
                pieces[other],
                "".join(pieces[at:other]),
            ]
        )
    return "".join(pieces if rng.random() < 0.9 else pieces[:at])


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", FORMATS)
def test_damaged_text_loads_or_gets_one_line(tmp_path, name):
    (use, text), path, rng = FORMATS[name], tmp_path / name, random.Random(name)
    (tmp_path / "a.wav").touch()
    (tmp_path / "wav.scp").write_text("r1 a.wav\n")
    pack = gzip.compress if name.endswith(".gz") else bytes
    path.write_bytes(pack(text.encode()))
    use(path)
    for _ in range(ROUNDS):
        path.write_bytes(pack(damaged(text, rng).encode()))
        try:
            use(path)
        except HarpynetError as error:
            assert str(tmp_path) in str(error)
            assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "before", "run", "after", "message"),
    [
        ("a.TextGrid", "", "1", "x", "not a whole TextGrid"),
        ("a.srt", "0:01 --> 0:0", "1", "x", "not a cue's times"),
        ("a.dict", "go ", "1 ", "", "limit of 10,000 bytes"),
        ("phrases.txt", "go ", "1,", " | x", "limit of 100,000 characters"),
        ("hotwords.txt", "a:", "1", "x, b", "limit of 10,000 bytes"),
        ("keywords.txt", "a", " ", "| b", "limit of 10,000 bytes"),
        ("map.txt", "a", "-", "b,c,d", "one pair on a line"),
    ],
)
def test_a_long_run_of_one_sign_is_no_obstacle(tmp_path, name, before, run, after, message):
    """At this length, work that grew as its square would take minutes."""
    (path := tmp_path / name).write_text(before + run * 200_000 + after)
    with pytest.raises(HarpynetError, match=message):
        FORMATS[name][0](path)


def test_impossible_values_are_named(tmp_path):
    write_arrays(path := tmp_path / "a.net", {"header": pack_strings(["[" * 100_000])})
    with pytest.raises(HarpynetError, match="not a sound network"):
        read_network(path)
    record = json.loads((grammar := Grammar.from_phrases(["go", "stop"])).to_json())
    next(row for row in record["jumps"] if row)[0][1] = 1e300
    with pytest.raises(HarpynetError, match="its grammar is damaged"):
        Grammar.from_json(json.dumps(record))
    network = compile_network(grammar.automaton, {"go": [("A",)], "stop": [("A",)]}, UNITS)
    with pytest.raises(HarpynetError, match="costs must be numbers"):
        trace_costs(Decoder(network), [[10**400, 0]])
    for name, figure in ("result.json", '"duration": 2.0'), ("report.json", '"audio_seconds": 2.0'):
        use, text = FORMATS[name]
        (path := tmp_path / name).write_text(text.replace(figure, figure.replace("2.0", "NaN")))
        with pytest.raises(HarpynetError, match=r"out of range|run `evaluate --json` again"):
            use(path)
    with pytest.raises(HarpynetError, match="half a character"):
        LabelSet(["<pad>", "|", "\ud800"])
    with pytest.raises(HarpynetError, match="mapped to the columns"):
        LabelSet({"<pad>": 0, "|": [1]})
    for name in "a\0.wav", "a\ud800.wav":
        with pytest.raises(HarpynetError, match="no such file"):
            next(measure_audio(name))
