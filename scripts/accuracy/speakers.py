"""How well voices are told apart, for docs/accuracy.md."""

import collections
import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import harpynet
from common import speech_sets as sets
from common.conversations import Turn, by_telephone, in_a_room, in_turn, levelled

LONGEST_TURN = 170  # words, or about a minute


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
        chosen = random.choice(sorted(self._clips), n_voices, replace=False).tolist()
        left, speech = {who: list(self._words(who)) for who in chosen}, []
        gains = {who: np.float32(10 ** (random.normal(0, 3) / 20)) for who in chosen}
        while others := [w for w in chosen if left[w] and (not speech or w != speech[-1][0])]:
            unheard = [who for who in others if all(who != heard for heard, _ in speech)]
            who = random.choice(unheard or others)
            n_words = int(LONGEST_TURN ** random.random() ** 1.3) if n_voices > 1 else LONGEST_TURN
            speech.append((str(who), np.concatenate(left[who][:n_words]) * gains[who]))
            del left[who][:n_words]
        dry, turns = in_turn(speech, random)
        heard, is_call = in_a_room(dry, random), seed % 3 == 2
        kind = f"{self.name}{', by telephone' if is_call else ''}"
        return Conversation(np.float32(by_telephone(heard) if is_call else heard), turns, kind)

    def _words(self, who) -> list[np.ndarray]:
        """The samples of each, with a share of the pauses beside it."""
        found = []
        for clip in self._clips[who]:
            words = self._aligner.align(clip.samples, clip.utterance.text, sets.RATE).words
            cuts = [(a.end + b.start) / 2 for a, b in itertools.pairwise(words)]
            times = [max(0, words[0].start - 0.1), *cuts, words[-1].end + 0.15] if words else []
            found += np.split(levelled(clip.samples), np.int64(sets.RATE * np.array(times)))[1:-1]
        return found


def conversations(data, counts: dict[int, int]) -> Iterator[Conversation]:
    """So many for each number of voices, from each set in turn."""
    readers = [Readers(data, name) for name in ("libri-dev", "voice-dev")]
    for n_voices, count in counts.items():
        for seed in range(count):
            yield readers[seed % 2].conversation(n_voices, seed)
