"""The chance that a command is right, and each of its words.

A command is right if the sound was speech, the grammar covers it, and the search then chose well.
The chances are multiplied, so that a lack of rivals cannot make up for a bad fit.

A near miss, such as a device that the grammar lacks, hides in a mean over the whole command. So
each word is judged by itself, and the command is as sure as its least sure word. The search has
two ways to deal with a word that it lacks, and each leaves evidence: it forces another word on
the sound, which then fits badly, or it leaves the sound to the filler.

The filler would also swallow the "do not" before a command, or after its "please". What tells the
user's own words from another person's is that they are as loud as the command, and run into it. No
calibration is trusted with that: such words take a command's chance away, whatever the model.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from harpynet.arrays import BoolArray, Float32Array, Float64Array, Int64Array, moving_max, quantile
from harpynet.confidence.path_fit import PathFit
from harpynet.language.grammar.graph import FREE_WORDS
from harpynet.models.calibration import Calibration, Evidence, chance
from harpynet.search.hypothesis import Span

STRAIN = 0.75  # of the filler's penalty: the excess from which a frame tells against its word
NEAR, FAR = 5.0, 12.0  # decibels under the command, between which a sound becomes background
BESIDE = 0.3  # seconds before and after a command, in which speech crowds it
SLOW_PHONE = 0.25  # seconds, as a command's mean; a note lasts longer
# A grammar must put its words somewhere, such as on the echo of the last command. Whatever the
# calibration, words that fit worse than silence lose their chance at this rate.
UNHEARD = 2.5
PROMINENT, FEWEST_FRAMES = 4.0, 5

# Words that run into a command. Decibels under it, between which speech stops being the user's own:
OWN, OTHERS = 8.0, 14.0
QUIETER = 4.0  # decibels under the command, from which speech elsewhere is another talker's
OVER_A_TALKER = 8.0  # by which the user's words must then be louder, lest that voice's peaks count
# In seconds: the pause that parts words from a command, and how far they are followed.
APART, FOLLOWED = 0.35, 0.8
RINGING = 0.15  # for which a word may outlast its span; less speech than this shows no talker
ELSEWHERE = 1.5  # from the command
CUT_OFF = 0.1  # at a segment's start, which may be the end of a wake phrase
SPIKE = 0.16  # on each side of a word piece's one frame, which may fall on a quiet sound
# The speech that halves a command's chance, at an end and between two words; and how fast it falls.
RUN_ON, INTERRUPTION, WIDTH = 0.06, 0.14, 0.008


def command_evidence(
    fit: PathFit,
    spans: Sequence[Span],
    log_odds: Float64Array,
    decibels: Float32Array,
    penalty: float,
    frame_seconds: float,
    has_spikes: bool = False,
) -> Evidence:
    """About each word that the grammar spells out. `spans` are the words of the fit's path, of
    which one at least is not free speech. A model that `has_spikes` marks speech in only a
    few frames."""
    words = [_lasting(span) for span in spans if span.label not in FREE_WORDS]
    inside, free = np.zeros((2, len(decibels)), bool)
    for word in words:
        inside[word.start : word.end] = True
    for span, reach in zip(spans, _stretches_between(spans, len(decibels)), strict=True):
        free[reach] |= span.label in FREE_WORDS
    excess, as_silence = fit.excess / penalty, fit.silence_excess / penalty
    level = quantile(decibels[inside], 0.75)
    clarity = (level - quantile(decibels, 0.1)) / 10  # in bels; noise excuses a poor fit

    # Tenths of a second of speech that is as loud as the command, and left to the filler.
    loudness = np.interp(decibels - level, [-FAR, -NEAR], [0, 1]) * ~(inside | free)
    speech = np.clip(as_silence - 1, 0, 1)
    unexplained = 10 * frame_seconds * loudness * speech
    gaps = [unexplained[one.end : other.start].sum() for one, other in itertools.pairwise(words)]
    first, last, beside = words[0].start, words[-1].end, round(BESIDE / frame_seconds)
    crowding = unexplained[max(0, first - beside) : first].sum() + unexplained[last:][:beside].sum()

    # A word piece is taken to last a while, by when the next word may have had its spike.
    spoken = [word for word in fit.path.words if word.label not in FREE_WORDS]
    others = _OtherWords(speech * ~free, decibels - level, frame_seconds, SPIKE * has_spikes)
    strain = _worst_stretches(np.where(inside, excess - STRAIN, -STRAIN))
    worst = np.array([strain[word.start : word.end].max() for word in words])
    phones = [own / penalty for own in fit.phone_excesses(words)]
    counts, all_phones = np.array([*map(len, phones)]), np.concatenate(phones)
    frames = np.array([word.end - word.start for word in words])
    length = np.log(len(all_phones))  # a long sentence is unlikely to be said by chance
    frames_a_phone = frames.sum() / len(all_phones)
    return {
        # Whether the grammar covers the speech.
        "strain": worst / 5,
        "soft_strain": np.arcsinh(worst),
        "soft_strain_by_length": np.arcsinh(worst) * length,
        "word_excess": np.add.reduceat(all_phones, counts.cumsum() - counts) / counts,
        "log_word_phones": np.log(counts),
        "log_word_pace": np.log(frames / counts),  # a word that is forced on a sound is squeezed
        "speech_beside": np.arcsinh(np.maximum([0, *gaps], [*gaps, 0])),
        "phone_excess": all_phones.mean(),
        "length": length,
        "clarity": min(clarity, 4),
        "phone_excess_by_length": all_phones.mean() * length,  # seldom bad luck over many phones
        # Whether the search chose well.
        "log_odds": log_odds[[span.label not in FREE_WORDS for span in spans]],
        # Whether it is speech. Clatter fits a pause nearly as well as any word does, and a tune
        # does not stand out from itself.
        "gain": np.arcsinh((np.minimum(as_silence, 3) - excess)[inside].sum() / 10),  # over silence
        "peak_gain": min(quantile((as_silence - excess)[inside], 0.8), 5),
        "frame_excess": excess[inside].mean(),
        "log_pace": np.log(frames_a_phone),
        "slowness": max(0, frame_seconds * frames_a_phone / SLOW_PHONE - 1),
        "prominence": _prominence(decibels, inside | free),
        "audibility": min(clarity, 3),
        "crowding": crowding,
        "unexplained": np.arcsinh(unexplained.sum()),
        # Whether it is all that the user said.
        "run_on": others.at_the_ends(first, min(last, spoken[-1].end)),
        "interruption": others.between(spoken),
    }


def word_chances(evidence: Evidence, calibration: Calibration) -> Float64Array:
    """A word is as sure as its command would be if no other word were in more doubt."""
    return (
        math.exp(UNHEARD * min(0.0, float(evidence["gain"])))
        * chance(evidence, calibration.speech)
        * chance(evidence, calibration.covered)
        * chance(evidence, calibration.chosen)
    )


def chance_of_no_more(evidence: Evidence) -> float:
    """That none of the user's own words run into either end of the command."""
    return _chance_under(RUN_ON, float(evidence["run_on"]))


def chance_of_no_interruption(evidence: Evidence) -> float:
    """That none come between its words."""
    return _chance_under(INTERRUPTION, float(evidence["interruption"]))


def _chance_under(limit: float, seconds: float) -> float:
    return 0.5 - 0.5 * math.tanh((seconds - limit) / (2 * WIDTH))


class _OtherWords(NamedTuple):
    """Measures, in seconds, the user's own speech that a command leaves to the filler."""

    speech: Float64Array  # from 0 to 1
    decibels: Float32Array  # counted from the command's level
    frame_seconds: float
    spike: float  # seconds on each side of a frame of speech, for which that stands too

    def at_the_ends(self, first: int, last: int) -> float:
        """What runs into the frames from `first` to `last`, at the end that has more."""
        before, after = self._sides(first, last)
        return max(self._outwards(before, after), self._outwards(after, before))

    def between(self, words: Sequence[Span]) -> float:
        """In the gap between two words that has most. A spike stands only for its own frame here,
        or the "of" of "a shot of espresso" would spoil an order. Negations have rivals instead."""
        has_talker = self._has_talker(np.concatenate(self._sides(words[0].start, words[-1].end)))
        own = self._replace(spike=0.0)._own(np.arange(len(self.speech)), has_talker)
        gaps = (slice(one.end, other.start) for one, other in itertools.pairwise(words))
        most = max((own[gap].sum() for gap in gaps if gap.start < gap.stop), default=0)
        return float(most) * self.frame_seconds

    def _sides(self, first: int, last: int) -> tuple[Int64Array, Int64Array]:
        return np.arange(self._frames(CUT_OFF), first)[::-1], np.arange(last, len(self.speech))

    def _outwards(self, side: Int64Array, opposite: Int64Array) -> float:
        elsewhere = np.append(opposite[self._frames(RINGING) :], side[self._frames(ELSEWHERE) :])
        own = self._own(side[: self._frames(FOLLOWED)], self._has_talker(elsewhere))
        heard = np.flatnonzero(own > 0.25)
        if not len(heard):
            return 0.0
        after_pauses = heard[np.diff(heard, prepend=-1) > self._frames(APART + self.spike)]
        return float(own[: min(after_pauses, default=len(own))].sum()) * self.frame_seconds

    def _has_talker(self, frames: Int64Array) -> bool:
        talk = self.decibels[frames[self.speech[frames] > 0.5]]
        return len(talk) > self._frames(RINGING) and quantile(talk, 0.5) < -QUIETER

    def _own(self, frames: Int64Array, has_talker: bool) -> Float64Array:
        """For each of these frames in a row, how surely it is the user's speech."""
        decibels = self.decibels[frames] - OVER_A_TALKER * has_talker
        speech = moving_max(self.speech[frames], self._frames(self.spike))
        return speech * np.interp(decibels, [-OTHERS, -OWN], [0, 1])

    def _frames(self, seconds: float) -> int:
        return round(seconds / self.frame_seconds)


def _lasting(span: Span) -> Span:
    return span._replace(end=max(span.end, span.start + 1))


def _stretches_between(spans: Sequence[Span], n_frames: int) -> list[slice]:
    """The frames between each word's neighbours. Free speech takes in the pauses around it."""
    ends, starts = [0, *(s.end for s in spans[:-1])], [*(s.start for s in spans[1:]), n_frames]
    return list(map(slice, ends, starts))


def _worst_stretches(values: Float64Array) -> Float64Array:
    """For each frame, the greatest sum of a run of frames that holds it (Kadane's method)."""
    totals = np.append(0, np.cumsum(values))
    return np.maximum.accumulate(totals[:0:-1])[::-1] - np.minimum.accumulate(totals[:-1])


def _prominence(levels: Float32Array, inside: BoolArray) -> float:
    """How far the words' level rises above that of the rest, in the rest's standard deviations."""
    words, rest = np.sort(levels[inside]), np.sort(levels[~inside])
    if len(rest) <= FEWEST_FRAMES or not (spread := rest.std()):
        return PROMINENT
    rise = words[len(words) * 9 // 10] - rest[len(rest) * 19 // 20]
    return min(max(rise / spread, -2), PROMINENT)
