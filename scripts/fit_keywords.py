"""Fits the `keyword` weights of a model's Calibration.

    python scripts/fit_keywords.py DATA [--model NAME]

The weights are fitted to phrases cut from read speech, half of it in noise, and to no wake word.
The first is then moved until the default sensitivity gives those phrases FALSE_ALARMS.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import speech_sets as sets
from scipy.optimize import minimize

from harpynet import Recognizer
from harpynet.features.segmenting import open_audio

N_PHRASES = 300
# An hour, for each phrase. Everyday phrases have many near homophones, and names have fewer.
FALSE_ALARMS = 0.2


def examples(recognizer, clips):
    """The evidence for phrases that were said, and for those that were not."""
    spotter, said, unsaid = recognizer.transcriber, [], []
    for clip in clips:
        audio = open_audio(clip.samples, recognizer.model.front_end, sets.RATE)
        found = {}
        for segment in recognizer.segments(audio):
            for sighting, evidence in spotter.candidates(segment):
                found.setdefault(spotter.phrases[sighting.phrase], []).append(evidence)
        for phrase, rows in found.items():
            if sets.says(clip, phrase):
                said.append(min(rows, key=lambda row: row[1]))
            elif phrase.rstrip("s") not in (clip.utterance.text or "").lower():
                unsaid += rows
    return np.array(said), np.array(unsaid)


def fit(said, unsaid, keyword_hours):
    def loss(x):
        errors = np.logaddexp(0, -said @ x).sum() + np.logaddexp(0, unsaid @ x).sum()
        return errors + 0.05 * x[1:] @ x[1:]

    weights = minimize(loss, np.zeros(said.shape[1])).x
    allowed = min(round(FALSE_ALARMS * keyword_hours), len(unsaid) - 1)
    weights[0] -= np.sort(unsaid @ weights)[-1 - allowed]
    return weights.round(3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="en-us")
    parser.add_argument("--step", type=int, default=1, help="use every n-th clip")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    clips = [c for name in sets.READ_SETS for c in sets.load(arguments.data, name, arguments.step)]
    clips[::2] = sets.in_kitchen_noise(arguments.data, clips[::2], [10, 15, 20])
    phrases = sets.cut_phrases(clips, N_PHRASES, seed=0)
    said, unsaid = examples(Recognizer(arguments.model, keywords=phrases), clips)
    print("keyword =", tuple(fit(said, unsaid, len(phrases) * sets.hours(clips)).tolist()))


if __name__ == "__main__":
    main()
