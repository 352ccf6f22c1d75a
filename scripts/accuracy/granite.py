"""Granite's accuracy, for docs/accuracy.md."""

import dataclasses
import functools

import cachetools
import numpy as np

import harpynet
from common import speech_sets as sets

ENGLISH = ["voice-dev", "libri-dev", "libri-other-dev", "book-dev", "meeting-dev"]
OTHERS = ["de-dev", "es-dev", "fr-dev"]


class Listener:
    """Gives the search's text, and that of greedy decoding of the very same scores."""

    def __init__(self, name):
        model = harpynet.load_model(name)
        network = cachetools.cached(cachetools.LRUCache(16), np.ndarray.tobytes)(model.network)
        self._model = dataclasses.replace(model, network=network)
        self._recognizer = harpynet.Recognizer(self._model, jobs=1)

    def __call__(self, clip):
        segments = sets.segments(self._recognizer, clip)
        best = [self._model.shortlists_of(segment, 1) for segment in segments]
        return self.searched(clip.samples), " ".join(map(self._model.alphabet.greedy_text, best))

    def searched(self, samples):
        return self._recognizer.transcribe(samples, sets.RATE).text


def words(data, model="granite", step=1):
    listen = Listener(model)
    for name in ENGLISH + OTHERS:
        clips = sets.load(data, name, step)
        references = [clip.utterance.text for clip in clips]
        searched, greedy = zip(*(listen(clip) for clip in clips), strict=True)
        wer = functools.partial(_wer, references, "english" if name in ENGLISH else "default")
        yield f"{name}: WER {wer(searched):.2%}, greedy {wer(greedy):.2%}"
        if name in ("voice-dev", "book-dev"):
            whole = listen.searched(np.concatenate([clip.samples for clip in clips]))
            yield f"  as one recording: {_wer([' '.join(references)], 'english', [whole]):.2%}"
        if name == "book-dev" or name in OTHERS:
            exact = functools.partial(_wer, references, "none")
            yield f"  with capitals and marks: {exact(searched):.2%}, greedy {exact(greedy):.2%}"


def sounds(data, model="granite", step=1):
    listen = Listener(model)
    for name, clips in {
        "sounds-dev": sets.load(data, "sounds-dev", step),
        "kitchen noise": sets.kitchen_clips(data)[::step],
    }.items():
        searched, greedy = zip(*(listen(clip) for clip in clips), strict=True)
        counts = (sum(bool(text.strip()) for text in texts) for texts in (searched, greedy))
        yield "{}: text in {} of {n} clips, greedy {}".format(name, *counts, n=len(clips))


def commands(data, model="granite", step=1):
    model = harpynet.load_model(model)

    def heard(clips, grammar, **options):
        recognizer = harpynet.Recognizer(model, grammar=grammar, jobs=1, **options)
        return [recognizer.transcribe(clip.samples, sets.RATE) for clip in clips]

    orders, grammars = sets.load(data, "coffee-dev", step), data / "grammars"
    for name, clips in ("clean", orders), ("in noise", sets.in_kitchen_noise(data, orders)):
        results = heard(clips, grammars / "coffee.jsgf")
        right = [sets.is_right(c, r.text, r.slots) for c, r in zip(clips, results, strict=True)]
        yield f"coffee-dev {name}: {np.mean(right):.1%} of {len(clips)} right"
    clips = sets.load(data, "digits-test", step)
    texts = [result.text for result in heard(clips, grammars / "digit.jsgf")]
    yield f"digits-test: WER {sets.wer(clips, texts):.1%}"
    for name in OTHERS:
        clips = sets.load(data, name, step)
        listed = [clip.utterance.text for clip in clips[::2]]
        results = heard(clips, harpynet.Grammar.from_phrases(listed), language=name[:2])
        pairs = zip(listed, results[::2], strict=True)
        n_taken = sum(not sets.errors(text, result.text) for text, result in pairs)
        pairs = zip(clips[1::2], results[1::2], strict=True)
        others = [result for clip, result in pairs if clip.utterance.text not in listed]
        n_refused = sum(not result.words for result in others)
        yield (
            f"{name}, half as a phrase list: {n_taken} of {len(listed)} taken, "
            f"{n_refused} of the other {len(others)} refused"
        )


def _wer(references, normaliser, texts):
    sides = ({str(n): text for n, text in enumerate(side)} for side in (references, texts))
    return harpynet.score(*sides, normaliser=normaliser).wer
