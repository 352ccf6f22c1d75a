"""Finds a data set's best weights, its cheapest good beam, and its rejection threshold.

Every figure comes from decoding the whole set, so `evaluate` will repeat it.
"""

import contextlib
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError, OptionError
from harpynet.evaluation.explain.decoding import OnDecoded, in_effect, plain_transcriber
from harpynet.evaluation.provenance import provenance
from harpynet.evaluation.saving import sparing_inputs
from harpynet.evaluation.tune.outcome import WORD_ERRORS, Point, Tuning, beam_plot
from harpynet.evaluation.tune.trials import Bench, Trial
from harpynet.evaluation.wer.measures import DataSet, has_markup, read_test_set
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser, WordMap
from harpynet.evaluation.wer.resampling import paired_p_value
from harpynet.evaluation.wer.score import scoring_record
from harpynet.evaluation.wer.suggestion import suggest_english
from harpynet.recognition.recognizer import Recognizer, as_recognizer
from harpynet.recognition.saved_settings import write_settings
from harpynet.settings import MAX_WEIGHT, Settings
from harpynet.storage.files import PathLike, written_whole

WEIGHT_STEPS = (0.4, 0.2)  # as shares of the LM weight
MOST_MOVES = 6  # for each size of step
BEAM_STEP = 1.15
MOST_WIDER, MOST_NARROWER = 4, 14  # steps of the beam
FEWEST_PATHS = 25
THRESHOLDS = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def tune(
    set: DataSet,
    recognizer: Recognizer | PathLike | None = None,
    *,
    output: PathLike | None = None,
    loss: float = 2.0,
    plot: PathLike | None = None,
    split: str | None = None,
    ref_column: str | None = None,
    normaliser: str | None = None,
    word_map: WordMap = None,
    progress: OnDecoded = None,
) -> Tuning:
    """Find the settings that suit a data set, as `harpynet tune` does with these options.

    The arguments are as for `evaluate`. A setting that the recogniser was given is held at that
    value. `loss` is in per cent. The settings are saved in `output`, and the beams drawn in `plot`.
    """
    if not 0 <= loss <= 1000:
        raise OptionError(f"--loss must be from 0 to 1000 per cent, not {loss}")
    if plot and (Path(plot).suffix.lower() != ".svg" or plot == output):
        raise OptionError(f"{plot}: the plot is an SVG file of its own; give it a name.svg")
    if output and (Path(output).is_dir() or not Path(output).parent.is_dir()):  # before the work
        raise InputError(f"{output}: cannot be written; name a file in a folder that exists")
    recognizer = as_recognizer(recognizer)
    with (
        sparing_inputs([output, plot], set, recognizer.arguments),
        written_whole(plot) if plot else contextlib.nullcontext() as picture,
    ):
        chosen, utterances = (
            Normaliser(normaliser, word_map),
            read_test_set(set, split, ref_column),
        )
        tuning = tune_set(
            recognizer,
            utterances,
            loss=loss / 100,
            held=recognizer.options.given,
            normaliser=chosen,
            progress=progress,
        )
        if output:
            write_settings(tuning.after, output, recognizer.parts.model_name)
        if picture:
            picture.write(beam_plot(tuning))
    suggest_english(tuning.transcripts, chosen)
    counting = scoring_record(chosen, False, has_markup(utterances))
    return replace(tuning, provenance=provenance(recognizer) | counting)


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
        held=held,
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
