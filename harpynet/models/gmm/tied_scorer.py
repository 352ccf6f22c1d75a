"""Scores senones that share codebooks of Gaussians.

Every Gaussian is evaluated once a frame. Then, in each codebook, only those near its best are
mixed: the others add little, and mixing is most of the work. No stream may cost more than a
fixed amount above its best Gaussian, so that one bad stream cannot veto a senone.
Both rules read the audio and the model alone, so a cost never depends on the search.
"""

from typing import Any, NamedTuple

import numpy as np

from harpynet.arrays import Float32Array, UInt32Array
from harpynet.jit.kernel import by_reference, helper, kernel, prefetch
from harpynet.models.gmm.mixtures import (
    CACHE_LINE,
    NO_DENSITY,
    Mixtures,
    aligned_zeros,
    pack,
    padded,
    paired_log_densities,
)
from harpynet.models.gmm.simd import (
    SIMD_WIDTH,
    above,
    append_lanes,
    exponential,
    largest,
    load,
    logarithm,
    maximum,
    repeated,
    store,
)

GAUSSIAN_BEAM = 5.0  # nats under a codebook's best Gaussian
STREAM_FLOOR = 20.0  # nats under a stream's best Gaussian; four of them must fit a float32
BATCH = 128  # frames that share each codebook's trip into the processor's cache
_LINE = CACHE_LINE // 4  # floats
_FRAME_SHIFT = 24  # a listed Gaussian is its frame << this | its number in the codebook
_NUMBER = 2**_FRAME_SHIFT - 1


class _Senones(NamedTuple):
    """The wanted senones, in one padded run of places for each codebook."""

    first: UInt32Array  # (codebooks + 1,) codebook c owns places first[c]:first[c + 1]
    weights: Float32Array  # for each codebook in turn, (streams, densities, its places)
    first_run: UInt32Array  # (codebooks + 1,) likewise
    runs: UInt32Array  # (runs, 3) a place in the codebook, its column in the result, and a length


class _Scratch(NamedTuple):
    """One batch's work. Its shortlists lie end to end, by codebook, then stream, then frame."""

    densities: Float32Array  # (BATCH, densities) of one codebook and stream
    thresholds: Float32Array  # (BATCH,) above which those are listed
    stream_best: Float32Array  # (streams, BATCH)
    first_listed: UInt32Array  # (codebooks · streams · BATCH + 1,) where each shortlist begins
    listed: UInt32Array  # Gaussians
    values: Float32Array  # their log densities, and later their likelihoods
    costs: Float32Array  # of one codebook's places, in one frame


class TiedScorer:
    def __init__(
        self, mixtures: Mixtures, senones: np.ndarray, gaussian_beam: float = GAUSSIAN_BEAM
    ) -> None:
        self._streams, self._n_senones = mixtures.streams, len(senones)
        self._codebooks = _pack_codebooks(mixtures)
        self._senones = _pack_senones(mixtures, senones)
        self._beam = np.float32(gaussian_beam)
        self._floor = np.float32(STREAM_FLOOR)
        self._idle: list[_Scratch] = []  # each thread takes its own

    def costs(self, features: Float32Array) -> Float32Array:
        """-ln p(frame | senone), as (frames, senones)."""
        n_dimensions = self._codebooks.shape[3] // 2
        n_frames = len(features)  # they are taken in pairs
        frames = np.zeros((len(self._streams), n_frames + 1, n_dimensions), np.float32)
        for index, stream in enumerate(self._streams):
            frames[index, :n_frames, : stream.stop - stream.start] = features[:, stream]
        costs = np.empty((n_frames, self._n_senones), np.float32)
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = self._allocate()
        _score(frames, self._codebooks, self._senones, self._beam, self._floor, scratch, costs)
        self._idle.append(scratch)
        return costs

    def _allocate(self) -> _Scratch:
        n_codebooks, n_streams, n_groups, *_ = self._codebooks.shape
        n_lists = n_codebooks * n_streams * BATCH
        return _Scratch(
            densities=aligned_zeros(BATCH, n_groups * SIMD_WIDTH),
            thresholds=np.zeros(BATCH, np.float32),
            stream_best=np.zeros((n_streams, BATCH), np.float32),
            first_listed=np.zeros(n_lists + 1, np.uint32),
            listed=np.zeros((n_lists * n_groups + 1) * SIMD_WIDTH, np.uint32),
            values=aligned_zeros((n_lists * n_groups + 1) * SIMD_WIDTH),
            costs=aligned_zeros(np.diff(self._senones.first).max()),
        )


def _pack_codebooks(mixtures: Mixtures) -> Float32Array:
    """(codebooks, streams, groups, rows, SIMD_WIDTH). A short stream's last rows are zeros."""
    streams = [
        pack(mixtures.means[..., part], mixtures.variances[..., part], mixtures.log_peaks(part))
        for part in mixtures.streams
    ]
    n_codebooks, n_groups, n_rows, _ = max(stream.shape for stream in streams)
    codebooks = aligned_zeros(n_codebooks, len(streams), n_groups, n_rows, SIMD_WIDTH)
    for index, stream in enumerate(streams):
        codebooks[:, index, :, : stream.shape[2]] = stream
    return codebooks


def _pack_senones(mixtures: Mixtures, senones: np.ndarray) -> _Senones:
    n_streams, n_densities, _ = mixtures.weights.shape
    owners = mixtures.codebook_of[senones]
    sizes = padded(np.bincount(owners, minlength=len(mixtures.means)))
    first, n_rows = np.append(0, np.cumsum(sizes)), n_streams * padded(n_densities)
    weights, runs = aligned_zeros(n_rows * first[-1]), []
    for codebook, size in enumerate(sizes):
        members = np.flatnonzero(owners == codebook)
        block = weights[n_rows * first[codebook] : n_rows * first[codebook + 1]]
        block = block.reshape(n_streams, padded(n_densities), size)
        block[:, :n_densities, : len(members)] = mixtures.weights.take(senones[members], axis=2)
        starts = np.flatnonzero(np.diff(members, prepend=-2) > 1)
        runs.append(np.column_stack([starts, members[starts], np.diff([*starts, len(members)])]))
    first_run = np.cumsum([0, *map(len, runs)], dtype=np.uint32)
    return _Senones(first.astype(np.uint32), weights, first_run, np.concatenate(runs).astype("u4"))


@kernel
def _score(
    frames: Float32Array,
    codebooks: Float32Array,
    senones: _Senones,
    beam: np.float32,
    floor: np.float32,
    scratch: _Scratch,
    costs: Float32Array,
) -> None:
    senones, scratch = by_reference(senones), by_reference(scratch)
    (n_codebooks, n_streams, _, _, _), batch = codebooks.shape, len(scratch.densities)
    for start in range(0, len(costs), batch):
        n_frames = min(batch, len(costs) - start)
        for stream in range(n_streams):
            for frame in range(n_frames):
                scratch.stream_best[stream, frame] = NO_DENSITY
        for codebook in range(n_codebooks):
            for stream in range(n_streams):
                _evaluate(codebooks[codebook, stream], frames[stream][start:], n_frames, scratch)
                first_list = (codebook * n_streams + stream) * n_frames
                _shortlist(first_list, scratch.stream_best[stream][:n_frames], beam, scratch)
        for codebook in range(n_codebooks):
            _exponentiate(codebook, n_frames, scratch)
            for frame in range(n_frames):
                _fetch_weights(min(codebook + 1, n_codebooks - 1), frame, senones, scratch)
                _mix(codebook, frame, n_frames, senones, np.exp(-floor), scratch)
                _hand_out(codebook, senones, scratch.costs, costs[start + frame])


@helper
def _evaluate(groups: Float32Array, frames: Float32Array, n_frames: int, scratch: _Scratch) -> None:
    """Every Gaussian of one codebook and stream, on every frame."""
    for pair in range((n_frames + 1) >> 1):
        one, other = 2 * pair, 2 * pair + 1
        for group in range(len(groups)):
            of_one, of_other = paired_log_densities(groups[group], frames[one], frames[other])
            store(scratch.densities[one], group * SIMD_WIDTH, of_one)
            store(scratch.densities[other], group * SIMD_WIDTH, of_other)


@helper
def _shortlist(
    first_list: int, stream_best: Float32Array, beam: np.float32, scratch: _Scratch
) -> None:
    """List the Gaussians that are within the beam of their codebook's best."""
    n_groups = scratch.densities.shape[1] // SIMD_WIDTH
    n_before = n_listed = np.int64(scratch.first_listed[first_list])
    for frame in range(len(stream_best)):
        densities, bests = scratch.densities[frame], repeated(NO_DENSITY)
        for group in range(n_groups):
            bests = maximum(bests, load(densities, group * SIMD_WIDTH))
        best = largest(bests)
        stream_best[frame], scratch.thresholds[frame] = max(stream_best[frame], best), best - beam
    for frame in range(len(stream_best)):  # a loop of its own need not wait for each maximum
        densities, threshold = scratch.densities[frame], scratch.thresholds[frame]
        for group in range(n_groups):
            near = above(load(densities, group * SIMD_WIDTH), threshold)
            first = frame << _FRAME_SHIFT | group * SIMD_WIDTH
            n_listed = append_lanes(scratch.listed, n_listed, near, first)
        scratch.first_listed[first_list + frame + 1] = n_listed
    listed, values = scratch.listed[n_before:n_listed], scratch.values[n_before:n_listed]
    for at in range(len(listed)):
        values[at] = scratch.densities[listed[at] >> _FRAME_SHIFT, listed[at] & _NUMBER]


@helper
def _exponentiate(codebook: int, n_frames: int, scratch: _Scratch) -> None:
    """Turn a codebook's log densities into likelihoods, relative to their stream's best."""
    for stream in range(len(scratch.stream_best)):
        first_list = (codebook * len(scratch.stream_best) + stream) * n_frames
        first, end = scratch.first_listed[first_list], scratch.first_listed[first_list + n_frames]
        listed, values = scratch.listed[first:end], scratch.values[first:]
        for at in range(len(listed)):
            values[at] -= scratch.stream_best[stream, listed[at] >> _FRAME_SHIFT]
        beyond = load(values, len(listed))  # the next lists', which whole vectors overrun
        for at in range(0, len(listed), SIMD_WIDTH):
            store(values, at, exponential(load(values, at)))
        store(values, len(listed), beyond)


@helper
def _fetch_weights(codebook: int, frame: int, senones: _Senones, scratch: _Scratch) -> None:
    """Each frame of a batch starts fetching a share of the weights that are needed next."""
    n_densities, n_streams = scratch.densities.shape[1], len(scratch.stream_best)
    first, end = np.int64(senones.first[codebook]), np.int64(senones.first[codebook + 1])
    share = (end - first) * n_streams * n_densities // BATCH
    start = first * n_streams * n_densities + frame * share
    for line in range(share // _LINE):
        prefetch(senones.weights, start + line * _LINE)


@helper
def _mix(
    codebook: int,
    frame: int,
    n_frames: int,
    senones: _Senones,
    least: np.float32,
    scratch: _Scratch,
) -> None:
    """Weigh each stream's shortlist for a codebook's senones, and multiply the streams together."""
    n_streams, n_densities = len(scratch.stream_best), scratch.densities.shape[1]
    first = np.int64(senones.first[codebook])
    size, best = senones.first[codebook + 1] - first, np.float32(0)
    for stream in range(n_streams):
        shortlist = (codebook * n_streams + stream) * n_frames + frame
        listed = range(scratch.first_listed[shortlist], scratch.first_listed[shortlist + 1])
        weights = (first * n_streams + stream * size) * n_densities
        for group in range(size // SIMD_WIDTH):
            place, mixture = group * SIMD_WIDTH, repeated(least)
            for at in listed:
                row = weights + (scratch.listed[np.uint32(at)] & _NUMBER) * size
                mixture += load(senones.weights, row + place) * scratch.values[np.uint32(at)]
            store(scratch.costs, place, mixture * load(scratch.costs, place) if stream else mixture)
        best += scratch.stream_best[stream, frame]
    for group in range(size // SIMD_WIDTH):
        place = group * SIMD_WIDTH
        store(scratch.costs, place, repeated(-best) - logarithm(load(scratch.costs, place)))


@helper
def _hand_out(
    codebook: int, senones: _Senones, by_place: Float32Array, costs: Float32Array
) -> None:
    for run in senones.runs[senones.first_run[codebook] : senones.first_run[codebook + 1]]:
        place, column, length = np.int64(run[0]), np.int64(run[1]), np.int64(run[2])
        if length < SIMD_WIDTH:
            for at in range(length):
                costs[np.uint32(column + at)] = by_place[np.uint32(place + at)]
        else:
            for group in range(length // SIMD_WIDTH + 1):
                first: Any = min(group * SIMD_WIDTH, length - SIMD_WIDTH)
                store(costs, column + first, load(by_place, place + first))
