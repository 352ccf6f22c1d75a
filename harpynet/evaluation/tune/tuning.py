"""Finds a data set's best weights, its cheapest good beam, and its rejection threshold.

Every figure comes from decoding the whole set, so `evaluate` will repeat it.
"""

import contextlib
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from harpynet.corpus.markup import Text
from harpynet.corpus.utterance import Utterance
from harpynet.errors import OptionError
from harpynet.evaluation.explain.decoding import OnDecoded, in_effect, plain_transcriber
from harpynet.evaluation.explain.findings import flags
from harpynet.evaluation.tune.trials import Bench, Trial
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.evaluation.wer.score import paired_p_value
from harpynet.recognition.recognizer import Recognizer
from harpynet.report.markup import Markup, tag
from harpynet.report.panels import BLUE, GREY, RED, Panel, Scale, drawing, label
from harpynet.settings import MAX_WEIGHT, Settings

FORMAT_VERSION = 1
WORD_ERRORS = "Word errors"
WEIGHT_STEPS = (0.4, 0.2)  # as shares of the LM weight
MOST_MOVES = 6  # for each size of step
BEAM_STEP = 1.15
MOST_WIDER, MOST_NARROWER = 4, 14  # steps of the beam
FEWEST_PATHS = 25
THRESHOLDS = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Point(NamedTuple):
    """One beam, under the tuned weights."""

    settings: Settings
    rate: float  # of errors
    search_errors: int  # utterances for which another beam found a cheaper path
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Tuning:
    before: dict[str, float]
    after: dict[str, float]
    rates: tuple[float, float]  # of errors, before and after
    p_value: float  # of that difference
    measure: str
    size: int  # what the rates are shares of
    points: list[Point]  # in order of Δ and then of k
    chosen: Point
    n_foreign: int  # utterances from outside the grammar
    n_unread: int
    transcripts: Sequence[tuple[Text, Text]] = ()  # references, and what was heard before

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return {
            "measure": "wer" if self.measure == WORD_ERRORS else "wrong_slots",
            "before": {"settings": self.before, "error_rate": self.rates[0]},
            "after": {"settings": self.after, "error_rate": self.rates[1]},
            "p_value": self.p_value,
            "size": self.size,
            "beams": [
                {
                    "beam": point.settings.beam,
                    "max_active": point.settings.max_active,
                    "error_rate": point.rate,
                    "search_errors": point.search_errors,
                    "search_seconds": point.seconds,
                    "chosen": point is self.chosen,
                }
                for point in self.points
            ],
            "out_of_grammar_utterances": self.n_foreign,
            "unreadable_utterances": self.n_unread,
            "version": FORMAT_VERSION,
        }


def tune_set(
    recognizer: Recognizer,
    utterances: Sequence[Utterance],
    *,
    loss: float,
    held: Collection[str] = (),
    normaliser: Normaliser = DEFAULT,
    progress: OnDecoded = None,
) -> Tuning:
    """The beam may make the share `loss` more errors than the best beam tried. The settings
    named in `held` keep their values, and the others start from the recogniser's."""
    if reason := recognizer.model.unsupported.get("tune"):
        raise OptionError(reason)
    if recognizer.options.numerals:
        raise OptionError("tune counts the words that the search finds; leave out --numerals")
    transcriber = plain_transcriber(pipeline := recognizer.parts.pipeline, "tune")
    with contextlib.closing(Bench(pipeline, utterances, progress, normaliser)) as bench:
        first = bench.run(transcriber.settings.changed(nbest=1))
        weighted = best_weights(bench, first, held)
        beams = try_beams(bench, weighted, loss, held)
        last = chosen = cheapest(beams, loss)
        if bench.n_foreign and "min_confidence" not in held:
            last = best_threshold(bench, chosen)

    beams.sort(key=_width)
    least = [min(costs) for costs in zip(*(trial.costs for trial in beams), strict=True)]
    points = [
        Point(t.settings, t.rate, sum(map(float.__gt__, t.costs, least)), t.seconds) for t in beams
    ]
    return Tuning(
        before=in_effect(transcriber, first.settings),
        after=in_effect(transcriber, last.settings),
        rates=(first.rate, last.rate),
        p_value=paired_p_value([*map(int.__sub__, last.errors_of, first.errors_of)]),
        measure=WORD_ERRORS if bench.by_words else "Wrong slots",
        size=last.size,
        points=points,
        chosen=points[beams.index(chosen)],
        n_foreign=bench.n_foreign,
        n_unread=bench.n_unread,
        transcripts=bench.transcripts,
    )


def best_weights(bench: Bench, best: Trial, held: Collection[str]) -> Trial:
    """A pattern search: move while some neighbour has fewer errors, then take smaller steps."""
    scale = max(best.settings.lm_weight, 0.25)
    for step in WEIGHT_STEPS:
        moves = {"lm_weight": step * scale / 2, "word_penalty": 2 * step * scale}
        ways = [(n, sign * by) for n, by in moves.items() if n not in held for sign in (1, -1)]
        for _ in range(MOST_MOVES):
            for way in ways:
                name, value = way[0], round(getattr(best.settings, way[0]) + way[1], 3)
                is_allowed = abs(value) <= MAX_WEIGHT and (value >= 0 or name == "word_penalty")
                if not best.errors or not is_allowed:
                    continue
                trial = bench.run(best.settings.changed(**{name: value}))
                if trial.errors < best.errors:
                    best, ways = trial, [way, *(other for other in ways if other != way)]
                    break
            else:
                break
    return best


def try_beams(bench: Bench, start: Trial, loss: float, held: Collection[str]) -> list[Trial]:
    """Widen Δ and k while that pays, narrow Δ until that hurts, and then do the same with k."""
    settings, trials = start.settings, [start]
    moves_beam = "beam" not in held and math.isfinite(settings.beam)
    moves_k = "max_active" not in held and settings.max_active > 0

    def at(step: int) -> Settings:
        beam = float(f"{settings.beam * BEAM_STEP**step:.3g}")
        k = min(settings.max_active << max(step, 0), 2**30)
        return settings.changed(
            beam=beam if moves_beam else None, max_active=k if moves_k else None
        )

    def descend(ladder: Iterator[Settings], patience: int) -> None:
        for rung in ladder:
            trials.append(bench.run(rung))
            if not (patience := patience - (trials[-1].errors > _allowed(trials, loss))):
                return

    for step in range(1, MOST_WIDER + 1 if moves_beam or moves_k else 0):
        trials.append(bench.run(at(step)))
        if trials[-2].errors <= _allowed(trials[-1:], loss / 2):
            break
    if moves_beam:
        descend((at(-step) for step in range(1, MOST_NARROWER + 1)), patience=3)
    if moves_k:
        chosen = cheapest(trials, loss).settings
        halves = (chosen.max_active >> step for step in range(1, 31))
        descend((chosen.changed(max_active=k) for k in halves if k >= FEWEST_PATHS), patience=1)
    return list({trial.settings: trial for trial in trials}.values())


def best_threshold(bench: Bench, start: Trial) -> Trial:
    """The middle one of those with fewest errors, unless the present one is as good."""
    trials = [bench.run(start.settings.changed(min_confidence=value)) for value in THRESHOLDS]
    fewest = min(trial.errors for trial in trials)
    best = [trial for trial in trials if trial.errors == fewest]
    return best[len(best) // 2] if fewest < start.errors else start


def _allowed(trials: Sequence[Trial], loss: float) -> float:
    return (1 + loss) * min(trial.errors for trial in trials)


def cheapest(trials: Sequence[Trial], loss: float) -> Trial:
    """A limit that saves next to nothing is only a risk, so near ties go to the earlier trial."""
    best = min(trials, key=lambda trial: trial.errors)
    good = [t for t in trials if t.errors + _margin(t, best) <= _allowed(trials, loss)]
    least = min(trial.work for trial in good)
    return next(trial for trial in good if trial.work <= 1.05 * least)


def _margin(trial: Trial, best: Trial) -> float:
    """A standard error of their difference. Without it, the narrowest lucky beam would win."""
    differences = np.subtract(trial.errors_of, best.errors_of)
    return float(differences.std() * math.sqrt(len(differences)))


def _width(trial: Trial) -> tuple[float, float]:
    return trial.settings.beam, trial.settings.max_active or math.inf


# ── The plot of `tune --plot`: errors, search errors and time against the beam ────────────────────

WIDTH, GAP, TOP, BOTTOM = 230, 60, 30, 220  # pixels


def beam_plot(tuning: Tuning) -> bytes:
    """Where Δ was held, the plot is against k."""
    points, chosen = tuning.points, tuning.chosen.settings
    by_beam = len({point.settings.beam for point in points}) > 1
    xs = [point.settings.beam if by_beam else point.settings.max_active for point in points]
    columns = {
        f"{tuning.measure}, %": [100 * point.rate for point in points],
        "Utterances with a search error": [float(point.search_errors) for point in points],
        "Search time, CPU seconds": [point.seconds for point in points],
    }
    parts = []
    for index, (title, ys) in enumerate(columns.items()):
        left = GAP + index * (WIDTH + GAP)
        low, high = _padded(ys)
        panel = Panel(
            Scale(*_padded(xs), left, left + WIDTH), Scale(0 if index else low, high, BOTTOM, TOP)
        )
        parts += [
            panel.frame(title),
            *panel.axis(spacing=28 if by_beam else 45),
            *_marks(panel, points, xs, ys, by_beam),
        ]
        parts.append(label("Beam Δ, nats" if by_beam else "k", left + WIDTH / 2, BOTTOM + 32))
        at = [point.settings for point in points].index(chosen)
        parts.append(panel.dot(xs[at], ys[at], 7, "chosen", fill="none", stroke=RED))
    key = tag("tspan", f"Ringed: {flags(chosen.pruning)}, the choice.", fill=RED)
    hollow = " Hollow: the same Δ with a smaller k." if by_beam else ""
    parts.append(tag("text", key, hollow, x=GAP, y=BOTTOM + 56, fill=GREY))
    about = "Errors, search errors and time against the beam"
    width, namespace = 3 * (WIDTH + GAP) + 20, "http://www.w3.org/2000/svg"
    return f"{drawing(width, BOTTOM + 68, about, *parts, xmlns=namespace)}\n".encode()


def _marks(
    panel: Panel, points: Sequence[Point], xs: list[float], ys: list[float], by_beam: bool
) -> Iterator[Markup]:
    widest = dict(zip(xs, ys, strict=True))  # points are in order of Δ and then of k
    yield panel.line(list(widest), list(widest.values()), BLUE, stroke_width=1.5)
    for point, x, y, next_x in zip(points, xs, ys, [*xs[1:], math.inf], strict=True):
        fill = "white" if by_beam and x == next_x else BLUE
        yield panel.dot(
            x, y, 3, f"{flags(point.settings.pruning)}: {y:.4g}", fill=fill, stroke=BLUE
        )


def _padded(values: Sequence[float]) -> tuple[float, float]:
    margin = 0.06 * (max(values) - min(values)) or 1
    return max(0, min(values) - margin), max(values) + margin
