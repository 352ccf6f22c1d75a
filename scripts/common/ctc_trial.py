"""Scores clips once with a CTC model, so that several decoders can be tried on them."""

import dataclasses
import functools
import itertools
import time

import numpy as np

from common import speech_sets as sets
from harpynet import Recognizer, load_model
from harpynet.evaluation.wer.score import score_transcripts
from harpynet.segmentation.segmenter import open_audio, segments

CHARACTER_MODEL = "facebook/wav2vec2-base-960h"


@functools.cache
def remembering(name):
    """The model, running its network once on each stretch of audio."""
    model = load_model(name)
    run = functools.cache(lambda audio: model.log_probs(np.frombuffer(audio, np.float32)))
    return dataclasses.replace(model, log_probs=lambda samples: run(samples.tobytes()))


class Trial:
    """Clips, scored in the segments that `transcribe` cuts them into."""

    def __init__(self, model, clips):
        self.references = {clip.utterance.id: clip.utterance.text for clip in clips}
        self.scores, cutting = {}, Recognizer(model).parts.pipeline.cutting
        for clip in clips:
            recording = open_audio(clip.samples, model.front_end, sets.RATE)
            parts = segments(recording.blocks(), model.front_end, cutting)
            self.scores[clip.utterance.id] = [model.log_probs(p.observations) for p in parts]

    def run(self, decode):
        """The word error rate, and the CPU time."""
        decode(next(itertools.chain(*self.scores.values())))
        start = time.process_time()
        texts = {key: " ".join(map(decode, parts)) for key, parts in self.scores.items()}
        seconds = time.process_time() - start
        return score_transcripts(self.references, texts).wer, seconds
