import numpy as np
import pytest
import soxr
from recordings import (
    COFFEE_GRAMMAR,
    DICTATION,
    DICTATION_TEXT,
    ORDER,
    ORDER_TEXT,
    RATE,
    hiss,
    recognizer,
    samples_of,
)

from harpynet import OptionError
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.live import cuts, instalments

pytestmark = pytest.mark.slow


def stream_through(one, samples, size, rate=RATE):
    stream = one.stream(sample_rate=rate)
    partials = [stream.feed(samples[at : at + size]) for at in range(0, len(samples), size)]
    return partials, stream.finish()


@pytest.mark.parametrize("options", [{}, {"grammar": COFFEE_GRAMMAR}])
def test_chunk_size_makes_no_difference(options):
    order = samples_of(ORDER)
    audio = soxr.resample(
        np.concatenate([hiss(1), order, hiss(2), order, order, order]), RATE, 22050
    )
    results = [stream_through(recognizer(**options), audio, n, 22050)[1] for n in (97, 4000, 10**7)]
    assert results[0] == results[1] == results[2]
    assert results[0].text.count("large latte") == 4


def test_the_first_utterance_is_heard_as_it_is_in_a_file(sample):
    speech = samples_of(sample) / 30
    assert stream_through(recognizer(), speech, 800)[1] == recognizer().transcribe(speech, RATE)


def test_partial_results_keep_within_a_second_of_the_audio(sample):
    partials, final = stream_through(recognizer(), np.tile(samples_of(sample), 3), 1600)
    for partial in partials[20:]:
        due = [word for word in final.words if word.end <= partial.duration - 1]
        assert partial.words[-1].end > due[-1].start


def test_speech_that_never_pauses_is_ended_between_words_and_not_decoded_again(monkeypatch):
    monkeypatch.setattr(cuts, "LONGEST", 9.0)
    one, speech = recognizer(), samples_of(DICTATION)
    words = one.transcribe(speech, RATE).words
    speech = np.tile(speech[round(words[0].start * RATE) : round(words[-1].end * RATE)], 5)
    stream, whole_passes = one.stream(), []
    decode = FrameTranscriber.decode
    monkeypatch.setattr(
        FrameTranscriber, "decode", lambda *call: whole_passes.append(call) or decode(*call)
    )
    (ended,) = stream.feed(speech).utterances
    assert 4 < ended.duration < 7
    assert not whole_passes
    assert stream.finish().text == " ".join([DICTATION_TEXT] * 5)


def test_a_command_ends_soon_after_it_is_spoken_and_can_be_taken_away():
    stream = recognizer(grammar=COFFEE_GRAMMAR).stream()
    pcm = np.round(np.concatenate([samples_of(ORDER), hiss(1.2)]) * 32767).astype("<i2").tobytes()
    for _ in range(2):
        assert stream.feed(pcm).text == ORDER_TEXT
        assert [part.text for part in stream.take_utterances()] == [ORDER_TEXT]
    assert stream.finish().status == "no-speech"
    with pytest.raises(OptionError, match="finished"):
        stream.feed(pcm)


def test_a_grammar_spreads_its_decoding_of_other_speech_over_ticks(monkeypatch):
    speech, order = samples_of(DICTATION), samples_of(ORDER)
    audio = np.concatenate([speech, speech, hiss(0.5), order, hiss(2)])
    decode, ticks = FrameTranscriber.decode, []
    monkeypatch.setattr(
        FrameTranscriber, "decode", lambda *call: ticks[-1].append(call) or decode(*call)
    )

    def heard(allowance):
        monkeypatch.setattr(instalments, "ALLOWANCE", allowance)
        stream, ticks[:] = recognizer(grammar=COFFEE_GRAMMAR).stream(), []
        for at in range(0, len(audio), RATE // 10):
            ticks.append([])
            stream.feed(audio[at : at + RATE // 10])
        return max(map(len, ticks)), [(one.status, one.text) for one in stream.finish().utterances]

    (most, at_once), (fewest, spread) = heard(np.inf), heard(0)
    assert most > fewest == 1
    assert spread == at_once
    assert spread[-1] == ("ok", ORDER_TEXT)


def test_a_closed_stream_gives_back_its_workspace_and_takes_no_more():
    own = recognizer(grammar=COFFEE_GRAMMAR).with_options(beam=150)
    idle = own.parts.transcriber.engine.decoder._idle
    with own.stream(RATE) as stream:
        assert stream.feed(samples_of(ORDER)[: 2 * RATE]).words
        assert not idle
    assert len(idle) == 1
    stream.close()
    for call in stream.finish, lambda: stream.feed(b""):
        with pytest.raises(OptionError, match="closed"):
            call()


@pytest.mark.parametrize("options", [{}, {"grammar": COFFEE_GRAMMAR}])
def test_partial_words_can_be_done_without(options):
    audio = np.concatenate([samples_of(ORDER), hiss(2), samples_of(ORDER)])
    stream = recognizer(**options).stream()
    stream.partials = False
    for at in range(0, len(audio), 1600):
        result = stream.feed(audio[at : at + 1600])
        assert result.words == tuple(word for part in result.utterances for word in part.words)
    assert stream.finish() == stream_through(recognizer(**options), audio, 1600)[1]
