import functools
import itertools
import re

import numpy as np
import pytest
import soundfile
from recordings import (
    DICTATION,
    DICTATION_TEXT,
    DIGITS,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
    RATE,
    hiss,
    recognizer,
    samples_of,
    times,
)

from harpynet import InputError
from harpynet.corpus.sets import read_set
from harpynet.results.result import Result

PREFACE = "This book was printed in London by William Brown and his three brothers."
SPEECH = [(ORDER, ORDER_TEXT), (DIGITS, DIGITS_TEXT), (DICTATION, DICTATION_TEXT)]


@functools.cache
def three_sentences():
    """The audio, and the times of each sentence's words when the text is exact."""
    audio = np.concatenate([samples_of(path) for path, _ in SPEECH])
    result = recognizer().align(audio, " ".join(text for _, text in SPEECH), RATE)
    assert (result.unspoken, result.untranscribed, result.warnings) == ((), (), ())
    return audio, times(result)[:18], times(result)[18:28], times(result)[28:]


def test_words_keep_their_form_and_phones_tile_them():
    text = "“Can I have a large latte,” with soy milk?"
    result = recognizer().align(ORDER, text)
    assert (result.text, result.warnings) == (ORDER_TEXT, ())
    assert [word.written for word in result.words] == text.split()
    assert [phone.phone for phone in result.words[4].phones] == ["L", "AA", "R", "JH"]
    for word in result.words:
        assert text[slice(*word.span)] == word.written
        assert (word.phones[0].start, word.phones[-1].end) == (word.start, word.end)
        assert all(a.start < a.end == b.start for a, b in itertools.pairwise(word.phones))
        assert all(0 < phone.confidence <= 1 for phone in word.phones)


@pytest.mark.slow
def test_a_long_recording_keeps_its_clock():
    order = samples_of(ORDER)
    alone = recognizer().align(order, ORDER_TEXT, RATE)
    period, reported = np.concatenate([order, hiss(8)])[: 8 * RATE], []
    audio, text = np.tile(period, 24), f"{ORDER_TEXT}\n" * 24
    result = recognizer(jobs=2).align(audio, text, RATE, progress=reported.append)
    expected = [time + 8 * turn for turn in range(24) for time in times(alone)]
    assert times(result) == pytest.approx(expected, abs=0.0301)
    assert 60 < sum(reported) < result.duration  # long pauses are never heard


def test_unknown_words_are_guessed_and_unspeakable_ones_reported():
    result = recognizer().align(DIGITS, "4 2 sevven 一 1 9")
    assert result.text == "4 2 sevven 1 9"
    assert "sevven" in result.warnings[0]
    assert "一" in result.warnings[1]


@pytest.mark.slow
@pytest.mark.parametrize("missing", range(3))
def test_speech_that_the_text_lacks_is_reported_and_moves_no_word(missing):
    audio, *sentences = three_sentences()
    text = " ".join(words for n, (_, words) in enumerate(SPEECH) if n != missing)
    result, gap = recognizer().align(audio, text, RATE), sentences.pop(missing)
    assert times(result) == pytest.approx(sentences[0] + sentences[1], abs=0.05)
    assert result.untranscribed == (pytest.approx((gap[0], gap[-1]), abs=0.3),)
    assert not result.unspoken
    assert "lacks what is heard at" in result.warnings[0]


@pytest.mark.slow
@pytest.mark.parametrize("place", range(4))
def test_text_that_nobody_says_is_reported_and_moves_no_word(place):
    (audio, *sentences), parts = three_sentences(), [text for _, text in SPEECH]
    passage = " ".join([PREFACE] * 30)
    text = " ".join([*parts[:place], passage, *parts[place:]])
    result = recognizer().align(audio, text, RATE)
    assert times(result) == pytest.approx(list(itertools.chain(*sentences)), abs=0.05)
    assert [text[start:end] for start, end in result.unspoken] == [passage]
    assert not result.untranscribed
    assert "'This book was ... three brothers.' (390 words)" in result.warnings[0]


@pytest.mark.slow
def test_both_gaps_in_one_place_survive_a_stretch_and_json(tmp_path):
    audio, _, digits, _ = three_sentences()
    soundfile.write(tmp_path / "a.wav", np.concatenate([hiss(5), audio]), RATE)
    text = f"{ORDER_TEXT} {PREFACE} {DICTATION_TEXT}"
    result = recognizer().align(tmp_path / "a.wav", text, start=5)
    assert [text[start:end] for start, end in result.unspoken] == [PREFACE]
    assert result.untranscribed == (pytest.approx((5 + digits[0], 5 + digits[-1]), abs=0.3),)
    record = result.to_dict()
    assert (record["words"][1]["written"], record["words"][1]["span"]) == ("i", [4, 5])
    assert Result.from_dict(record).to_dict() == record


@pytest.mark.slow
def test_a_passage_that_a_repetitive_text_skips_displaces_no_other_words():
    order, skipped = samples_of(ORDER), np.tile(samples_of(DIGITS), 4)
    audio = np.concatenate([np.tile(order, 10), skipped, np.tile(order, 10)])
    result = recognizer().align(audio, f"{ORDER_TEXT} " * 20, RATE)
    starts = [n * len(order) / RATE + (n >= 10) * len(skipped) / RATE for n in range(20)]
    lattes = [word.start for word in result.words if word.word == "latte"]
    assert lattes == pytest.approx(lattes[0] + np.array(starts), abs=0.05)
    gap = starts[9] + len(order) / RATE, starts[10]
    assert result.untranscribed == (pytest.approx(gap, abs=1),)


@pytest.mark.parametrize("wrong", ["shoe", "philosophy"])
def test_a_wrong_word_keeps_its_place_and_is_the_one_doubted(wrong):
    result = recognizer().align(DICTATION, text := DICTATION_TEXT.replace("market", wrong))
    assert result.text == text
    assert [word.word for word in result.words if word.confidence < 0.5] == [wrong]
    start, end = re.search(r"poorly at ([\d.]+)-([\d.]+) s", result.warnings[0]).groups()
    assert float(start) < result.words[5].end and result.words[5].start < float(end)


def test_labels_and_marks_are_timed_only_if_they_are_said():
    plain = recognizer().align(DICTATION, DICTATION_TEXT)
    script = "ANNA: We are going [laughs] to the market (this afternoon) (applause)"
    result = recognizer().align(DICTATION, script)
    assert (result.text, times(result)) == (plain.text, times(plain))
    assert (result.unspoken, result.warnings) == ((), ())


def test_a_mark_that_the_lexicon_lists_is_a_word(tmp_path):
    (tmp_path / "marks.dic").write_text("{BR} SIL\n")
    result = recognizer(lexicon=tmp_path / "marks.dic").align(DIGITS, "{BR} " + DIGITS_TEXT)
    assert result.text == "{br} " + DIGITS_TEXT
    assert [phone.phone for phone in result.words[0].phones] == ["SIL"]


def test_roman_numerals_are_said_as_numbers():
    result = recognizer().align(DIGITS, "IV II VII one IX")
    assert times(result) == times(recognizer().align(DIGITS, DIGITS_TEXT))
    assert not result.warnings


@pytest.mark.slow
def test_the_wrong_text_is_noticed():
    short = recognizer().align(DIGITS, ORDER_TEXT)
    assert "fits the audio poorly" in short.warnings[0]
    assert short.confidence < 0.5
    for text, cause in (ORDER_TEXT * 20, "does not fit"), ("...", "no words"), ("一", "no pronun"):
        with pytest.raises(InputError, match=rf"digits\.wav.*{cause}"):
            recognizer().align(DIGITS, text)
    with pytest.raises(InputError, match="does not fit"):
        recognizer().align(np.tile(three_sentences()[0], 8), PREFACE * 10, RATE)


def test_in_silence_all_of_the_text_is_unspoken():
    result = recognizer().align(np.zeros(3 * RATE), " Good morning. ", RATE)
    assert (result.status, result.unspoken) == ("no-speech", ((1, 14),))


@pytest.mark.slow
def test_speech_in_loud_noise_keeps_its_words(shared):
    clips = read_set(shared / "speech/voice-dev")[:20]
    speech = np.concatenate([x / np.abs(x).max() / 2 for x in (samples_of(c.path) for c in clips)])
    noise = np.resize(samples_of(shared / "speech/kitchen-noise.flac"), len(speech))
    audio = speech + 1.5 * noise * speech.std() / noise.std()
    result = recognizer(model="en-us-hybrid").align(audio, " ".join(c.text for c in clips), RATE)
    assert (len(result.words), result.unspoken) == (210, ())


def test_names_in_bold_are_speakers_and_no_words():
    text = "# Notes\n\n[00:09] **Dr. Roth (host):** We are going\n\n**Speaker 2:** to the market\n"
    result = recognizer().align(DICTATION, f"{text}this afternoon.")
    assert (result.text, result.warnings) == (DICTATION_TEXT, ())
    assert [(turn.speaker, len(turn.words)) for turn in result.utterances] == [
        ("Dr. Roth (host)", 3),
        ("Speaker 2", 5),
    ]
