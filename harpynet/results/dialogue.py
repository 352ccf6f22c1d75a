"""Merges the results of a recording's channels into one, whose utterances are in time order.

A voice that leaks into another channel is recognised there too, so those words are taken out.
"""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array
from harpynet.results.joining import join, with_gaps_of
from harpynet.results.result import Hit, Result, Word, between_pauses, heard_on
from harpynet.results.turns import is_command, turn_of

TURN_PAUSE = 0.5  # seconds: a speaker who stops for this long can be answered
SAME_CHANNELS = (
    "the channels hold the same words, so they are no dialogue; leave out --channel each"
)


_FRAME_SECONDS = 0.032
_N_BANDS, _BINS_IN_A_BAND, _FIRST_BIN = 26, 4, 7  # from 220 to 3,470 Hz, in bands of 125 Hz
_LAGS = range(-2, 17)  # frames: an echo on a telephone line can be half a second late
_FEWEST_FRAMES = 6  # to find a lag in
_LEAST_LIKENESS = 0.1  # the correlation between two channels' onsets that shows a leak
_SOUNDING = 30.0  # times a band's background energy
_RINGING = 0.5 ** np.arange(8)  # what a room leaves of a sound's energy, frame by frame
_MARGIN = 10.0  # a leak may have this many times the energy that is expected of it
_OWN_SHARE = 0.4  # of a word's energy: if less is left unexplained, the word has leaked
_TIE = 2.0  # energies within this ratio are equal, and the first channel keeps the word


class Crosstalk:
    """Tells a channel's own words from those that it overhears.

    For each pair of channels, it finds how late and how loud the one is heard in the other. That
    predicts the leak in each band and frame. Two people who talk at once fill different bands
    and frames, so even a much quieter one is not explained away.
    """

    def __init__(self, channels: Iterable[Iterable[Float32Array]], rate: int, start: float) -> None:
        """Each channel is blocks of samples, which begin at `start` on the recording's clock."""
        length = round(_FRAME_SECONDS * rate)
        self._start, self._frame_seconds = start, length / rate
        self._bands = [_band_energies(blocks, length) for blocks in channels]
        self._energies = [bands.sum(axis=1) for bands in self._bands]
        self._leaks = [list(self._leaks_into(index)) for index in range(len(self._bands))]

    def own(self, utterance: Result, channel: int) -> Result | None:
        """The utterance without what leaked into its channel, or None if it all did."""

        def is_own(heard: Word | Hit) -> bool:
            return not self._has_leaked(channel - 1, heard.start, heard.end)

        utterance = self.own_gaps(utterance, channel)
        words = tuple(filter(is_own, utterance.words))
        if not utterance.words:
            end = utterance.start + utterance.duration
            return None if self._has_leaked(channel - 1, utterance.start, end) else utterance
        if is_command(utterance):
            return utterance if 2 * len(words) >= len(utterance.words) else None
        if len(words) == len(utterance.words):
            return utterance
        hits = tuple(filter(is_own, utterance.hits))
        rest = dataclasses.replace(utterance, words=words, hits=hits, cost=None, alternatives=())
        return rest if words else None

    def own_gaps(self, result: Result, channel: int) -> Result:
        """A leak that gave no words is no loss."""
        gaps = [gap for gap in result.untranscribed if not self._has_leaked(channel - 1, *gap)]
        missed = [gap for gap in result.missed if any(gap[0] == start for start, _ in gaps)]
        return dataclasses.replace(result, untranscribed=(*gaps,), missed=(*missed,))

    def _leaks_into(self, index: int) -> Iterator[tuple[Float32Array, Float32Array]]:
        """For each channel that leaks into this one, two energies for each frame: the most that
        this one can have if it is the quieter, and what it has beyond the leak."""
        heard = self._bands[index]
        for other, source in enumerate(self._bands):
            if other != index and (lag := _lag_between(source, heard)) is not None:
                source = _delayed(source, lag)
                ceiling = source.sum(axis=1) * (_TIE if other < index else 1 / _TIE)
                leak = _MARGIN * _expected_leak(source, heard)
                yield ceiling, np.where(heard > leak, heard, 0).sum(axis=1)

    def _has_leaked(self, index: int, start: float, end: float) -> bool:
        first, last = (int((time - self._start) / self._frame_seconds) for time in (start, end))
        frames = slice(max(0, first), last + 1)
        energy = self._energies[index][frames].sum()
        return any(
            energy < ceiling[frames].sum() and beyond[frames].sum() < _OWN_SHARE * energy
            for ceiling, beyond in self._leaks[index]
        )


def _band_energies(blocks: Iterable[Float32Array], length: int) -> Float32Array:
    """(frames, bands), with the higher bands raised so that the lowest do not decide alone."""
    window, n_bins = np.hanning(length).astype(np.float32), _N_BANDS * _BINS_IN_A_BAND
    found, spare = [np.empty((0, _N_BANDS), np.float32)], np.empty(0, np.float32)
    for block in blocks:
        samples = np.concatenate([spare, block])
        whole, spare = np.split(samples, [len(samples) // length * length])
        spectra = np.fft.rfft(whole.reshape(-1, length) * window, norm="forward")
        powers = np.abs(spectra[:, _FIRST_BIN : _FIRST_BIN + n_bins]) ** 2
        found.append(powers.reshape(-1, _N_BANDS, _BINS_IN_A_BAND).sum(axis=2))
    bands = np.concatenate(found)
    bands *= np.arange(2, _N_BANDS + 2)
    bands += 1e-20  # so that digital silence has a logarithm
    return bands


def _lag_between(source: Float32Array, heard: Float32Array) -> int | None:
    """The frames by which `heard` follows `source`, or None if it does not."""
    if len(source) < _FEWEST_FRAMES:
        return None
    frames, bands = np.nonzero(_is_loud(source)[1:])
    ours, theirs = _onsets(heard), _onsets(source)[frames, bands]
    likeness = {}
    for lag in _LAGS:
        later = ours[(frames + lag).clip(0, len(ours) - 1), bands]
        scale = np.linalg.norm(later) * np.linalg.norm(theirs) + 1e-9
        likeness[lag] = float(later @ theirs / scale)
    lag = max(likeness, key=likeness.__getitem__)
    return lag if likeness[lag] > _LEAST_LIKENESS else None


def _is_loud(bands: Float32Array) -> BoolArray:
    """The loudest quarter of each band's sound, however much silence lies around it."""
    n_sounding = (bands > _SOUNDING * _background(bands)).sum(axis=0)
    return bands >= np.sort(bands, axis=0)[-1 - n_sounding // 4, np.arange(_N_BANDS)]


def _background(bands: Float32Array) -> Float32Array:
    return np.quantile(bands, 0.1, axis=0)


def _onsets(bands: Float32Array) -> Float32Array:
    return np.diff(np.log(bands), axis=0).clip(-2, 2)


def _delayed(rows: Float32Array, lag: int) -> Float32Array:
    return rows.take(np.arange(len(rows)) - lag, axis=0, mode="clip")


def _expected_leak(source: Float32Array, heard: Float32Array) -> Float32Array:
    """Each band's share is judged where the source is loud, and the other speaker is not."""
    shares = np.nanquantile(np.where(_is_loud(source), heard / source, np.nan), 0.25, axis=0)
    ringing = np.maximum(source, _delayed(source, -1))
    for lag, left in enumerate(_RINGING.tolist(), 1):
        ringing = np.maximum(ringing, left * _delayed(source, lag))
    return shares * ringing + _background(heard)


class _Phrase(NamedTuple):
    start: float
    utterance: Result
    words: Sequence[Word]


def dialogue(channels: Sequence[Result], nbest: int, crosstalk: Crosstalk | None = None) -> Result:
    """An utterance is split where another channel speaks up in one of its pauses."""
    utterances = [
        heard_on(own, number)
        for number, result in enumerate(channels, 1)
        for part in result.utterances
        if (own := crosstalk.own(part, number) if crosstalk else part)
    ]
    phrases = sorted(itertools.chain(*map(_phrases, utterances)), key=lambda one: one.start)
    runs = itertools.groupby(phrases, lambda one: id(one.utterance))
    start, duration = channels[0].start, channels[0].duration
    merged = join([_turn(list(run)) for _, run in runs], nbest, start + duration)
    costs = [result.cost for result in channels if result.status == merged.status]
    has_leaked = len(merged.words) < sum(len(result.words) for result in channels)
    if has_leaked:
        costs = [None]  # they count the words that leaked
    texts = [result.text for result in channels if result.words]
    warnings = [warning for result in channels for warning in result.warnings]
    are_copies = len(texts) > 1 and len(set(texts)) == 1 and _begin_together(channels)
    is_untangled = has_leaked and len({part.channel for part in utterances if part.words}) > 1
    if are_copies and not is_untangled:
        warnings.append(SAME_CHANNELS)
    merged = dataclasses.replace(
        merged,
        start=start,
        duration=duration,
        cost=None if None in costs else sum(filter(None, costs)),
        warnings=tuple(dict.fromkeys(warnings)),
    )
    if crosstalk:
        channels = [crosstalk.own_gaps(one, number) for number, one in enumerate(channels, 1)]
    return with_gaps_of(merged, channels)


def _phrases(utterance: Result) -> Iterator[_Phrase]:
    words = utterance.words
    if not words or is_command(utterance) or utterance.hits:
        yield _Phrase(words[0].start if words else utterance.start, utterance, words)
    else:
        yield from (
            _Phrase(run[0].start, utterance, run) for run in between_pauses(words, TURN_PAUSE)
        )


def _turn(phrases: Sequence[_Phrase]) -> Result:
    return turn_of(phrases[0].utterance, [word for one in phrases for word in one.words])


def _begin_together(channels: Sequence[Result]) -> bool:
    starts = [result.words[0].start for result in channels if result.words]
    return max(starts) - min(starts) < TURN_PAUSE
