"""Linear discriminant analysis: the directions in which voices differ most, and words least.

The blocks' outputs are too many numbers to analyse together. So each block is reduced alone, and
then what is left of them all.
"""

import collections
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import scipy.linalg

from harpynet.models.ctc.granite.embeddings import N_BLOCKS, WIDTH
from speaker_recipe.scenes import Scene

OF_A_BLOCK, DIMENSIONS = 192, 160
WORD, WHOLE_TURN = 4, 1000  # frames that are averaged
FEWEST_FRAMES = 15  # that give a voice its mean in a scene
ROOMS = 2.0  # the weight of one voice's differences between scenes, beside those within one
SHRINKAGE = 0.7  # added to every variance, since the scenes are few


def projection(scenes: Callable[[], Iterable[Scene]]) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and the mean voice, which is taken away first."""
    mean, first = _by_block(scenes())
    reduced = [one._replace(states=_reduced(one.states, mean, first)) for one in scenes()]
    second = np.split(_jointly(reduced), N_BLOCKS)
    return np.vstack([a @ b for a, b in zip(first, second, strict=True)]), mean


def _by_block(scenes: Iterable[Scene]) -> tuple[np.ndarray, list[np.ndarray]]:
    deviations, voices = [], []
    for scene in scenes:
        for words, _ in _stretches(scene, WORD):
            if len(words) >= 3:
                voices.append(words.mean(axis=0))
                deviations.append(np.float16(words - voices[-1]))
    mean, found = np.mean(voices, axis=0), []
    for block in range(N_BLOCKS):
        own = slice(block * WIDTH, (block + 1) * WIDTH)
        within = _covariance(rows[:, own] for rows in deviations)
        within += 0.05 * np.median(np.diag(within)) * np.eye(WIDTH)
        found.append(_directions(_covariance([(voices - mean)[:, own]]), within, OF_A_BLOCK))
    return mean, found


def _reduced(states: np.ndarray, mean: np.ndarray, directions: list[np.ndarray]) -> np.ndarray:
    blocks = np.hsplit(states - mean, N_BLOCKS)
    return np.hstack([rows @ own for rows, own in zip(blocks, directions, strict=True)])


def _jointly(scenes: list[Scene]) -> np.ndarray:
    """Voices are compared only with others in their scene, as they will be in a recording."""
    in_scene, of_voice = [], collections.defaultdict(list)
    for scene in scenes:
        who = np.where(scene.turns >= 0, scene.voices[scene.turns], -1)
        voices = [one for one in np.unique(who[who >= 0]) if np.sum(who == one) >= FEWEST_FRAMES]
        in_scene.append([scene.states[who == one].mean(axis=0) for one in voices])
        for voice, mean in zip(voices, in_scene[-1], strict=True):
            of_voice[voice].append(mean)
    between, rooms = (
        _covariance(_deviations(np.array(means)) for means in groups if len(means) > 1)
        for groups in (in_scene, of_voice.values())
    )
    words, turns = (
        _covariance(
            _deviations(*group)
            for scene in scenes
            for group in _stretches(scene, size)
            if len(group[0]) > 1
        )
        for size in (WORD, WHOLE_TURN)
    )
    within = (words + turns + ROOMS * rooms) / 2 + SHRINKAGE * np.eye(len(words))
    return _directions(between, within, DIMENSIONS)


def _stretches(scene: Scene, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each voice: the means of its stretches of about this size, and their lengths."""
    of_voice = collections.defaultdict(list)
    for turn, voice in enumerate(scene.voices):
        if len(frames := scene.states[scene.turns == turn].astype(np.float32)) >= 2:
            of_voice[voice] += np.array_split(frames, max(1, round(len(frames) / size)))
    for own in of_voice.values():
        yield np.array([rows.mean(axis=0) for rows in own]), np.array([len(rows) for rows in own])


def _deviations(rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """From their own mean, and scaled up for the freedom that it takes."""
    weights = np.ones(len(rows)) if weights is None else weights / weights.mean()
    scales = np.sqrt(weights * len(rows) / (len(rows) - 1))
    return (rows - np.average(rows, axis=0, weights=weights)) * scales[:, None]


def _covariance(deviations: Iterable[np.ndarray]) -> np.ndarray:
    rows = np.concatenate(list(deviations), dtype=np.float32)
    return np.float64(rows.T @ rows / len(rows))


def _directions(between: np.ndarray, within: np.ndarray, count: int) -> np.ndarray:
    """The best first. Along each, `within` has a variance of 1."""
    best = [len(within) - count, len(within) - 1]
    return np.float32(scipy.linalg.eigh(between, within, subset_by_index=best)[1][:, ::-1])
