"""Scores over word pieces, through the whole recogniser."""

import dataclasses
import string
from pathlib import Path

import numpy as np
import pytest
from neural_fakes import RATE, piece_spikes, tone_pieces, tones
from scipy.special import log_softmax

from harpynet import CtcDecoder, Grammar, Recognizer

STORED = Path(__file__).parents[1] / "stored"
PIECES = "▁the ▁t ▁c ▁s at ut urn ▁on ▁off ▁room ▁twenty ▁one ▁z oo ▁a part ▁"
LABELS = ["<unk>", *PIECES.split(), *string.ascii_lowercase, "<pad>"]
WRITER = [*LABELS[:-1], "▁The", "▁C", "▁Z", "S", ",", ".", "?", '▁"', '"', "<pad>"]
GRAMMAR = "#JSGF V1.0; grammar g; public <s> = turn (on | off) {state} [room (21 | 7) {room}];"
ARPA = """\\data\\
ngram 1=9
ngram 2=2

\\1-grams:
-99 <s> -0.3
-1 </s>
-1 the -1
-1 cat
-2 cut
-1 sat
-1 a
-1 part
-5 apart

\\2-grams:
-0.1 <s> the
-0.1 the cat

\\end\\
"""


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    (path := tmp_path_factory.mktemp("pieces") / "small.arpa").write_text(ARPA)
    return path


def test_the_ngram_settles_a_doubt_but_not_a_certainty(lm):
    decoder = CtcDecoder(LABELS, lm=lm, lm_weight=0.3)
    for lead, text in (1, "the cat sat"), (9, "the cut sat"):
        scores = piece_spikes(LABELS, "▁the ▁c at ▁s at", doubts=[(2, "ut", lead)])
        assert decoder.decode(scores).text == text


def test_the_model_says_where_words_end(lm):
    assert CtcDecoder(LABELS, lm=lm).decode(piece_spikes(LABELS, "▁a part")).text == "apart"


def test_unknown_words_are_spelled_out_and_words_end_before_a_pause(lm):
    scores = piece_spikes(LABELS, "▁z oo" + " <pad>" * 9 + " ▁the ▁ q q")
    result = CtcDecoder(LABELS, lm=lm, frame_seconds=0.08, nbest=5).decode(scores)
    timed = [(word.word, word.start, word.end) for word in result.words]
    assert timed == [("zoo", 0, 0.32), ("the", 1.76, 1.92), ("qq", 1.92, 2.32)]
    assert all(0.5 < word.confidence < 1 for word in result.words)
    assert result.alternatives[0].text == result.text
    assert len({one.text for one in result.alternatives}) == len(result.alternatives) > 1


@pytest.mark.parametrize(
    "said", ["▁t urn ▁off ▁room ▁twenty ▁one", "▁ t u r n ▁ o f f ▁ r oo m ▁twenty ▁ o n e"]
)
def test_a_grammar_fills_slots_however_the_words_are_cut(said):
    decoder = CtcDecoder(LABELS, grammar=Grammar.from_text(GRAMMAR), frame_seconds=0.08)
    result = decoder.decode(piece_spikes(LABELS, said))
    assert (result.text, result.slots) == ("turn off room 21", {"state": "off", "room": "21"})


def test_other_speech_is_rejected_and_blanks_are_no_speech(lm):
    commands = CtcDecoder(LABELS, grammar=Grammar.from_text(GRAMMAR), frame_seconds=0.08)
    assert commands.decode(piece_spikes(LABELS, "▁the ▁c at ▁s at ▁on")).status == "no-match"
    for decoder in commands, CtcDecoder(LABELS, lm=lm):
        assert decoder.decode(piece_spikes(LABELS, "<pad> " * 9)).status == "no-speech"
        assert decoder.decode(np.zeros((0, len(LABELS)))).status == "no-speech"


def test_alignment_times_the_pieces(lm):
    decoder = CtcDecoder(LABELS, lm=lm, frame_seconds=0.08)
    result = decoder.align(piece_spikes(LABELS, "▁the ▁z o o"), "The zoo!")
    pieces = [(piece.phone, piece.start) for word in result.words for piece in word.phones]
    assert pieces == [("▁the", 0), ("▁z", 0.16), ("o", 0.32), ("o", 0.48)]
    assert not result.warnings


@pytest.mark.parametrize(
    ("said", "doubts", "text"),
    [
        ("▁The ▁c at , ▁Z oo ?", [], "The cat, Zoo?"),
        ('▁" S . S . " ▁s at .', [], '"S.S." sat.'),
        ("▁the ▁c at ▁ ?", [], "the cat ?"),
        ("▁The ▁C at . ▁s at", [(2, "ut", 0.5)], "The Cat. sat"),  # the n-gram overrules "Cut."
    ],
)
def test_dictation_keeps_capitals_and_punctuation(lm, said, doubts, text):
    result = CtcDecoder(WRITER, lm=lm, lm_weight=0.3).decode(piece_spikes(WRITER, said, doubts))
    assert result.text == result.alternatives[0].text == text


def test_so_it_does_for_characters_but_a_command_is_as_its_grammar_has_it():
    labels, said = ["<pad>", "|", *"ДдаНнет,!"], "Д а , | н е т !"
    assert CtcDecoder(labels).decode(piece_spikes(labels, said)).text == "Да, нет!"
    commands = CtcDecoder(labels, grammar=Grammar.from_phrases(["да нет"]), min_confidence=0)
    assert commands.decode(piece_spikes(labels, said)).text == "да нет"


@pytest.mark.slow
@pytest.mark.parametrize("delimiter", [[], ["|"], ["▁"]])
def test_thousands_of_characters_with_no_spaces(delimiter):
    labels = [*map(chr, range(0x4E00, 0x5A00)), "打", "开", "灯", "<blank>", "。", *delimiter]
    scores = piece_spikes(labels, "打 开 灯 。")
    dictated = CtcDecoder(labels, frame_seconds=0.04).decode(scores)
    assert dictated.text == "打开灯。"
    assert [word.start for word in dictated.words] == [0, 0.08, 0.16]
    grammar = Grammar.from_text("#JSGF V1.0; grammar g; public <s> = (打开 | 关) {do} 灯;")
    decoder = CtcDecoder(labels, grammar=grammar, min_confidence=0)
    assert decoder.decode(scores).slots == {"do": "打开"}


def test_a_model_that_is_unsure_among_thousands_of_pieces_is_still_searched():
    labels = [*(f"{space}{n}" for n in range(1100) for space in ("▁", "")), "<pad>"]
    scores = log_softmax(np.random.default_rng(0).normal(size=(6, len(labels))), axis=1)
    greedy = "".join(labels[label] for label in scores.argmax(axis=1)).replace("▁", " ")
    assert CtcDecoder(labels).decode(scores).text == greedy.strip()


def test_a_byte_level_model_begins_without_a_space_and_may_split_characters(lm):
    labels = ["the", "Ġc", "at", "Ġ", "Ð", "´", "°", "<pad>"]
    scores = piece_spikes(labels, "the Ġc at Ġ Ð ´ Ð °")
    assert CtcDecoder(labels, lm=lm).decode(scores).text == "the cat да"
    decoder = CtcDecoder(labels, grammar=Grammar.from_phrases(["the cat да"]))
    assert decoder.decode(scores).text == "the cat да"


def test_a_stored_network_of_format_2_opens():
    """It has GRAMMAR, and more symbols than format 1 could number."""
    labels = [*LABELS, *map(chr, range(0x4E00, 0x4F00))]
    decoder = CtcDecoder(labels, network=STORED / "pieces-2.net", frame_seconds=0.08)
    assert decoder.decode(piece_spikes(labels, "▁t urn ▁on")).slots == {"state": "on"}


def test_a_recording_is_transcribed_whole_and_live(lm):
    samples, recognizer = tones(1, "the cat", 2.5, "zoo", 1), Recognizer(tone_pieces(), lm=lm)
    result = recognizer.transcribe(samples, RATE)
    assert [one.text for one in result.utterances] == ["the cat", "zoo"]
    assert result.words[2].start == pytest.approx(4.14, abs=0.2)
    with recognizer.stream(RATE) as stream:
        for chunk in np.array_split(samples, 40):
            stream.feed(chunk)
        assert stream.finish().text == result.text


def test_a_file_is_not_cut_at_a_short_pause_though_a_stream_is(lm):
    samples, recognizer = tones(1, "the cat", 1.2, "sat", 1), Recognizer(tone_pieces(), lm=lm)
    assert [one.text for one in recognizer.transcribe(samples, RATE).utterances] == ["the cat sat"]
    with recognizer.stream(RATE) as stream:
        stream.feed(samples)
        assert [one.text for one in stream.finish().utterances] == ["the cat", "sat"]


@pytest.mark.slow
def test_a_model_that_takes_batches_gets_a_thread_for_each_segment_of_one():
    model = dataclasses.replace(tone_pieces(), batch_size=999)
    assert [Recognizer(model, jobs=jobs).parts.pipeline.jobs for jobs in (None, 2)] == [999, 2]


def test_keywords_are_spotted():
    recognizer = Recognizer(tone_pieces(), keywords=["hey jarvis", "computer"])
    hits = recognizer.transcribe(tones(1, "so hey jarvis is a compiler", 1), RATE).hits
    assert [hit.keyword for hit in hits] == ["hey jarvis"]
