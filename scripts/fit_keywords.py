"""Fits the `keyword` weights of a model's calibration.

    python scripts/fit_keywords.py DATA -o FILE [--model NAME]

The weights are fitted to phrases cut from read speech, half of it in noise, and to no wake word.
The intercept is then moved until the default sensitivity gives those phrases FALSE_ALARMS, if the
search proposes that many.
The model's present weights and the new ones are then checked on the wake words, each with a few
amounts added to its intercept.
"""

import itertools
import logging

import numpy as np
from scipy.optimize import minimize

from common import speech_sets as sets
from common.calibrating import add_output, named, rows_of, save
from common.options import add_model, add_step, data_parser
from harpynet import Recognizer, load_model

N_PHRASES = 300
# An hour, for each phrase. Everyday phrases have many near homophones, and names have fewer.
FALSE_ALARMS = 0.2
SHIFTS = -1, -0.5, 0, 0.5, 1, 1.5


def examples(recognizer, clips):
    """The evidence for phrases that were said, and for those that were not."""
    spotter, said, unsaid = recognizer.parts.transcriber, [], []
    names = recognizer.model.calibration.keyword
    for clip in clips:
        found = {}
        for segment in sets.segments(recognizer, clip):
            for sighting, evidence in spotter.candidates(segment):
                found.setdefault(spotter.phrases[sighting.phrase], []).append(evidence)
        for phrase, rows in found.items():
            if sets.says(clip, phrase):
                said.append(min(rows, key=lambda row: row["phone_excess"]))
            elif phrase.rstrip("s") not in (clip.utterance.text or "").lower():
                unsaid += rows
    return [
        np.reshape([rows_of(one, names) for one in kind], (-1, len(names)))
        for kind in (said, unsaid)
    ]


def fit(said, unsaid, keyword_hours):
    def loss(x):
        errors = np.logaddexp(0, -said @ x).sum() + np.logaddexp(0, unsaid @ x).sum()
        return errors + 0.05 * x[1:] @ x[1:]

    weights = minimize(loss, np.zeros(said.shape[1])).x
    if (allowed := round(FALSE_ALARMS * keyword_hours)) < len(unsaid):
        weights[0] -= np.sort(unsaid @ weights)[-1 - allowed]
    return weights.round(3)


def check(data, model, step, candidates):
    spotter, clean = Recognizer(model, keywords=sets.WAKE_WORDS), sets.load(data, "wake-dev", step)
    other = [c for name in [*sets.READ_SETS, "coffee-dev"] for c in sets.load(data, name, step)]
    said = [examples(spotter, c)[0] for c in (clean, sets.in_kitchen_noise(data, clean, [10]))]
    _, unsaid = examples(spotter, other)
    hours = len(sets.WAKE_WORDS) * sets.hours(other)
    for (name, weights), shift in itertools.product(candidates.items(), SHIFTS):
        missed = [1 - (rows @ weights + shift >= 0).sum() / len(clean) for rows in said]
        print(
            f"{name} {shift:+.1f}: wake-dev missed {missed[0]:.1%}, in noise {missed[1]:.1%}; "
            f"{(unsaid @ weights + shift >= 0).sum()} false alarms in {hours:.1f} keyword-hours"
        )


def main():
    parser = data_parser(__doc__)
    add_model(parser)
    add_output(parser)
    add_step(parser)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    clips = [c for name in sets.READ_SETS for c in sets.load(arguments.data, name, arguments.step)]
    clips[::2] = sets.in_kitchen_noise(arguments.data, clips[::2], [10, 15, 20])
    phrases = sets.cut_phrases(clips, N_PHRASES, seed=0)
    model = load_model(arguments.model)
    said, unsaid = examples(Recognizer(model, keywords=phrases), clips)
    weights = fit(said, unsaid, len(phrases) * sets.hours(clips))
    save(arguments.output, model, keyword=named(model.calibration.keyword, weights))
    candidates = {"present": [*model.calibration.keyword.values()], "new": weights}
    check(arguments.data, model, arguments.step, candidates)


if __name__ == "__main__":
    main()
