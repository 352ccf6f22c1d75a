"""Where live dictation is cut, and who drafts its partial words, with toy models."""

import numpy as np
import pytest
from neural_fakes import ToneWriter, tone_ctc, tone_pieces, tones
from recordings import DICTATION, RATE, hiss, samples_of, streamed

from harpynet import Recognizer, Result, Word
from harpynet.models.ctc.granite.model import GraniteModel
from harpynet.models.ctc.pieces import WordPieces
from harpynet.recognition import parts
from harpynet.recognition.live import cuts
from harpynet.recognition.live.cuts import Seam
from harpynet.results.result import Alternative
from harpynet.text.words import split_words

# Each word, and the chance of a stop if the audio ends with it.
STOPS = {"we": 0.5, "found": 0.96, "the": 0.96, "cat": 0.999, "katze": 0.999, "schläft": 0.999}
LABELS = ["<unk>", ".", *(f"▁{word}" for word in STOPS), *"abcdefghijklmnopqrstuvwxyz▁"]
HOP = 1280
ARPA = "\\data\\\nngram 1=3\n\n\\1-grams:\n-99 <s>\n-1 </s>\n-1 the\n\n\\end\\\n"


def spoken(*parts):
    """A word is three frames of its own tone and one of quiet. A number is seconds of pause."""
    pieces = []
    for part in 0.96, *parts:
        if not isinstance(part, str):
            pieces.append(np.zeros(round(part * RATE / HOP) * HOP))
            continue
        for word in part.split():
            cycles = 40 * (1 + list(STOPS).index(word))
            pieces += [0.3 * np.sin(2 * np.pi * cycles * np.arange(3 * HOP) / HOP), np.zeros(HOP)]
    samples = np.concatenate(pieces)
    return (samples + hiss(len(samples) / RATE)).astype(np.float32)


class Network:
    """As Granite does, it ends all that it hears with a stop. It takes part of a word for "we"."""

    def __init__(self):
        self.seconds = 0.0

    def __call__(self, samples):
        self.seconds += len(samples) / RATE
        spectra = np.abs(np.fft.rfft(samples.reshape(-1, HOP)))[:, 40::40][:, : len(STOPS)]
        is_loud = spectra.max(axis=1) > 10
        rows = np.full((len(spectra), len(LABELS)), 1e-9, np.float32)
        runs = np.flatnonzero(np.diff(is_loud, prepend=False, append=False)).reshape(-1, 2)
        for first, end in runs:
            word = spectra[first].argmax() if end - first == 3 else 0
            rows[first, 2 + word] = 0.999
        if len(runs) and first + 1 < len(rows):
            rows[first + 1, 1] = list(STOPS.values())[word]
        rows[:, 0] = 1 - rows.sum(axis=1)
        return rows


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    (path := tmp_path_factory.mktemp("lm") / "words.arpa").write_text(ARPA)
    return path


@pytest.fixture
def granite(lm, monkeypatch):
    monkeypatch.setattr(GraniteModel, "ngram_path", lm)
    networks = {"network": Network(), "lower_half": Network()}
    pieces = WordPieces(LABELS, blank=0)
    return Recognizer(GraniteModel(alphabet=pieces, log_probs=None, frame_seconds=0.08, **networks))


def finals(recognizer, samples, size=1600, partials=False):
    with recognizer.stream(RATE) as stream:
        stream.partials = partials
        for at in range(0, len(samples), size):
            stream.feed(samples[at : at + size])
        return stream.finish()


@pytest.mark.parametrize(
    ("said", "utterances"),
    [
        (["we found the cat", 0.7, "the cat", 2], ["We found the cat.", "The cat."]),
        (["we found the", 1.0, "cat", 2], ["We found the cat."]),
        (["we found the", 5.0, "cat", 2], ["We found the", "cat."]),
        (["we", 3.0, "found the", 3.0, "the cat", 2], ["We", "found the", "the cat."]),
        (["we found", 1.0, "the cat", 2], ["We found the cat."]),
        (["we found", 3.0, "the cat", 2], ["We found.", "The cat."]),
        (["we found the", 0.2], ["We found the."]),
    ],
)
def test_a_sentence_goes_on_over_a_pause(granite, said, utterances):
    result = finals(granite, spoken(*said))
    assert [one.text for one in result.utterances] == utterances
    assert [one.alternatives[0].text for one in result.utterances] == utterances
    in_a_file = granite.transcribe(spoken(*said), RATE)
    assert [w.start for w in result.words] == pytest.approx([w.start for w in in_a_file.words])


def test_a_whole_sentence_is_final_after_a_short_pause(granite):
    granite = granite.with_options(language="de")
    ((time, utterance),), _ = streamed(granite, spoken("we found the cat", 3))
    assert utterance.text == "We found the cat."
    assert time - (0.96 + 15 * 0.08) < 0.75


def test_a_halting_speaker_is_not_decoded_at_every_pause(granite):
    samples = spoken(*["the", 0.7] * 15, "cat")
    assert split_words(finals(granite, samples).text) == ["the"] * 15 + ["cat"]
    assert granite.model.network.seconds < 4 * len(samples) / RATE


def test_neither_chunks_nor_partial_words_change_the_result(granite):
    granite = granite.with_options(language="de")
    samples = spoken("we found the", 3, "cat", 0.7, "we found the cat " * 20, 1)
    result = finals(granite, samples)
    assert not granite.model.lower_half.seconds
    assert result.text == "We found the cat. We" + " found the cat we" * 19 + " found the cat."
    assert result == finals(granite, samples, 10**7) == finals(granite, samples, 777, True)


@pytest.mark.parametrize("model", [tone_ctc, tone_pieces, ToneWriter])
def test_speech_that_never_pauses_loses_and_gains_no_word(model, lm, monkeypatch):
    monkeypatch.setattr(cuts, "LONGEST", 9.0)
    words = np.random.default_rng(0).choice(["the", "window", "a", "afternoon", "so"], 70).tolist()
    recognizer = Recognizer(model(), **({} if model is ToneWriter else {"lm": lm}))
    result = finals(recognizer, tones(1, " ".join(words), 1))
    assert len(result.utterances) > 4
    assert split_words(result.text) == words
    for one, following in zip(result.utterances, result.utterances[1:], strict=False):
        assert one.words[-1].end <= one.start + one.duration + 1e-6 <= following.start + 2e-6


def timed(text, shift=0.0):
    return tuple(Word(w, n + shift, n + shift + 0.9, 0.5) for n, w in enumerate(text.split()))


@pytest.mark.parametrize("shift", [-0.9, 0, 0.9])
def test_a_seam_is_found_again_though_the_words_have_moved(shift):
    seam = Seam.among(timed("so we found the cat. And the dog"), 2, 6.5)
    assert seam.place_in(timed("so we found the cat and the dog ran", shift)) == 5


def test_each_side_of_a_seam_keeps_its_own_alternatives():
    rivals = Alternative("a b c d", 1), Alternative("x b c d", 2), Alternative("a b c y", 3)
    whole = Result(words=timed("a b c d"), duration=4, alternatives=rivals)
    (before,), (after,) = Seam(2.0).split([whole])
    assert [one.text for one in before.alternatives] == ["a b", "x b"]
    assert [one.text for one in after.alternatives] == ["c d", "c y"]


def test_partial_words_come_twice_a_second_at_a_steady_cost(granite):
    words = ["we", "found", "the", "cat"] * 20
    samples, shown = spoken(" ".join(words)), []
    with granite.with_options(language="de").stream(RATE) as stream:
        for at in range(0, len(samples), RATE // 2):
            shown.append(split_words(stream.feed(samples[at : at + RATE // 2]).text)[:-1])
    assert all(text == words[: len(text)] for text in shown)
    assert all(np.diff([len(text) for text in shown[3:-1]]) > 0)
    assert granite.model.lower_half.seconds < 6 * len(samples) / RATE


def test_no_model_is_loaded_for_partial_words_that_nobody_wants(granite, monkeypatch):
    monkeypatch.setattr(parts, "load_english_for_partials", None)
    assert finals(granite, spoken("we found the cat", 2)).text == "We found the cat."


@pytest.mark.slow
def test_the_words_so_far_choose_who_drafts(granite):
    """The toy hears nothing in real speech, and the English model nothing in tones."""
    with granite.stream(RATE) as stream:
        assert stream.feed(spoken("katze schläft " * 4)).text.startswith("Katze schläft katze")
        stream.feed(spoken("we found the cat " * 4, 1))
        stream.take_utterances()
        assert stream.feed(samples_of(DICTATION) / 10).text.startswith("We are going to the")
