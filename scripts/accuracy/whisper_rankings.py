"""What Whisper's search finds under each way of ranking its hypotheses.

`--set` is `noise` (four-second clips of kitchen noise), `joined` (every 25th clip of voice-dev,
with those after it, up to 26 s), or the name of a test set.
"""

import dataclasses

import numpy as np

from common import speech_sets as sets
from harpynet import Recognizer, beam_search
from harpynet.models.whisper.transcriber import novel_length

ROWS = {  # B, α, and what counts as length
    "cost / tokens, greedy": (1, 1, len),
    "cost / tokens": (5, 1, len),
    "cost": (5, 0, len),
    "cost / new tokens": (5, 1, novel_length),
}


def joined(clips):
    for first in range(1, len(clips) - 7, 25):
        ends = np.cumsum([len(clip.samples) for clip in clips[first:]])
        group = clips[first:][: np.searchsorted(ends, 26 * sets.RATE, side="right")]
        text = " ".join(clip.utterance.text for clip in group)
        samples = np.concatenate([one.samples / np.abs(one.samples).max() / 2 for one in group])
        yield sets.Clip(dataclasses.replace(group[0].utterance, text=text), samples)


def texts(recognizer, clip, rows):
    """Each row's text. The test for noise counts tokens as that row does."""
    transcriber, model = recognizer.parts.transcriber, recognizer.model
    found = dict.fromkeys(rows, "")
    for segment in sets.segments(recognizer, clip):
        for encoded in map(transcriber.encode, transcriber.windows(segment)):
            for name, (width, alpha, length_of) in rows.items():
                (best,) = beam_search(
                    encoded,
                    end=model.end,
                    max_length=encoded.max_length,
                    width=width,
                    threshold=transcriber.settings.beam,
                    length_norm=alpha,
                    length_of=length_of,
                )
                if not transcriber.is_noise(encoded, best, length_of):
                    found[name] += model.text(best.tokens)
    return found


def rankings(data, model="openai/whisper-tiny", step=1, set="libri-dev", default_only=False):
    if set == "noise":
        clips = sets.kitchen_clips(data)[::step]
    elif set == "joined":
        clips = list(joined(sets.load(data, "voice-dev")))[::step]
    else:
        clips = sets.load(data, set, step)
    rows = dict(list(ROWS.items())[-1:]) if default_only else ROWS
    recognizer = Recognizer(model, jobs=1)
    found = [texts(recognizer, clip, rows) for clip in clips]
    for name in rows:
        errors = sum(
            sets.errors(c.utterance.text, f[name]) for c, f in zip(clips, found, strict=True)
        )
        with_words = sum(bool(one[name]) for one in found)
        yield f"{name}: words in {with_words} of {len(clips)} clips, {errors} word errors"
