import numpy as np
import pytest
from recordings import RATE, hiss

from harpynet.features.front_end import FrontEnd
from harpynet.features.vectors import Normaliser, normalised, voices
from harpynet.segmentation.endpointer import LONGEST, Cutting
from harpynet.segmentation.segmenter import SegmentStream


def cut(samples, block=10**9):
    stream, found = SegmentStream(FrontEnd(), Cutting(pause=0.8)), []
    for start in range(0, len(samples), block):
        found += stream.feed(samples[start : start + block])
    found += stream.feed(samples[:0], last=True)
    return [(part.start / 100, part.end / 100) for part in found if part is not None]


@pytest.mark.parametrize("block", [333, 10**9])
def test_long_pauses_part_segments_and_short_ones_do_not(block):
    loud = hiss(1, 0.03)
    audio = np.concatenate([hiss(3), loud, hiss(0.5), loud, hiss(4), loud, hiss(3)])
    assert np.ravel(cut(audio, block)) == pytest.approx([2.7, 5.8, 9.2, 10.8], abs=0.11)


def test_sound_with_no_pause_is_cut_without_loss():
    throb = 1.05 + np.sin(np.arange(130 * RATE) * 2 * np.pi * 2.5 / RATE)
    parts = cut((hiss(130, 0.1) * throb).astype(np.float32))
    assert max(end - start for start, end in parts) <= LONGEST / 10
    assert [start for start, _ in parts] == [0, *(end for _, end in parts[:-1])]
    assert parts[-1][1] == pytest.approx(130, abs=0.02)


def test_the_mean_ignores_long_silences():
    speech, silence = np.full((200, 13), 60, np.float32), np.full((300, 13), 20, np.float32)
    mean = Normaliser.of(FrontEnd(), np.concatenate([silence, speech, silence])).mean
    assert mean == pytest.approx((200 * 60 + 40 * 20) / 240, abs=0.5)


def test_two_voices_get_a_mean_each_and_one_voice_keeps_its_own():
    rng = np.random.default_rng(0)

    def utterance(*means):
        speech = [rng.normal(mean, 1, (300, 13)) + 30 * np.eye(13)[0] for mean in means]
        return np.concatenate([speech[0], np.zeros((100, 13)), speech[1]]).astype(np.float32)

    assert len(voices(utterance(0, 0), 100)) == 1
    changing = utterance(0, 3)
    assert [len(part) for part in voices(changing, 100)] == pytest.approx([350, 350], abs=2)
    levelled = normalised(FrontEnd(), changing)
    assert abs(levelled[:300, 1:].mean() - levelled[400:, 1:].mean()) < 0.3
