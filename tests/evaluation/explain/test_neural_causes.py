"""`explain` and `tune` with toy CTC and encoder-decoder models."""

import dataclasses

import numpy as np
import pytest
from neural_fakes import PIECES, ToneWriter, piece_spikes, spikes, tone_ctc, tone_pieces, tones
from small_sets import write_set

from harpynet import OptionError, Recognizer
from harpynet.evaluation.explain.explanation import explain_set
from harpynet.evaluation.explain.findings import ONLY_WRITING
from harpynet.evaluation.explain.page.errors_page import errors_page
from harpynet.evaluation.tune.tuning import tune_set
from harpynet.evaluation.wer.measures import read_test_set
from harpynet.evaluation.wer.normaliser import BASIC
from harpynet.models.ctc.pieces import WordPieces

ARPA = "\\data\\\nngram 1=5\n\\1-grams:\n-1 </s>\n-9 <s>\n-1 the\n-1 cat\n-1 sat\n\\end\\\n"


@pytest.fixture
def lm(tmp_path):
    (tmp_path / "lm.arpa").write_text(ARPA)
    return tmp_path / "lm.arpa"


def utterances(folder, *entries):
    return read_test_set(write_set(folder, *entries))


@pytest.mark.parametrize(
    ("plain", "doubtful"),
    [
        (tone_ctc, spikes("the zog sat ", doubts=[(5, "a", 5.0)])),
        (tone_pieces, piece_spikes(PIECES, "▁the ▁z o g ▁s a t", doubts=[(2, "a", 5.0)])),
    ],
)
def test_ctc_can_spell_any_word_that_its_alphabet_can(tmp_path, lm, plain, doubtful):
    model = dataclasses.replace(plain(), log_probs=lambda _: doubtful)
    audio = tones(0.3, "the zog sat", 0.3)
    data = utterances(tmp_path, (audio, "the zog sat"), (audio, "the z9g sat"))
    explanation = explain_set(Recognizer(model, lm=lm), data, tracing=True)
    spelled, unspellable = explanation.findings
    assert [(s.said, s.heard, s.reason.cause) for s in spelled.stretches] == [
        ("zog", "zag", "model")
    ]
    assert spelled.reason.difference.acoustic == pytest.approx(5, abs=0.01)
    assert [word.word for word in spelled.traces[0].reference] == ["the", "zog", "sat"]
    assert unspellable.reason.missing == ("z9g",)
    assert "pause_cost" not in explanation.settings
    assert b"&lt;+" not in errors_page(explanation, "toy")


def explained(folder, lm, written, said, doubts=()):
    """By a model that has marks, and is sure of these pieces."""
    labels = [*PIECES[:-1], ",", ".", "<pad>"]
    scores = piece_spikes(labels, written, doubts)
    model = dataclasses.replace(
        tone_pieces(), alphabet=WordPieces(labels), log_probs=lambda _: scores
    )
    data = utterances(folder, (tones(0.3, "the zog sat down", 0.3), said))
    return explain_set(Recognizer(model, lm=lm), data, normaliser=BASIC, tracing=True)


@pytest.mark.parametrize(
    ("written", "said"),
    [("▁the ▁z . o . g", "the zog"), ("▁the ▁z , o g", "the zog"), ("▁the ▁z o g", "the z.og")],
)
def test_right_letters_with_other_marks_are_put_down_to_the_writing(tmp_path, lm, written, said):
    explanation = explained(tmp_path, lm, written, said)
    (found,) = explanation.findings
    assert [str(one.reason) for one in (found, *found.stretches)] == [ONLY_WRITING] * 2
    assert "only capitals or marks differ" in explanation.advice[0]
    assert "the sound" not in explanation.advice[0]
    assert b"<audio" in errors_page(explanation, "toy")


def test_marks_and_a_mishearing_in_one_utterance_have_a_reason_each(tmp_path, lm):
    (found,) = explained(tmp_path, lm, "▁z . o g ▁the ▁c a t", "zog the sat").findings
    marks, mishearing = (stretch.reason for stretch in found.stretches)
    assert marks.note == ONLY_WRITING and mishearing.difference.acoustic > 10


@pytest.mark.parametrize("lost", [2, 5])
def test_the_loss_of_one_repeated_word_has_its_cost_whichever_is_blamed(tmp_path, lm, lost):
    written, doubts = "▁z o ▁the ▁the ▁the ▁the ▁s a t", [(lost, "<pad>", 5.0)]
    (found,) = explained(tmp_path, lm, written, "zo the the the the sat", doubts).findings
    assert [s.reason.difference.acoustic for s in found.stretches] == [pytest.approx(5, abs=0.01)]


def test_tuning_runs_a_ctc_network_once(tmp_path, lm):
    plain, calls = tone_ctc(), []
    model = dataclasses.replace(plain, log_probs=lambda x: calls.append(x) or plain.log_probs(x))
    said = [(tones(0.3, "the cat", 0.3), "the cat"), (tones(0.3, "cat sat", 0.3), "cat sit")]
    tuning = tune_set(Recognizer(model, lm=lm), utterances(tmp_path, *said), loss=0.02)
    assert (len(calls), tuning.rates) == (2, (0.25, 0.25))
    assert len(tuning.points) > 3


class GardenPath(ToneWriter):
    """It writes " b", which starts worse, for less than " a"."""

    def encode(self, samples, hints):
        encoded = super().encode(samples, hints)
        chances = {"": {" ": 1}, " ": {"a": 0.6, "b": 0.4}, " a": {"\0": 0.3}, " b": {"\0": 0.9}}

        def call(_, prefixes):
            rows = np.full((len(prefixes), 128), 1e-4, np.float32)
            for row, prefix in zip(rows, prefixes, strict=True):
                for token, chance in chances.get(self.text(prefix), {}).items():
                    row[ord(token)] = chance
            return np.log(rows)

        encoded.__class__ = type("Forked", (type(encoded),), {"__call__": call})
        return encoded


def test_a_greedy_writer_makes_a_search_error_and_a_wide_one_a_model_error(tmp_path):
    audio = tones(0.3, "a", 0.3)
    data, gap = utterances(tmp_path, (audio, "b"), (audio, "a")), np.log(0.36 / 0.18) / 3
    greedy = explain_set(Recognizer(GardenPath(), max_active=1), data)
    reason = greedy.findings[0].reason
    assert (reason.cause, reason.limit, reason.advised.max_active) == ("search", "max-active", 2)
    assert reason.score_difference == pytest.approx(-gap, abs=1e-4)
    assert b"<audio" in errors_page(greedy, "toy")
    assert greedy.trial[1:] == (1, 1, 1) and str(reason).endswith("finds it")
    right, wrong = explain_set(Recognizer(GardenPath(), max_active=2), data).findings
    assert (right.reason, wrong.reason.cause) == (None, "model")
    assert wrong.reason.score_difference == pytest.approx(gap, abs=1e-4)


def test_each_window_of_a_writer_has_its_own_reason(tmp_path):
    audio = tones(0.3, "the cat", 4.0, "a dog", 4.0, "sat down", 0.3)
    data = utterances(tmp_path, (audio, "the bat a dog sat town"), (np.zeros(8000), "hello"))
    long, silent = explain_set(Recognizer(ToneWriter()), data).findings
    assert [(s.said, s.reason.cause) for s in long.stretches] == [
        ("bat", "model"),
        ("town", "model"),
    ]
    assert "no speech" in str(silent.reason)


def test_tune_refuses_a_writer(monkeypatch):
    with pytest.raises(OptionError, match="cannot be done with Whisper"):
        tune_set(Recognizer(ToneWriter()), [], loss=0)
