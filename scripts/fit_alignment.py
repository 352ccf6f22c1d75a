"""Fits the weights of a model's calibration that give aligned words their confidence.

    python scripts/fit_alignment.py DATA -o FILE [--model NAME]

Parts of libri-other-dev and voice-dev are aligned with texts in which one word in twenty is wrong.
libri-dev is left for the `doubts` part of scripts/measure_accuracy.py.
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from common.altered_texts import joined, replaced
from common.calibrating import add_output, named, rows_of, save
from common.options import add_model, data_parser
from harpynet import Recognizer
from harpynet.alignment.aligner import Transcript, alignment_evidence, with_gaps
from harpynet.alignment.frames import Frames
from harpynet.segmentation.segmenter import open_audio, segments

STEPS = {"libri-other-dev": 2, "voice-dev": 6}  # nine minutes in all
WRONG_WEIGHT = 3.0  # a wrong word that goes unnoticed costs more than a right one that is checked
SHRINKAGE = 0.3


def examples(recognizer, audio, words, n_texts):
    """For each aligned word: whether it is right, its evidence, and its phones'."""
    front_end = recognizer.model.front_end
    with open_audio(audio, front_end) as recording:
        frames = Frames(
            recognizer.model, segments(recording.blocks(), front_end, Transcript.cutting)
        )
    with frames:
        for seed in range(n_texts):
            text = replaced(words, seed)
            origins = dict(zip(text.starts, text.origins, strict=False))
            timer = recognizer.parts.transcript(text.text).timer(frames)
            for timed in with_gaps(timer, lambda seconds: None, jobs=1):
                for word, found in zip(timed.path.words, alignment_evidence(timed), strict=True):
                    yield origins[timer.text.tokens[word.position].span[0]] is not None, *found


def fit(name, names, evidence, right):
    """`right` has an entry for each word, which may have many rows of evidence."""
    by_word = [rows_of(one, names) for one in evidence]
    rows, right = np.concatenate(by_word), np.repeat(right, [*map(len, by_word)])

    def loss(weights):
        errors = np.logaddexp(0, np.where(right, -1, 1) * (rows @ weights))
        return errors @ np.where(right, 1, WRONG_WEIGHT) + SHRINKAGE * weights[1:] @ weights[1:]

    weights = minimize(loss, np.zeros(rows.shape[1])).x
    doubted = rows @ weights < 0
    print(
        f"{name}: doubts {doubted[~right].mean():.0%} of "
        f"{(~right).sum()} wrong ones, and {doubted[right].mean():.1%} of the rest"
    )
    return named(names, weights.round(2))


def main():
    parser = data_parser(__doc__)
    add_model(parser)
    add_output(parser)
    parser.add_argument("--texts", type=int, default=3, help="how many for each recording")
    options = parser.parse_args()
    recognizer, found = Recognizer(options.model, jobs=1), []
    with tempfile.TemporaryDirectory() as folder:
        for name, step in STEPS.items():
            words = joined(options.data, name, step, audio := Path(folder, f"{name}.wav"))
            found += examples(recognizer, audio, words, options.texts)
    right, of_words, of_phones = zip(*found, strict=True)
    old = recognizer.model.calibration
    save(
        options.output,
        recognizer.model,
        aligned_word=fit("words", old.aligned_word, of_words, right),
        aligned_phone=fit("phones", old.aligned_phone, of_phones, right),
    )


if __name__ == "__main__":
    main()
