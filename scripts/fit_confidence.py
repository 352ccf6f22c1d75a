"""Fits the weights of a model's calibration, and checks them on held-out speech.

    python scripts/fit_confidence.py DATA [commands words] -o FILE [--model NAME]

Word weights are fitted to every second speaker of libri-dev and libri-other-dev, and checked on the
rest and on voice-dev. Command weights are checked in the same way, by clips, and then fitted again
to all of them. A table then shows what each threshold would do, for choosing the model's
`min_confidence`.
"""

import itertools
import logging
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from common import CLONE
from common import speech_sets as sets
from common.calibrating import add_output, named, rows_of, save
from common.options import add_model, add_step, data_parser
from harpynet import Recognizer, load_model
from harpynet.evaluation.wer.alignment import align_words
from harpynet.models.calibration import Evidence, bundled_calibration
from harpynet.recognition.tasks import Searched
from harpynet.text.words import split_words


class Kind(NamedTuple):
    share: float  # how much an example counts
    is_covered: bool = False


class Example(NamedTuple):
    evidence: Evidence
    right: bool
    share: float


# A wrong order is worse than a short word taken for another, and a room is full of noises.
COVERED, FOREIGN, NEAR_MISS, NOISE = Kind(1.0, is_covered=True), Kind(0.4), Kind(2.0), Kind(2.5)
ROOM = Kind(10.0)  # real noises, of which there are few clips
STRAY_WORD = Kind(3.0)  # taken for a whole sentence
# Each weight of a command's evidence may have only a sign that makes sense.
SIGNS = {
    "covered": {
        "+": ["log_word_pace", "length"],
        "-": [
            "strain",
            "soft_strain_by_length",
            "word_excess",
            "speech_beside",
            "clarity",
            "phone_excess_by_length",
        ],
    },
    "chosen": {"+": ["log_odds"], "-": []},
    "speech": {
        "+": ["gain", "peak_gain", "prominence", "audibility"],
        "-": ["phone_excess", "frame_excess", "slowness", "crowding", "unexplained"],
    },
}
START = bundled_calibration()._asdict()  # which also gives the names their order
THRESHOLDS = 0, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5


def searches(recognizer, clip):
    """The best words and their search, for each segment that has words."""
    transcriber = recognizer.parts.transcriber
    engine, task = transcriber.engine, transcriber.task
    for segment in sets.segments(recognizer, clip):
        decoded = task.search(engine, costs := transcriber.scorer.score(segment))
        if (best := decoded.outcome.best).words and (best.complete or not task.must_complete):
            words = [word.word for word in transcriber.timed_words(segment, best)]
            yield words, Searched(engine, segment, costs, decoded), best


def word_examples(recognizer, clips):
    rows, right, speakers = [], [], []
    task, names = recognizer.parts.transcriber.task, recognizer.model.calibration.word
    for clip in clips:
        found = [
            (words, task.evidence(one, best)) for words, one, best in searches(recognizer, clip)
        ]
        words = [word.rstrip(".") for words, _ in found for word in words]
        pairs = align_words(split_words(clip.utterance.text), words).pairs()
        right += [kind == "correct" for kind, _, heard in pairs if heard is not None]
        rows += [row for _, evidence in found for row in rows_of(evidence, names)]
        speakers += [clip.utterance.speaker] * len(words)
    held_out = np.isin(speakers, sorted(set(speakers))[1::2])
    return np.array(rows), np.array(right), held_out


def command_examples(recognizer, clip, kind):
    """One for each segment in which the search finds a sentence."""
    task = recognizer.parts.transcriber.task
    for words, searched, best in searches(recognizer, clip):
        slots = {tag.name: tag.value for tag in task.grammar.tags(words)}
        right = kind.is_covered and sets.is_right(clip, " ".join(words), slots)
        yield Example(task.evidence(searched, best), right, kind.share)


def command_tasks(data, folder, step, near_miss):
    """Each is a name, a grammar, clips, and what they are to it."""
    orders, short = data / "grammars" / "coffee.jsgf", data / "grammars" / "commands.jsgf"
    commands, coffee = sets.load(data, "commands-dev", step), sets.load(data, "coffee-dev", step)
    talk = sets.load(data, "libri-other-dev", step) + sets.load(data, "voice-dev", 3 * step)
    digits = sets.load(data, "digits-test", step)
    padded = [sets.Clip(clip.utterance, np.pad(clip.samples, sets.RATE)) for clip in commands[::4]]
    yield "commands-dev", short, commands, COVERED
    yield "  under a talker", short, sets.under_a_talker(data, padded), COVERED
    yield "digits-test", data / "grammars" / "digit.jsgf", digits, COVERED
    yield "coffee-dev", orders, coffee, COVERED
    yield "  in noise", orders, sets.in_kitchen_noise(data, coffee), COVERED
    yield "  with a talker", orders, sets.under_a_talker(data, coffee)[::2], COVERED
    for drink in sets.DRINKS:
        own = [clip for clip in coffee if sets.drink_of(clip) == drink]
        yield "near misses", sets.coffee_without(data, folder, drink), own, Kind(near_miss)
    yield "talk, as orders", orders, talk, FOREIGN
    yield "talk, as orders", CLONE / "lexicons" / "coffee" / "coffee.jsgf", talk[::2], FOREIGN
    yield "one word, as orders", orders, commands[::2], STRAY_WORD
    unrelated = [c for c in talk[::2] if not any(sets.says(c, word) for word in sets.COMMANDS)]
    yield "talk, as one word", short, unrelated, FOREIGN
    for half in sets.COMMANDS[:4], sets.COMMANDS[4:]:
        others = [clip for clip in commands if clip.utterance.text.lower() not in half]
        yield "other short words", sets.phrase_list(folder, half), others, FOREIGN
    yield "kitchen noise", short, sets.kitchen_clips(data)[::step], ROOM
    yield "everyday sounds", short, sets.load(data, "sounds-dev"), ROOM
    yield "tunes", short, sets.tunes(30 // step), NOISE


def sentence_tasks(data, folder, step):
    """For a model that spells, whose grammars may hold any words: a list of whole sentences."""
    clips = [c for c in sets.load(data, "libri-other-dev", step) if len(c.samples) < 10 * sets.RATE]
    listed = sets.phrase_list(folder, [clip.utterance.text for clip in clips[::2]])
    yield "sentences", listed, clips[::2], COVERED
    yield "other sentences", listed, clips[1::2], FOREIGN


def command_chances(examples):
    """A function from weights to each command's chance, which is that of its least sure word,
    and to the gradients of those chances."""
    counts = [len(evidence["log_odds"]) for evidence in examples]
    parts = [np.concatenate([rows_of(one, START[part]) for one in examples]) for part in SIGNS]
    owners, firsts = np.repeat(range(len(counts)), counts), np.cumsum([0, *counts[:-1]])

    def chances(x):
        factors = [expit(rows @ own) for rows, own in zip(parts, split(x), strict=True)]
        least = np.lexsort([product := np.prod(factors, axis=0), owners])[firsts]
        slopes = [
            rows[least] * (1 - f[least, None]) for rows, f in zip(parts, factors, strict=True)
        ]
        return product[least], product[least, None] * np.hstack(slopes)

    return chances


def word_chances(rows):
    return lambda x: (found := expit(rows @ x), rows * (found * (1 - found))[:, None])


def split(x):
    """The weights of each of a command's chances."""
    return np.split(x, np.cumsum([len(START[part]) for part in SIGNS])[:-1])


def bounds_of(name, signs):
    return 0 if name in signs["+"] else None, 0 if name in signs["-"] else None


def fit(chances, right, start, shares, bounds=None):
    """The likeliest weights."""
    shares = shares / shares.sum()

    def loss(x):
        found, slopes = chances(x)
        observed = np.where(right, found, 1 - found) + 1e-6
        gradient = -(shares * np.where(right, 1, -1) / observed) @ slopes
        return -shares @ np.log(observed) + 1e-4 * x @ x, gradient + 2e-4 * x

    return minimize(loss, start, jac=True, bounds=bounds).x.round(3)


def fit_commands(clips):
    evidence, right, shares = zip(*(example for clip in clips for example in clip), strict=True)
    start = np.array([weight for part in SIGNS for weight in START[part].values()])
    bounds = [bounds_of(name, signs) for part, signs in SIGNS.items() for name in START[part]]
    return fit(command_chances(evidence), np.array(right), start, np.array(shares), bounds)


def report(name, chances, right):
    bins = np.minimum(chances * 10, 9).astype(int)
    error = np.abs(np.bincount(bins, chances - right)).sum() / len(right)
    n_right = right.sum()
    area = (rankdata(chances)[right].mean() - (n_right + 1) / 2) / max(1, len(right) - n_right)
    print(f"{name}: {len(right)} examples, calibration error {error:.3f}, ROC area {area:.3f}")


def rated(examples, weights):
    """Each example's chance, and whether it is right."""
    if not examples:
        return np.zeros(0), np.zeros(0, bool)
    evidence, right, _ = zip(*examples, strict=True)
    return command_chances(evidence)(weights)[0], np.array(right)


def print_thresholds(tasks, weights):
    print(f"{'threshold':28}", *(f"{threshold:6}" for threshold in THRESHOLDS))
    for (name, is_covered), clips in tasks.items():
        counts = np.zeros(len(THRESHOLDS))
        for chances, right in (rated(clip, weights) for clip in clips):
            taken = [right[chances >= threshold].tolist() for threshold in THRESHOLDS]
            counts += [one == [True] if is_covered else bool(one) for one in taken]
        heading = f"{name}: {'right' if is_covered else 'taken'}"
        print(f"{heading:28}", *(f"{count / len(clips):6.1%}" for count in counts))


def commands(data, model, step, near_miss):
    tasks = defaultdict(list)  # each clip's examples
    with tempfile.TemporaryDirectory() as folder:
        more = sentence_tasks(data, Path(folder), step) if model.letters else ()
        usual = command_tasks(data, Path(folder), step, near_miss)
        for name, grammar, clips, kind in itertools.chain(usual, more):
            recognizer = Recognizer(model, grammar=grammar)
            found = [[*command_examples(recognizer, clip, kind)] for clip in clips]
            tasks[name, kind.is_covered] += found
    clips = [clip for own in tasks.values() for clip in own]
    held_out = [example for clip in clips[1::2] for example in clip]
    report("held-out commands", *rated(held_out, fit_commands(clips[::2])))
    print_thresholds(tasks, weights := fit_commands(clips))
    return {part: named(START[part], own) for part, own in zip(SIGNS, split(weights), strict=True)}


def words(data, model, step):
    recognizer, names = Recognizer(model), ["libri-dev", "libri-other-dev"]
    parts = [word_examples(recognizer, sets.load(data, name, step)) for name in names]
    rows, right, held_out = map(np.concatenate, zip(*parts, strict=True))
    kept = rows[~held_out]
    weights = fit(word_chances(kept), right[~held_out], np.zeros(rows.shape[1]), np.ones(len(kept)))
    for name, (rows, right, held_out) in zip(names, parts, strict=True):
        report(f"held-out speakers of {name}", expit(rows[held_out] @ weights), right[held_out])
    rows, right, _ = word_examples(recognizer, sets.load(data, "voice-dev", step))
    report("voice-dev", expit(rows @ weights), right)
    return {"word": named(model.calibration.word, weights)}


def main():
    parser = data_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["commands", "words"])
    add_model(parser)
    add_output(parser)
    add_step(parser)
    parser.add_argument(
        "--near-miss",
        type=float,
        default=NEAR_MISS.share,
        help="how much one counts; en-us has 0.1, since to catch more it would reject right orders",
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    model = load_model(arguments.model)
    parts = {"commands": partial(commands, near_miss=arguments.near_miss), "words": words}
    for name in arguments.parts:
        save(arguments.output, model, **parts[name](arguments.data, model, arguments.step))


if __name__ == "__main__":
    main()
