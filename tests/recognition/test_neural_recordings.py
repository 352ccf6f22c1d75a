"""Recordings and streams through both kinds of neural model, with toys in the models' place."""

import itertools
import json

import numpy as np
import pytest
from neural_fakes import LETTER_SECONDS, RATE, ToneWriter, tone_ctc, tones

from harpynet import OptionError, Recognizer
from harpynet.models.whisper.transcriber import first_frames, token_spans
from harpynet.segmentation.segmenter import open_audio, segments
from harpynet.text.words import split_words

TALK = (1.0, "open the door", 60.0, "close the window", 1.0)
STARTS = [
    start + LETTER_SECONDS * letters
    for start, places in [(1, (0, 5, 9)), (61 + 14 * LETTER_SECONDS, (0, 6, 10))]
    for letters in places
]


@pytest.fixture
def commands(tmp_path):
    (path := tmp_path / "commands.txt").write_text("open the door\nclose the window\n")
    return path


@pytest.fixture(params=["ctc", "writer"])
def recognizer(request, commands):
    if request.param == "ctc":
        return Recognizer(tone_ctc(), grammar=commands, jobs=2)
    return Recognizer(ToneWriter(), jobs=2)


@pytest.mark.slow
def test_a_long_recording_is_timed_on_its_own_clock(recognizer):
    result = recognizer.transcribe(tones(*TALK), RATE)
    assert split_words(result.text) == ["open", "the", "door", "close", "the", "window"]
    ends = [
        s + LETTER_SECONDS * len(w) for s, w in zip(STARTS, split_words(result.text), strict=True)
    ]
    assert [word.end for word in result.words] == pytest.approx(ends, abs=0.021)
    assert [word.start for word in result.words] == pytest.approx(STARTS, abs=0.021)
    assert result == recognizer.with_options(jobs=1).transcribe(tones(*TALK), RATE)


@pytest.mark.parametrize("samples", [np.zeros(3 * RATE), tones(3.0), tones(0.5), tones(0.005), []])
def test_silence_is_no_speech(recognizer, samples):
    assert recognizer.transcribe(np.float32(samples), RATE).status == "no-speech"


@pytest.mark.slow
def test_a_stream_gives_the_same_words_in_any_chunks(recognizer):
    samples, results = tones(1.0, "open the door", 4.0, "close the window"), []
    for size in 777, 16000:
        stream = recognizer.stream()
        texts = [stream.feed(samples[at : at + size]).text for at in range(0, len(samples), size)]
        results.append(stream.finish())
        assert split_words(texts[-1])[:3] == ["open", "the", "door"]
    assert results[0] == results[1]
    assert results[0].text == recognizer.transcribe(samples, RATE).text


def test_ctc_shows_words_before_their_utterance_ends(commands):
    stream = Recognizer(tone_ctc(), grammar=commands).stream()
    partial = stream.feed(tones(1.0, "close the window", 0.1))
    assert partial.text.startswith("close")
    assert not partial.utterances


def test_ctc_aligns_across_long_pauses():
    result = Recognizer(tone_ctc()).align(tones(*TALK), "Open the door. Close the window.", RATE)
    assert [word.start for word in result.words] == pytest.approx(STARTS, abs=0.001)
    assert not result.warnings


def test_speech_without_a_pause_is_cut_to_the_writers_window():
    text = " ".join(["abc", "de", "fghij"] * 25)
    result = Recognizer(ToneWriter()).transcribe(tones(0.5, text), RATE)
    assert len(result.utterances) >= 3
    assert "".join(split_words(result.text)) == text.replace(" ", "")


def test_a_reference_costs_what_its_best_wording_does():
    writer = Recognizer(ToneWriter(), nbest=3).parts.transcriber
    recording = open_audio(tones(0.5, "open the door", 0.5), writer.model.front_end, RATE)
    (window,) = segments(recording.blocks(), writer.model.front_end, writer.cutting())
    encoded = writer.encode(window)
    best = writer.search(encoded)[0]
    assert writer.model.text(best.tokens) == " Open the door."
    assert writer.force(encoded, ["open", "the", "door"]) == best
    other = writer.force(encoded, ["open", "the", "poor"])
    assert writer.model.text(other.tokens) in (" Open the poor.", " Open the Poor.")
    assert other.cost == pytest.approx(best.cost + 9)
    assert writer.force(encoded, ["door"] * 20) is None
    assert writer.force(encoded, []).tokens == ()


@pytest.mark.parametrize(
    "options",
    [
        {"grammar": "g.jsgf"},
        {"lm": "en-us"},
        {"lexicon": "mine.dict"},
        {"lm_weight": 0},
        {"min_confidence": 0},
        {"adapt": True},
        {"lattices": True},
        {"max_active": 0},
        {"max_active": 3000},
    ],
)
def test_the_writer_refuses_what_cannot_apply(options):
    with pytest.raises(OptionError, match=next(iter(options)).replace("_", "-")):
        Recognizer(ToneWriter(), **options)


def test_the_writer_refuses_alignment_and_another_models_settings(tmp_path):
    with pytest.raises(OptionError, match="use a CTC model"):
        Recognizer(ToneWriter()).align(tones("a"), "a", RATE)
    (path := tmp_path / "gmm.json").write_text(json.dumps({"beam": 90, "lm_weight": 7}))
    with pytest.raises(OptionError, match=r"gmm\.json: lm_weight"):
        Recognizer(ToneWriter(), settings=path)


def test_a_gmm_refuses_a_device():
    with pytest.raises(OptionError, match="Hugging Face models"):
        Recognizer(device="cuda")


@pytest.mark.parametrize("seed", range(20))
def test_token_times_are_the_best_warping(seed):
    random = np.random.default_rng(seed)
    fit = random.normal(size=(random.integers(1, 5), random.integers(1, 7)))
    n_tokens, n_frames = fit.shape

    def gathered(firsts):
        """Each token but the last may end on the frame where the next begins, or just before."""
        total = fit[-1, firsts[-1] :].sum()
        for row, first, following in zip(fit, firsts, firsts[1:], strict=False):
            shared = row[first : following + 1].sum()
            total += max(shared, row[first:following].sum()) if following > first else shared
        return total

    starts = itertools.combinations_with_replacement(range(n_frames), n_tokens - 1)
    assert tuple(first_frames(fit)) == max(((0, *rest) for rest in starts), key=gathered)


class Skipper(ToneWriter):
    """In a long window it is deaf from 2 s to 5 s, as Whisper is to a voice unlike the rest."""

    def encode(self, samples, hints):
        samples = samples.copy()
        if len(samples) > 5 * RATE:
            samples[2 * RATE : 5 * RATE] = 0
        return super().encode(samples, hints)


def test_speech_that_a_writer_passes_over_is_heard_again_alone():
    samples = tones(0.3, "open the door", 1.5, "close the window", 1.5, "open the window", 0.3)
    result, wanted = (Recognizer(one()).transcribe(samples, RATE) for one in (Skipper, ToneWriter))
    assert result.text == "Open the door. Close the window. Open the window."
    assert [w.start for w in result.words] == pytest.approx([w.start for w in wanted.words])


def test_a_token_does_not_keep_the_music_before_it():
    fit = np.full((3, 700), -1.0)
    fit[0, :600], fit[0, 600:615], fit[1, 615:640], fit[2, 640:] = 0, 3, 3, 3
    (start, end), second = token_spans(fit, longest=40)
    assert (start, end, second) == (pytest.approx(600, abs=10), 615, (615, 640))
