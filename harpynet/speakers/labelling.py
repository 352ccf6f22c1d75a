"""Gives each word of a result its speaker, and names those of whom there is a sample."""

import dataclasses
import itertools
from collections.abc import Mapping

import numpy as np

from harpynet.arrays import Float64Array
from harpynet.results.result import Result, Word
from harpynet.results.turns import by_speaker
from harpynet.speakers.clustering import Clusters, Words, cluster
from harpynet.text.written import ends_sentence

LONGEST_WORD = 8  # frames that count; the rest is mostly a pause
PAUSE = 0.25  # seconds
# Nats for a change of speaker.
AT_A_STOP, AT_A_PAUSE, IN_MID_PHRASE = 3.0, 5.0, 9.0
SAME_VOICE = 0.45  # the cosine from which a sample's voice is a cluster's, if they share no room


def labelled(
    result: Result, frame_seconds: float, n_speakers: int | None, known: Mapping[str, Float64Array]
) -> Result:
    """Its utterances must have their embeddings. `known` has the voice of each name."""
    speakers, warnings = iter(()), []
    if result.words:
        clusters = cluster(words_of(result, frame_seconds), n_speakers)
        names = _names(clusters, known, are_all_known=len(known) == n_speakers)
        speakers = iter([names[number] for number in clusters.of_word])
        warnings = [f"no voice is like the sample of {who}" for who in known if who not in names]
        if len(names) < (n_speakers or 0):
            warnings.append(f"only {len(names)} of the {n_speakers} speakers could be told apart")
    utterances = tuple(
        dataclasses.replace(
            part,
            words=tuple(dataclasses.replace(word, speaker=next(speakers)) for word in part.words),
            embeddings=None,
        )
        for part in result.utterances
    )
    return by_speaker(
        dataclasses.replace(result, utterances=utterances, warnings=(*result.warnings, *warnings))
    )


def voice_of(sample: Result, frame_seconds: float) -> Float64Array:
    """That of the one who says most of it."""
    clusters = cluster(words_of(sample, frame_seconds))
    return clusters.voices[clusters.weights.argmax()]


def words_of(result: Result, frame_seconds: float) -> Words:
    """A word's embedding is the mean of its frames'."""
    embeddings, weights = [], []
    for part in result.utterances:
        for word in part.words:
            assert part.embeddings is not None
            first, end = (round((t - part.start) / frame_seconds) for t in (word.start, word.end))
            first = min(first, len(part.embeddings) - 1)
            frames = part.embeddings[first : max(end, first + 1)]
            embeddings.append(frames.mean(axis=0, dtype=np.float64))
            weights.append(min(len(frames), LONGEST_WORD))
    costs = [AT_A_STOP, *itertools.starmap(_change_cost, itertools.pairwise(result.words))]
    return Words(np.array(embeddings), np.array(weights, np.float64), np.array(costs))


def _change_cost(before: Word, word: Word) -> float:
    if ends_sentence(before.word):
        return AT_A_STOP
    return AT_A_PAUSE if word.start - before.end >= PAUSE else IN_MID_PHRASE


def _names(clusters: Clusters, known: Mapping[str, Float64Array], are_all_known: bool) -> list[str]:
    """Of each cluster. Those without one are numbered in the order in which they first speak."""
    names: dict[int, str] = {}
    if known:
        from scipy.optimize import linear_sum_assignment  # which is slow to import

        cosines = _of_length_one(clusters.voices) @ _of_length_one(np.array([*known.values()])).T
        for number, place in zip(*linear_sum_assignment(cosines, maximize=True), strict=True):
            # A shared room makes a sample like everybody in it.
            by_room = np.delete(cosines[:, place], number).max(initial=0)
            if are_all_known or cosines[number, place] >= SAME_VOICE * (1 + by_room):
                names[number] = list(known)[place]
    free = (name for n in itertools.count(1) if (name := f"Speaker {n}") not in known)
    for number in dict.fromkeys(clusters.of_word.tolist()):
        names[number] = names.get(number) or next(free)
    return [names[number] for number in range(len(names))]


def _of_length_one(rows: Float64Array) -> Float64Array:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
