"""Groups a recording's words by their voices.

    words ─▶ phrases ─▶ too many clusters ─▶ resegment ─▶ merge the two most alike
                                                 ▲                    │
                                                 └────────────────────┘

To *resegment* is to find the cheapest speaker for every word by the Viterbi search, where a change
of speaker has a price, and to move each cluster to the mean of its new words. Merging stops when
the voices that are left are far enough apart, and no more than there are speakers.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array

from harpynet.arrays import Float64Array, Int64Array
from harpynet.jit.kernel import kernel

PHRASE = 12  # frames of words, which are first clustered as one
MOST_PHRASES = 1500  # so many, spread over a recording, are enough to find its voices
SPARE_CLUSTERS, FIRST_CLUSTERS = 8, 12  # to begin with: beyond a known number, or without one
ROUNDS = 8  # of resegmenting, at most
EVIDENCE = 12.0  # nats in a frame, for each unit in the logarithm of its distance from a voice
SOFTENING = 1.5  # usual distances, added to every one, so that a near word is not too sure
STEADY = 100  # frames: more say little more of a voice, since it changes as its owner talks
ENOUGH = 1500  # frames: a longer recording counts as so many, or its rare sounds would be people
# The contrast from which two clusters are two people, if their turns last so many frames. People
# take turns, whereas one voice changes seldom, as with the microphone or the day.
DISTINCT, TURNS = (220.0, 360.0), (100, 300)
ALIKE = 150.0  # the contrast under which they are one, even if more people are said to speak


class Words(NamedTuple):
    embeddings: Float64Array  # (words, dimensions)
    weights: Float64Array  # (words,) the frames that each stands for
    change_costs: Float64Array  # (words,) nats for a new speaker at each


class Clusters(NamedTuple):
    of_word: Int64Array  # (words,)
    voices: Float64Array  # (clusters, dimensions) the mean of each one's words
    weights: Float64Array  # (clusters,)


def cluster(words: Words, n_speakers: int | None = None) -> Clusters:
    """There are fewer than `n_speakers`, if that many would plainly split one voice."""
    fewest, most = (n_speakers, n_speakers) if n_speakers else (1, FIRST_CLUSTERS)
    n_first = n_speakers + SPARE_CLUSTERS if n_speakers else FIRST_CLUSTERS
    clusters = _resegmented(words, _first_clusters(words, n_first, fewest), fewest)
    while len(clusters.voices) > 1:
        needed = ALIKE if n_speakers else np.interp(_turn_lengths(clusters), TURNS, DISTINCT)
        contrasts = _contrasts(clusters) / needed
        if len(contrasts) <= most and contrasts.min() >= 1:
            break
        kept, merged = np.unravel_index(contrasts.argmin(), contrasts.shape)
        labels = np.where(clusters.of_word == merged, kept, clusters.of_word)
        clusters = _resegmented(words, grouped(words, labels), min(fewest, len(contrasts) - 1))
    return clusters


def grouped(words: Words, labels: Int64Array) -> Clusters:
    """The clusters are numbered from 0, in the order of their labels."""
    _, of_word = np.unique(labels, return_inverse=True)
    members = csr_array((words.weights, (of_word, np.arange(len(of_word)))))
    weights = members.sum(axis=1)
    return Clusters(of_word, members @ words.embeddings / weights[:, None], weights)


def _first_clusters(words: Words, count: int, fewest: int) -> Clusters:
    """By Ward's method. A word alone says too little of its voice, so it clusters phrases."""
    phrases = grouped(words, _phrases(words))
    step = -(-len(phrases.voices) // MOST_PHRASES)
    if len(some := phrases.voices[::step]) == 1:
        return phrases
    count = min(count, max(fewest, len(some) // 2 + 1))
    labels = fcluster(linkage(some, "ward"), count, "maxclust")
    if step > 1:
        centres = np.array([some[labels == one].mean(axis=0) for one in np.unique(labels)])
        labels = _squared_distances(phrases.voices, centres).argmin(axis=1)
    return grouped(words, labels[phrases.of_word])


def _phrases(words: Words) -> Int64Array:
    """Each word's phrase. One ends early where the speaker may well change."""
    is_break = words.change_costs < words.change_costs.max()
    numbers, length = np.zeros(len(is_break), np.int64), 0.0
    for place, weight in enumerate(words.weights.tolist()):
        if length >= (PHRASE / 2 if is_break[place] else PHRASE):
            numbers[place], length = 1, 0.0
        length += weight
    return numbers.cumsum()


def _resegmented(words: Words, clusters: Clusters, fewest: int) -> Clusters:
    for _ in range(ROUNDS):
        distances = _squared_distances(words.embeddings, clusters.voices)
        usual = np.median(distances[np.arange(len(distances)), clusters.of_word])
        # With a logarithm, as under Student's t, one odd word cannot outweigh its neighbours.
        costs = EVIDENCE * words.weights[:, None] * np.log(distances + SOFTENING * usual + 1e-6)
        labels = np.empty(len(costs), np.int64)
        _cheapest_path(costs, words.change_costs, labels)
        if np.array_equal(labels, clusters.of_word) or len(np.unique(labels)) < fewest:
            break
        clusters = grouped(words, labels)
    return clusters


def _contrasts(clusters: Clusters) -> Float64Array:
    """(clusters, clusters): the distance between two voices, over what chance would give. Unusual
    voices also vary more."""
    variances = 1 / _counted_frames(clusters) + 1 / STEADY
    lengths = np.linalg.norm(clusters.voices, axis=1)
    chance = np.add.outer(variances, variances) * np.sqrt(np.outer(lengths, lengths))
    contrasts = _squared_distances(clusters.voices, clusters.voices) / chance
    np.fill_diagonal(contrasts, np.inf)
    return contrasts


def _turn_lengths(clusters: Clusters) -> Float64Array:
    """(clusters, clusters): the frames of the two, for each change from one to the other."""
    turns = clusters.of_word[np.diff(clusters.of_word, prepend=-1) != 0]
    frames = _counted_frames(clusters)
    changes = np.ones((len(frames), len(frames)))
    for one, other in itertools.combinations(range(len(frames)), 2):
        theirs = turns[(turns == one) | (turns == other)]
        changes[one, other] = changes[other, one] = np.count_nonzero(np.diff(theirs))
    return np.add.outer(frames, frames) / changes


def _counted_frames(clusters: Clusters) -> Float64Array:
    return clusters.weights * min(1, ENOUGH / clusters.weights.sum())


def _squared_distances(rows: Float64Array, centres: Float64Array) -> Float64Array:
    squares = np.add.outer(np.vecdot(rows, rows), np.vecdot(centres, centres))
    return np.maximum(squares - 2 * (rows @ centres.T), 0)


@kernel
def _cheapest_path(costs: Float64Array, change_costs: Float64Array, labels: Int64Array) -> None:
    """Fill `labels`. Each of the (words, speakers) costs becomes that of the best path to it."""
    for word in range(len(costs)):
        if word:
            by_change = costs[word - 1, labels[word - 1]] + change_costs[word]
            for speaker in range(costs.shape[1]):
                costs[word, speaker] += min(costs[word - 1, speaker], by_change)
        labels[word] = 0
        for speaker in range(costs.shape[1]):
            if costs[word, speaker] < costs[word, labels[word]]:
                labels[word] = speaker
    for word in range(len(costs) - 1, 0, -1):
        by_change = costs[word - 1, labels[word - 1]] + change_costs[word]
        if costs[word - 1, labels[word]] <= by_change:
            labels[word - 1] = labels[word]
