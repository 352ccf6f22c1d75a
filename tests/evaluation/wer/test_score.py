import json
import random

import jiwer
import numpy as np
import pytest
from scipy import stats

import harpynet
from harpynet.errors import InputError
from harpynet.evaluation.wer.alignment import Pair
from harpynet.evaluation.wer.resampling import bootstrap_interval, paired_p_value
from harpynet.evaluation.wer.score import MAX_CHARACTERS, score_transcripts
from harpynet.evaluation.wer.slots import score_slots
from harpynet.evaluation.wer.systems import compare_scores


def random_texts(rng, count, longest):
    words = ["a", "an", "and", "the", "they", "café", "x"]
    return {str(n): " ".join(rng.choices(words, k=rng.randint(0, longest))) for n in range(count)}


@pytest.mark.slow
@pytest.mark.parametrize(("count", "longest"), [(2000, 12), (4, 1500)])
def test_totals_equal_jiwer(count, longest):
    rng = random.Random(count)
    references, hypotheses = random_texts(rng, count, longest), random_texts(rng, count, longest)
    ours = score_transcripts(references, hypotheses).to_dict()
    lists = list(references.values()), list(hypotheses.values())
    theirs = jiwer.process_words(*lists)
    for key in ("substitutions", "deletions", "insertions", "wer"):
        assert ours[key] == getattr(theirs, key)
    assert ours["cer"] == jiwer.cer(*lists)


@pytest.mark.parametrize("sclite", [False, True])
@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ("a b", "", (2, 0, 2, 0, 1.0)),
        ("", "a b", (0, 0, 0, 2, 2.0)),
        ("", "", (0, 0, 0, 0, 0.0)),
        ("a", "b", (1, 1, 0, 0, 1.0)),
        ("“HELLO, World!” I’d — go.", "hello world i'd go", (4, 0, 0, 0, 0.0)),
    ],
)
def test_edge_cases(reference, hypothesis, expected, sclite):
    c = score_transcripts({"u": reference}, {"u": hypothesis}, sclite=sclite).counts
    assert (c.words, c.substitutions, c.deletions, c.insertions, c.wer) == expected


def test_normalising_can_be_turned_off():
    score = score_transcripts({"u": "Hello, big world"}, {"u": "hello big world"}, normalise=False)
    assert score.counts.substitutions == 1


def test_a_missing_hypothesis_is_deleted_and_reported(caplog):
    score = score_transcripts({"u1": "a b", "u2": "c d e"}, {"u1": "a b"})
    assert (score.counts.deletions, score.missing) == (3, ("u2",))
    assert "'u2'" in caplog.text


def test_an_unknown_id_is_named():
    with pytest.raises(InputError, match="'u9'"):
        score_transcripts({"u1": "a"}, {"u1": "a", "u9": "b"})


def test_an_enormous_transcript_is_refused():
    with pytest.raises(InputError, match="limit"):
        score_transcripts({"u": "a " * MAX_CHARACTERS}, {"u": "a"})
    with pytest.raises(InputError, match="limit"):
        score_transcripts({"u": "a " * 100_001}, {"u": "a"}, sclite=True)


def test_speakers_confusions_and_sentence_errors():
    score = score_transcripts(
        {"1": "go to bed", "2": "to me", "3": "stop", "4": "yes"},
        {"1": "go two bed", "2": "two", "3": "stop", "4": "yes"},
        speakers={"1": "x", "2": "y", "3": "y", "4": None},
    )
    assert {name: counts.wer for name, counts in score.by_speaker.items()} == {
        "x": 1 / 3,
        "y": 2 / 3,
    }
    assert score.confusions(1) == [(Pair("substitution", "to", "two"), 2)]
    record = score.to_dict(alignments=True)
    assert record["ser"] == 0.5
    assert record["alignments"]["2"] == [["to", "two"], ["me", None]]
    assert json.loads(json.dumps(record)) == record


def test_the_interval_agrees_with_scipy_and_ignores_order():
    rng = np.random.default_rng(3)
    words = rng.integers(1, 30, 300)
    errors = rng.binomial(words, rng.beta(2, 5, 300))
    theirs = stats.bootstrap(
        (errors, words),
        lambda e, w, axis: e.sum(axis) / w.sum(axis),
        paired=True,
        method="percentile",
        random_state=rng,
    ).confidence_interval
    ours = bootstrap_interval(errors.tolist(), words.tolist())
    assert ours == pytest.approx(tuple(theirs), abs=0.002)
    assert ours == bootstrap_interval(errors[::-1].tolist(), words[::-1].tolist())
    assert bootstrap_interval([1], [5]) is None


@pytest.mark.parametrize(
    "differences", [[1, 2, -1, 3, 0, 1, 1, -2, 4, 1], [1] * 5, [1, -1], [0, 0]]
)
def test_the_paired_test_agrees_with_the_exact_one(differences):
    exact = stats.permutation_test(
        (differences,), np.sum, permutation_type="samples", n_resamples=np.inf
    ).pvalue
    assert paired_p_value(differences) == pytest.approx(exact, abs=0.015)


def test_comparing_two_systems():
    references = {str(n): "a b c d" for n in range(20)}
    worse = score_transcripts(references, dict.fromkeys(references, "a b"))
    better = score_transcripts(references, dict.fromkeys(references, "a b c") | {"0": "a"})
    comparison = compare_scores(worse, better)
    assert (comparison.wer_difference, comparison.better, comparison.worse) == (-18 / 80, 19, 1)
    assert comparison.p_value < 0.001
    assert comparison.interval[1] < 0
    with pytest.raises(InputError, match="different utterances"):
        harpynet.compare([worse, score_transcripts({"0": "a"}, {"0": "a"})])


def test_an_order_is_right_only_when_every_slot_is():
    wanted = {"size": "Twelve  ounce", "drink": "latte"}
    score = score_slots(
        dict.fromkeys(["right", "wrong", "extra", "absent"], wanted),
        {
            "right": {"drink": "LATTE", "size": "twelve ounce "},
            "wrong": wanted | {"drink": "mocha"},
            "extra": wanted | {"milk": "cream"},
        },
    )
    assert score.accuracy == 0.25
    assert score.wrong["wrong"] == {"drink": ("latte", "mocha")}
    assert score.errors_by_slot == {"drink": 2, "milk": 1, "size": 1}
