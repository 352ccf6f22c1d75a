"""Whisper under harpynet's beam search, over B and α, beside `generate` in transformers.

Each clip of libri-dev that fits Whisper's window goes in whole, on one thread. Times are CPU
times, as fractions of what `generate` takes with five beams; every row includes the encoder.
A search error is a clip for which a better score is known under the row's α: that of another
row's result, or of the reference. The last row is all of `Recognizer.transcribe`, which also
cuts at pauses and times the words. The other rows count every token as length, as `generate` does.
"""

import collections
import time

import torch
import transformers

from common import speech_sets as sets
from harpynet import Recognizer, beam_search
from harpynet.evaluation.wer.score import score_transcripts
from harpynet.models.transcriber import Hints
from harpynet.models.whisper.model import TextDecoder, WhisperEncoded
from harpynet.text.words import split_words

ROWS = [(1, 1.0), (2, 0.0), (2, 1.0), (5, 0.0), (5, 0.7), (5, 1.0), (10, 1.0)]
PEER = ("`generate`, 5 beams", 1.0)


class Trial:
    def __init__(self, recognizer):
        self.recognizer, self.transcriber = recognizer, recognizer.parts.transcriber
        self.whole = ("`transcribe`, defaults", self.transcriber.settings.length_norm)
        self.seconds, self.search_errors = collections.Counter(), collections.Counter()
        self.texts = collections.defaultdict(dict)

    def timed(self, rows, work, *arguments):
        start = time.process_time()
        result = work(*arguments)
        self.seconds.update(dict.fromkeys(rows, time.process_time() - start))
        return result

    def add(self, clip):
        transcriber, model, key = self.transcriber, self.transcriber.model, clip.utterance.id
        n_frames = round(len(clip.samples) / sets.RATE / model.frame_seconds)

        def encode():
            inputs = model.extractor(clip.samples, sampling_rate=sets.RATE, return_tensors="pt")
            return model.network.model.encoder(inputs.input_features)

        def listen():
            return WhisperEncoded(model, TextDecoder(model.network, encoding[0]), n_frames, Hints())

        def ours(width, alpha):
            limits = {"max_length": encoded.max_length, "threshold": transcriber.settings.beam}
            (best,) = beam_search(encoded, end=model.end, width=width, length_norm=alpha, **limits)
            return best.tokens

        def theirs():
            task = {"language": "en", "task": "transcribe"} if model.rules.is_multilingual else {}
            tokens = model.network.generate(encoder_outputs=encoding, num_beams=5, **task)
            return tuple(token for token in tokens[0].tolist() if token < model.end)

        encoding = self.timed([*ROWS, PEER], encode)
        encoded = self.timed(ROWS, listen)
        found = {row: self.timed([row], ours, *row) for row in ROWS}
        like = model.text(found[ROWS[-1]])
        reference = transcriber.force(encoded, split_words(clip.utterance.text), like)
        found[PEER] = self.timed([PEER], theirs)

        known = {*found.values(), *([reference.tokens] if reference else [])}
        costs = {tokens: encoded.follow(tokens)[0].sum() for tokens in known}
        for row, tokens in found.items():
            scores = {one: cost / (len(one) + 1) ** row[1] for one, cost in costs.items()}
            self.search_errors[row] += int(scores[tokens] > min(scores.values()))
            self.texts[row][key] = model.text(tokens)
        result = self.timed([self.whole], self.recognizer.transcribe, clip.samples, sets.RATE)
        self.texts[self.whole][key] = result.text

    def table(self, clips):
        references = {clip.utterance.id: clip.utterance.text for clip in clips}
        yield f"{len(clips)} clips"
        yield "| B | α | WER | Word errors | Search errors | Time |"
        yield "|---|---|---|---|---|---|"
        for row, hypotheses in self.texts.items():
            score = score_transcripts(references, hypotheses)
            errors = sum(alignment.errors for alignment in score.alignments.values())
            yield (
                f"| {row[0]} | {row[1]:g} | {score.wer:.2%} | {errors} "
                f"| {self.search_errors.get(row, '')} "
                f"| {self.seconds[row] / self.seconds[PEER]:.2f} |"
            )


@torch.no_grad()
def widths(data, model="openai/whisper-tiny", step=4):
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    trial = Trial(Recognizer(model, jobs=1))
    clips = sets.load(data, "libri-dev", step)
    longest = trial.transcriber.model.longest * sets.RATE
    clips = [clip for clip in clips if len(clip.samples) <= longest]
    trial.recognizer.transcribe(clips[0].samples, sets.RATE)  # a warm-up
    for clip in clips:
        trial.add(clip)
    yield from trial.table(clips)
