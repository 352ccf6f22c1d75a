"""Finds when each token was said, from how well it goes with each frame of the audio.

This is dynamic time warping (Sakoe and Chiba, 1978): the tokens take the frames in order, and
each takes at least one, which it may share with its neighbours.
"""

import itertools

import numpy as np

from harpynet.arrays import Float32Array, Int64Array


def first_frames(fit: Float32Array) -> Int64Array:
    """Where each token begins on the path through (tokens, frames) that gathers the most fit."""
    n_tokens, n_frames = fit.shape
    sums = np.cumsum(fit, axis=1, dtype=np.float64)
    entering = np.full((n_tokens, n_frames), -np.inf)  # less what the token would gather before
    entering[0, 0] = 0
    for token in range(1, n_tokens):
        best = np.maximum.accumulate(entering[token - 1]) + sums[token - 1]
        before = np.maximum(best, np.append(-np.inf, best[:-1]))
        entering[token] = before - (sums[token] - fit[token])

    firsts, last = np.zeros(n_tokens, np.int64), n_frames - 1
    for token in range(n_tokens - 1, 0, -1):
        firsts[token] = last = int(entering[token, : last + 1].argmax())
        best = np.maximum.accumulate(entering[token - 1]) + sums[token - 1]
        last -= bool(last and best[last - 1] >= best[last])
    return firsts


def token_spans(fit: Float32Array, longest: int) -> list[tuple[int, int]]:
    """Each token's first frame, and the one after its last. The end token is left out.

    The path gives music and noise to tokens too, so one that gets more than `longest` frames keeps
    only those around its best fit.
    """
    spans = []
    for token, (first, end) in enumerate(itertools.pairwise(first_frames(fit).tolist())):
        if end - first > longest:
            smoothed = np.convolve(fit[token, first:end], np.ones(longest // 4), "same")
            best = first + int(smoothed.argmax())
            first, end = max(first, best - longest // 3), min(end, best + longest * 2 // 3)
        spans.append((first, end))
    return spans
