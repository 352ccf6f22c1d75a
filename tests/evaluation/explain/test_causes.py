"""Causes on random small tasks, against a plain Viterbi decoder."""

import dataclasses
import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest
from slow_decoder import random_task, slow_viterbi

from harpynet.corpus.utterance import Utterance
from harpynet.evaluation.explain.causes import Examiner
from harpynet.evaluation.explain.comparison import Comparison
from harpynet.evaluation.explain.intersection import Vocabulary, intersect, split_reference
from harpynet.evaluation.explain.page.search_picture import distance_panel, marks_of
from harpynet.features.front_end import FrontEnd
from harpynet.models.calibration import bundled_calibration
from harpynet.models.costs import PrecomputedScorer
from harpynet.recognition.frame_transcriber import FrameTranscriber
from harpynet.recognition.live.search import LiveDictation
from harpynet.recognition.pipeline import KnownLength, Pipeline, Source
from harpynet.recognition.tasks import Dictation
from harpynet.report.panels import Scale
from harpynet.search.engine import Engine
from harpynet.segmentation.segments import ScoredSegment
from harpynet.settings import Pruning, Settings

pytestmark = pytest.mark.slow

ROUNDING = 0.02
NARROW = [Pruning(beam=3), Pruning(beam=9), Pruning(max_active=2), Pruning(beam=12, max_active=8)]


@pytest.fixture(autouse=True)
def without_retries(monkeypatch):
    """So that what is explained is the search under the pruning given."""
    monkeypatch.setattr("harpynet.search.engine.RETRIES", 0)


def examine(task, words, pruning, *segments, tracing=False):
    """The task's costs stand in for the audio."""
    network = task.decoder().network
    settings = Settings(
        beam=pruning.beam, max_active=pruning.max_active, **dataclasses.asdict(task.objective)
    )
    model = SimpleNamespace(
        written=lambda *_: None,
        word_evidence=lambda *_: None,
        frame_seconds=0.01,
        front_end=FrontEnd(),
        calibration=bundled_calibration(),
    )
    scorer, engine = PrecomputedScorer(network.columns), Engine.of(network, 0.01, settings)
    transcriber = FrameTranscriber(model, scorer, engine, Dictation(model), LiveDictation)
    parts = [
        ScoredSegment(100 * index, np.zeros(len(costs)), costs)
        for index, costs in enumerate(segments or [task.costs])
    ]
    examiner = Examiner(Pipeline(model, None, transcriber), Vocabulary(network), tracing)
    return examiner.examine(Utterance("u", "", " ".join(words)), Source(parts, KnownLength(10.0)))


def references(task, count=3):
    """The best sentence and close rivals, which narrow searches lose and which can be said."""
    search = task.decoder().start(lattice_beam=20)
    search.advance(task.costs)
    lattice = search.finish().lattice
    return [
        p.text.split() for p in itertools.islice(lattice.hypotheses() if lattice else (), count)
    ]


def best_path(task, words):
    network = task.decoder().network
    costs = [task.costs[:, network.columns]]
    within = intersect(Vocabulary(network), words)
    return within.best_path(task.objective, costs) if within.is_sentence else None


@pytest.mark.parametrize("seed", range(60))
def test_the_reference_costs_what_a_plain_decoder_says(seed):
    task, rng = random_task(seed, n_frames=10), np.random.default_rng(seed)
    for words in [*references(task, 2), rng.choice(list(task.lexicon), seed % 4).tolist()]:
        path = best_path(task, words)
        cost = path.cost if path else math.inf
        assert cost == pytest.approx(slow_viterbi(task, words), abs=ROUNDING)


def test_an_exact_search_has_no_search_cause():
    tasks = [random_task(seed, n_frames=25) for seed in range(30)]
    cases = [(task, words) for task in tasks for words in references(task, 5)[1:]]
    assert len(cases) > 40
    for task, words in cases:
        found = examine(task, words, Pruning())
        assert found.reason.cause == "model"
        assert {stretch.reason.cause for stretch in found.stretches} == {"model"}
        assert sum(stretch.errors for stretch in found.stretches) == found.alignment.errors


def test_a_narrow_search_has_it_where_a_plain_decoder_does_and_the_advice_works():
    seen = []
    for seed in range(40):
        task = random_task(seed, n_frames=12)
        decoder = task.decoder()
        for words in references(task, 2):
            wanted = slow_viterbi(task, words)
            for pruning in NARROW:
                heard, found = (
                    decoder.decode(task.costs, pruning),
                    examine(task, words, pruning),
                )
                if heard.text.split() == words:
                    assert found.reason is None
                    continue
                gap = wanted - heard.cost if heard.complete else -math.inf
                if abs(gap) > ROUNDING:
                    assert found.reason.cause == ("search" if gap < 0 else "model")
                if heard.complete:
                    assert found.reason.difference.total == pytest.approx(gap, abs=ROUNDING)
                if found.reason.cause == "search":
                    again = decoder.decode(task.costs, found.reason.advised)
                    assert found.reason.advised is not None
                    assert again.complete and again.cost <= wanted + ROUNDING
                    assert 0 <= found.reason.lost_at < 0.12
                seen.append((found.reason.cause, found.reason.limit))
    assert all(seen.count(("search", limit)) > 10 for limit in ("beam", "max-active"))
    assert seen.count(("model", None)) > 10


@pytest.mark.parametrize("pruning", [Pruning(beam=10), Pruning(max_active=4)], ids=["Δ", "k"])
def test_the_words_the_marks_and_the_line_tell_one_story(pruning):
    several = 0
    for seed in range(1, 40, 2):
        task = random_task(seed, n_frames=90)
        words = task.decoder().decode(task.costs).text.split()
        found = examine(task, words, pruning, tracing=True)
        if found.verdict != "search":
            continue
        if pruning.beam == math.inf:
            estimates = (str(s.reason) for s in found.stretches if s.reason.cause == "search")
            assert all("; it needed a higher --max-active" in text for text in estimates)
        found = found.with_one_remedy()
        (trace,), marks = found.traces, marks_of(found)
        losses = [mark.time for mark in marks if mark.cause == "search"]
        reasons = [found.reason, *(s.reason for s in found.stretches if s.reason.cause == "search")]
        assert found.reason.lost_at == losses[0]
        assert {reason.lost_at for reason in reasons} <= {*losses}
        assert all(r.needed_beam is None or r.needed_beam >= pruning.beam for r in reasons)
        told = " ".join(map(str, reasons))
        assert told.count("finds it") + told.count("it needed") == 1
        several += len(losses) > 1

        # The line is inside the beam up to the first mark, and all of it is on the scale.
        behind, _, width = trace.replay
        assert (behind < width)[trace.times < marks[0].time].all()
        scale = distance_panel([trace], Scale(0, 10, 0, 100), 100, 0).y
        assert scale.low <= behind.min() and behind.max() < scale.high
    assert several >= 3


def test_the_replay_tells_which_beam_keeps_a_path():
    """The best path is found if the replay has it inside the beam, and seldom if it does not."""
    outcomes = []
    for seed in range(60):
        task = random_task(seed, n_frames=14)
        task.objective = dataclasses.replace(task.objective, word_penalty=1)
        decoder = task.decoder()
        if not (sentences := references(task, 1)):
            continue
        path, costs = best_path(task, sentences[0]), [task.costs[:, decoder.network.columns]]
        for beam in 4, 8, 12, 16, 24, math.inf:
            search = decoder.start(Pruning(beam=beam))
            search.advance(task.costs)
            outcome = search.finish()
            replay = Comparison(decoder, costs, outcome, path).replayed
            if beam == math.inf:
                assert replay.behind.min() >= 0
            kept = outcome.best.complete and outcome.best.cost == path.cost
            outcomes.append((replay.needed.max() < beam, kept))
    assert (True, False) not in outcomes
    assert min(outcomes.count((True, True)), outcomes.count((False, False))) > 80
    assert outcomes.count((False, True)) < 0.1 * len(outcomes)


@pytest.mark.parametrize("seed", [1, 3, 7, 9, 11, 13])
def test_words_are_split_among_segments_at_the_least_cost(seed):
    task = random_task(seed, n_frames=27)
    network = task.decoder().network
    parts = [dataclasses.replace(task, costs=costs) for costs in np.split(task.costs, 3)]
    words = [word for part in parts for word in references(part, 1)[0][:1]]

    def total(cuts):
        shares = itertools.pairwise(cuts)
        return sum(slow_viterbi(p, words[a:b]) for p, (a, b) in zip(parts, shares, strict=True))

    blocks = [[part.costs[:, network.columns]] for part in parts]
    cuts = split_reference(Vocabulary(network), task.objective, words, [[], [], []], blocks)
    every = itertools.combinations_with_replacement(range(len(words) + 1), 2)
    least = min(total([0, *inner, len(words)]) for inner in every)
    assert total(cuts) == pytest.approx(least, abs=ROUNDING)


def test_an_unknown_word_does_not_hide_a_search_error_elsewhere():
    both = 0
    for seed in range(1, 40, 2):
        task = random_task(seed, n_frames=120)
        first, second = np.split(task.costs, 2)
        exact = [task.decoder().decode(costs).text.split() for costs in (first, second)]
        words = ["zebra", *exact[0][1:], *exact[1]]
        found = examine(task, words, Pruning(beam=14), first, second)
        assert (found.reason.cause, found.reason.missing) == ("vocabulary", ("zebra",))
        assert sum(stretch.errors for stretch in found.stretches) == found.alignment.errors
        both += {"vocabulary", "search"} <= {stretch.reason.cause for stretch in found.stretches}
    assert both >= 3


def test_the_shares_of_a_model_error_are_those_of_the_homophones():
    task = random_task(2, n_frames=12)
    task.arcs = [(0, "w0", 1, 0.5), (0, "homophone", 1, 2.0)]
    task.finals, task.start, task.lexicon["w0"] = {1: 0.0}, 0, task.lexicon["homophone"]
    gap = examine(task, ["homophone"], Pruning()).reason.difference
    assert gap.language == pytest.approx(1.5 * task.objective.lm_weight)
    assert gap.acoustic == pytest.approx(0, abs=ROUNDING)


def test_each_stretch_is_judged_as_if_those_before_it_had_been_right():
    """A reference made dearer early on is lost at the same place later, by as much."""
    compared = 0
    for seed in range(1, 60, 2):
        task = random_task(seed, n_frames=90)
        best = task.decoder().decode(task.costs).text.split()
        if len(best) < 8:
            continue
        reasons = [
            {s.start: s.reason for s in found.stretches if s.reason.cause == "search"}
            for first in (best[0], "w2" if best[0] == "w3" else "w3")
            for found in [examine(task, [first, *best[1:]], Pruning(beam=10))]
        ]
        for start in reasons[0].keys() & reasons[1].keys():
            one, other = reasons[0][start], reasons[1][start]
            if start > 0.3 and one.difference and one.difference == other.difference:
                assert one.lost_at == other.lost_at
                assert one.needed_beam == pytest.approx(other.needed_beam)
                compared += 1
    assert compared >= 5
