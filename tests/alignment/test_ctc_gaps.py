"""Gaps under CTC, on scores that are made up, so that every time is known exactly."""

import random
import string

import pytest
from neural_fakes import LABELS, piece_spikes, spikes

from harpynet import CtcDecoder, InputError

PIECES = [*(f"▁{letter}" for letter in string.ascii_lowercase), *string.ascii_lowercase, "<pad>"]


def made_up(n_words, seed):
    rng = random.Random(seed)
    return ["".join(rng.sample(string.ascii_lowercase, 4)) for _ in range(n_words)]


def in_letters(words):
    return CtcDecoder(LABELS, frame_seconds=0.08), spikes(" ".join(words)), 0.8


def in_pieces(words):
    said = " ".join("▁" + " ".join(word) for word in words)
    return CtcDecoder(PIECES, frame_seconds=0.08), piece_spikes(PIECES, said), 0.64


@pytest.mark.parametrize("scored", [in_letters, in_pieces])
def test_both_kinds_of_gap_are_found_exactly(scored):
    said, unread = made_up(120, seed=0), made_up(30, seed=1)
    decoder, scores, word_seconds = scored(said)
    text = " ".join([*said[:30], *said[50:90], *unread, *said[90:]])
    result = decoder.align(scores, text)
    starts = [n * word_seconds for n in (*range(30), *range(50, 120))]
    assert [word.start for word in result.words] == pytest.approx(starts)
    assert [text[start:end].split() for start, end in result.unspoken] == [unread]
    gap = 30 * word_seconds, 50 * word_seconds
    assert result.untranscribed == (pytest.approx(gap, abs=0.4),)
    with pytest.raises(InputError, match="does not fit"):
        decoder.align(scores, " ".join(unread))


def test_a_mumbled_word_beside_a_gap_is_not_drawn_to_a_clearer_one_inside_it():
    said = "we went to the market and later on the other market was closed so we all came home"
    mumbled = [(place, "z", 10) for place in range(15, 21)]
    text = "we went to the market we all came home"
    result = CtcDecoder(LABELS).align(spikes(said, doubts=mumbled), text)
    assert result.words[4].start == pytest.approx(0.04 * said.index("market"))
    assert len(result.untranscribed) == 1
