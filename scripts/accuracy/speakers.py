"""How well voices are told apart, for docs/accuracy.md."""

import collections
import dataclasses
import functools
import itertools
import json
from typing import NamedTuple

import numpy as np
import scipy.stats
from scipy.optimize import linear_sum_assignment

import harpynet
from common import speech_sets as sets
from common.conversations import Turn, by_telephone, in_a_room, in_turn, levelled
from harpynet.speakers.labelling import labelled

COUNTS = {2: 24, 1: 20, 3: 8, 4: 8}  # of conversations with each number of voices
LONGEST_TURN = 170  # words, or about a minute
SENTENCE = 8  # words, which each voice says at least, in all its turns together


class Conversation(NamedTuple):
    samples: np.ndarray
    turns: list[Turn]
    kind: str


class Readers:
    """The speakers of a set who have two clips or more."""

    def __init__(self, data, name):
        self._aligner, clips = harpynet.Recognizer(jobs=1), collections.defaultdict(list)
        for clip in sets.load(data, name):
            clips[clip.utterance.speaker].append(clip)
        self.name, self._clips = name, {who: own for who, own in clips.items() if len(own) > 1}
        self._words = functools.cache(self._words)

    def conversation(self, n_voices: int, seed: int) -> Conversation:
        random = np.random.default_rng([n_voices, seed])
        speech = None
        while not speech:
            chosen = random.choice(sorted(self._clips), n_voices, replace=False).tolist()
            speech = self._speech(chosen, random)
        dry, turns = in_turn(speech, random)
        heard, is_call = in_a_room(dry, random), seed % 3 == 2
        kind = f"{self.name}{', by telephone' if is_call else ''}"
        return Conversation(np.float32(by_telephone(heard) if is_call else heard), turns, kind)

    def _speech(self, chosen, random) -> list[tuple[str, np.ndarray]] | None:
        """Who says what in each turn. None if one of them would say too little to be counted."""
        left, speech = {who: list(self._words(who)) for who in chosen}, []
        gains = {who: np.float32(10 ** (random.normal(0, 3) / 20)) for who in chosen}
        while others := [w for w in chosen if left[w] and (not speech or w != speech[-1][0])]:
            unheard = [who for who in others if all(who != heard for heard, _ in speech)]
            who = random.choice(unheard or others)
            n_words = int(LONGEST_TURN ** random.random() ** 1.3) if chosen[1:] else LONGEST_TURN
            speech.append((str(who), np.concatenate(left[who][:n_words]) * gains[who]))
            del left[who][:n_words]
        fewest = min(len(self._words(who)) - len(left[who]) for who in chosen)
        return speech if fewest >= SENTENCE else None

    def _words(self, who) -> list[np.ndarray]:
        """The samples of each, with a share of the pauses beside it."""
        found = []
        for clip in self._clips[who]:
            words = self._aligner.align(clip.samples, clip.utterance.text, sets.RATE).words
            cuts = [(a.end + b.start) / 2 for a, b in itertools.pairwise(words)]
            times = [max(0, words[0].start - 0.1), *cuts, words[-1].end + 0.15] if words else []
            found += np.split(levelled(clip.samples), np.int64(sets.RATE * np.array(times)))[1:-1]
        return found


def conversations(data, model="granite", step=1, seed=1000):
    """The constants of the clustering were chosen with the seed 0."""
    readers = [Readers(data, name) for name in ("libri-dev", "voice-dev")]
    label, words, counts = _labeller(model), collections.defaultdict(list), []
    for n_voices, n_made in COUNTS.items():
        for number in range(seed, seed + n_made // step):
            samples, turns, kind = readers[number % 2].conversation(n_voices, number)
            given, found = label(samples, n_voices, None)
            counts.append((n_voices, len({word.speaker for word in found.words})))
            truth = [min(turns, key=_distance_from(word)).speaker for word in given.words]
            for name in [f"{n_voices} voices", *([f"  {kind}"] if n_voices == 2 else [])]:
                words[name].append(_right_of(given.words, truth))
    for name, own in words.items():
        n_right, n_words = np.sum(own, axis=0)
        yield f"{name}: {n_right / n_words:.1%} of {n_words} words right, in {len(own)} recordings"
    true, counted = np.transpose(counts)
    yield f"auto: the count is right in {np.sum(true == counted)} of {len(true)}"
    yield f"auto: one voice is split in {np.sum(counted[true == 1] > 1)} of {np.sum(true == 1)}"


def meetings(data, model="granite"):
    from pyannote.core import Annotation, Segment
    from pyannote.metrics.diarization import DiarizationErrorRate

    def annotations(rttm):
        found = collections.defaultdict(Annotation)
        for track, fields in enumerate(map(str.split, rttm.splitlines())):
            start, length = float(fields[3]), float(fields[4])
            found[fields[1]][Segment(start, start + length), track] = fields[7]
        return found

    label, (meeting,) = _labeller(model), sets.load(data, "meeting-dev")
    listed = json.loads((data / "speech" / "meeting-dev" / "turns.json").read_text())
    turns = [Turn(one["speaker"], one["start"], one["end"]) for one in listed]
    for name, result in zip(("4", "auto"), label(meeting.samples, 4, None), strict=True):
        talking = [{t.speaker for t in turns if _distance_from(w)(t) <= 0} for w in result.words]
        alone = [word for word, who in zip(result.words, talking, strict=True) if len(who) == 1]
        n_right, n_words = _right_of(alone, [min(who) for who in talking if len(who) == 1])
        yield f"meeting-dev, {name}: {n_right} of the {n_words} words outside overlap right"

    folder = data / "speech" / "turns-dev"
    references = annotations((folder / "rttm").read_text(encoding="utf-8"))
    scorers = {
        (name, skips): DiarizationErrorRate(collar=0.5, skip_overlap=skips)  # 0.25 s on each side
        for name in ("the count given", "auto")
        for skips in (False, True)
    }
    for clip in sets.load(data, "turns-dev"):
        reference = references[clip.utterance.id]
        given, found = label(clip.samples, len(reference.labels()), None)
        for (name, _), scorer in scorers.items():
            written = annotations(harpynet.render(found if name == "auto" else given, "rttm"))
            scorer(reference, next(iter(written.values()), Annotation()))
    for (name, skips), scorer in scorers.items():
        parts = "missed detection", "false alarm", "confusion"
        shares = ", ".join(f"{part} {scorer[part] / scorer['total']:.1%}" for part in parts)
        overlap = "without" if skips else "with"
        yield f"turns-dev, {name}, {overlap} overlap: DER {abs(scorer):.1%} ({shares})"


def _labeller(model):
    """Decodes once, and gives the result for each number of speakers."""

    def label(samples, *counts):
        result = pipeline.transcribe(samples, sets.RATE)
        return [labelled(result, pipeline.model.frame_seconds, count, {}) for count in counts]

    whole = harpynet.Recognizer(model, speakers="auto", jobs=1).parts.pipeline
    pipeline = dataclasses.replace(whole, closing_stages=())
    return label


def _distance_from(word):
    middle = (word.start + word.end) / 2
    return lambda turn: max(turn.start - middle, middle - turn.end)


def _right_of(words, truth) -> tuple[int, int]:
    """Under the best one-to-one pairing of the labels with the true speakers."""
    _, table = scipy.stats.contingency.crosstab([word.speaker for word in words], truth)
    return table[linear_sum_assignment(table, maximize=True)].sum(), len(words)
