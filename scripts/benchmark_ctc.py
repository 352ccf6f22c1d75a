"""Measures the CTC figures in docs/neural-models.md.

    python scripts/benchmark_ctc.py DATA [PART...] [--model NAME] [--step N]

`words` and `orders` measure accuracy.
`share` times `transcribe` and the neural network within it, on libri-dev. `precision` sets the
model's own precision beside float32, on voice-dev.

`speed` sets the search beside flashlight-text's lexicon decoder and pyctcdecode, on libri-dev and
with a model of characters:

    pip install kenlm flashlight-text pygtrie && pip install --no-deps pyctcdecode

All get the same log-probabilities and the en-us trigram, the peers as an ARPA file. Each is
timed from the matrix to the words, in CPU time on one thread, after a warm-up on the first clip.
A peer's weights are the best of a small grid on these very clips; harpynet's are its defaults.
"""

import argparse
import contextlib
import dataclasses
import functools
import importlib
import itertools
import math
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import speech_sets as sets

from harpynet import CtcDecoder, Recognizer, load_model
from harpynet.acoustic.ctc.precision import VARIABLE
from harpynet.acoustic.ctc.pretrained import load_ctc
from harpynet.bundled import bundled_ngram_path
from harpynet.features.segmenting import open_audio, segments
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.reader import read_ngram
from harpynet.network.open_vocabulary import joined_pieces
from harpynet.recognition.tasks import Dictation
from harpynet.wer.score import score_transcripts

LM_WEIGHTS, WORD_BONUSES = (0.15, 0.3, 0.5), (-1.0, 1.0)  # in nats
TUNING_WIDTH, WIDTHS = 10, (5, 10, 25, 100)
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
        self.scores, pause = {}, max(Dictation.closing_pause, model.bridged_pause)
        for clip in clips:
            recording = open_audio(clip.samples, model.front_end, sets.RATE)
            parts = segments(recording, model.front_end, pause)
            self.scores[clip.utterance.id] = [model.scores(p.observations) for p in parts]

    def run(self, decode):
        """The word error rate, and the CPU time."""
        decode(next(itertools.chain(*self.scores.values())))
        start = time.process_time()
        texts = {key: " ".join(map(decode, parts)) for key, parts in self.scores.items()}
        seconds = time.process_time() - start
        return score_transcripts(self.references, texts).wer, seconds

    def tuned(self, name, make, widths):
        grid = itertools.product(LM_WEIGHTS, WORD_BONUSES)
        weights = min(grid, key=lambda weights: self.run(make(TUNING_WIDTH, *weights))[0])
        return {f"{name}, beam {width}": self.run(make(width, *weights)) for width in widths}


def harpynet_search(model):
    """The best words and no more, which is what the peers find."""
    engine = Recognizer(model).transcriber.engine

    def decode(log_probs):
        best = engine.decoder.decode(model.alphabet.costs(log_probs), engine.settings.pruning)
        return joined_pieces(best.text)

    return decode


def flashlight_maker(labels, words, arpa):
    from flashlight.lib.text import decoder as peer
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    dictionary, delimiter = Dictionary([*words, "<unk>"]), labels.index("|")
    lm, trie = KenLM(str(arpa), dictionary), peer.Trie(len(labels), delimiter)
    for index, word in enumerate(words):
        spelling = [*map(labels.index, word), delimiter]
        trie.insert(spelling, index, lm.score(lm.start(False), index)[1])
    trie.smear(peer.SmearingMode.MAX)

    def make(width, lm_weight, bonus):
        options = peer.LexiconDecoderOptions(
            beam_size=width,
            beam_size_token=min(width, len(labels)),
            beam_threshold=25,
            lm_weight=lm_weight * math.log(10),
            word_score=bonus,
            unk_score=-math.inf,
            sil_score=0,
            log_add=False,
            criterion_type=peer.CriterionType.CTC,
        )
        decoder = peer.LexiconDecoder(options, trie, lm, delimiter, 0, len(words), [], False)

        def decode(log_probs):
            scores = np.ascontiguousarray(log_probs, np.float32)
            found = decoder.decode(scores.ctypes.data, *scores.shape)
            return " ".join(words[word] for word in found[0].words if word >= 0)

        return decode

    return make


def pyctcdecode_maker(labels, words, arpa):
    from pyctcdecode import build_ctcdecoder

    decoder = build_ctcdecoder(labels, str(arpa), words)

    def make(width, lm_weight, bonus):
        decoder.reset_params(alpha=lm_weight, beta=bonus)
        return lambda log_probs: decoder.decode(log_probs, beam_width=width)

    return make


def words(model_name, data, step):
    model = remembering(model_name)
    an4 = data / "grammars" / "an4.arpa"
    for name, lm in {
        "libri-dev": None,
        "libri-other-dev": None,
        "voice-dev": None,
        "an4-test": an4,
    }.items():
        clips, recognizer = sets.load(data, name, step), Recognizer(model, lm=lm)
        trial = Trial(model, clips)
        texts = {c.utterance.id: recognizer.transcribe(c.samples, sets.RATE).text for c in clips}
        wer = score_transcripts(trial.references, texts).wer
        yield f"{name}: WER {wer:.2%}, greedy {trial.run(model.alphabet.greedy)[0]:.2%}"


def orders(model_name, data, step):
    model = remembering(model_name)
    grammar, clean = data / "grammars" / "coffee.jsgf", sets.load(data, "coffee-dev")
    for name, clips in ("clean", clean), ("in noise", sets.in_kitchen_noise(data, clean)):
        for options in {"min_confidence": 0}, {}:
            recognizer, right = Recognizer(model, grammar=grammar, **options), []
            for clip in clips[::step]:
                result = recognizer.transcribe(clip.samples, sets.RATE)
                right.append(sets.is_right(clip, result.text, result.slots))
            yield f"coffee-dev {name}, {options or 'defaults'}: {sum(right)} of {len(right)} right"


def share(model_name, data, step):
    model, in_network = load_model(model_name), []

    def timed(samples):
        start = time.process_time()
        scores = model.log_probs(samples)
        in_network.append(time.process_time() - start)
        return scores

    clips = sets.load(data, "libri-dev", step)
    recognizer = Recognizer(dataclasses.replace(model, log_probs=timed), jobs=1)
    recognizer.transcribe(clips[0].samples, sets.RATE)  # loads the kernels and the n-gram
    in_network.clear()
    start = time.process_time()
    for clip in clips:
        recognizer.transcribe(clip.utterance.path)
    spent, heard = time.process_time() - start, sum(len(c.samples) for c in clips) / sets.RATE
    yield f"{spent / heard:.3f} of real time, {1 - sum(in_network) / spent:.1%} outside the network"


def precision(model_name, data, step):
    model, os.environ[VARIABLE] = load_model(model_name), "float32"
    exact, clips = load_ctc.__wrapped__(model_name, "cpu"), sets.load(data, "voice-dev", step)
    best, heard = [], sum(len(clip.samples) for clip in clips) / sets.RATE
    for label, one in ("float32", exact), ("the default", model):
        start = time.process_time()
        scores = [one.scores(clip.samples) for clip in clips]
        spent = time.process_time() - start
        wer = sets.wer(clips, [one.alphabet.greedy(rows) for rows in scores])
        best.append(np.concatenate(scores).argmax(axis=1))
        yield f"{label}: greedy WER {wer:.2%}, {spent / heard:.3f} of real time"
    yield f"the best label differs in {(best[0] != best[1]).sum()} of {len(best[0]):,} frames"


@contextlib.contextmanager
def speed_trial(model_name, data, step):
    """The trial, and what a peer is made from: labels, words and an ARPA file."""
    model = remembering(model_name)
    labels = [label.lower() for label in model.alphabet.labels]
    with tempfile.TemporaryDirectory() as folder:
        ngram, arpa = read_ngram(bundled_ngram_path()), Path(folder) / "en-us.arpa"
        write_arpa(ngram, arpa)
        known = [word for word in ngram.words if set(word) <= set(labels)]
        yield Trial(model, sets.load(data, "libri-dev", step)), (labels, known, arpa)


def whole_decoder(model):
    decoder = CtcDecoder(
        [*map(str.lower, model.alphabet.labels)], frame_seconds=model.frame_seconds
    )
    return lambda log_probs: decoder.decode(log_probs).text


def speed(model_name, data, step):
    model = remembering(model_name)
    with speed_trial(model_name, data, step) as (trial, parts):
        rows = {
            "harpynet": trial.run(harpynet_search(model)),
            **trial.tuned("flashlight-text", flashlight_maker(*parts), WIDTHS),
            **trial.tuned("pyctcdecode", pyctcdecode_maker(*parts), WIDTHS),
            "CtcDecoder.decode": trial.run(whole_decoder(model)),
        }
    for name, (wer, seconds) in rows.items():
        yield f"{name}: WER {wer:.2%}, {seconds:.2f} s, {seconds / rows['harpynet'][1]:.1f} times"


def public_speed(model_name, data, step):
    """Beside pyctcdecode alone, for benchmark.py."""
    importlib.import_module("pyctcdecode")  # before the slow work, in case it is missing
    with speed_trial(model_name, data, step) as (trial, parts):
        theirs = trial.tuned("pyctcdecode", pyctcdecode_maker(*parts), WIDTHS)
        our_wer, ours = trial.run(whole_decoder(remembering(model_name)))
    yield f"CtcDecoder.decode: WER {our_wer:.2%}, {ours:.3f} s"
    for name, (wer, seconds) in theirs.items():
        yield f"{name}: WER {wer:.2%}, {seconds:.3f} s, {seconds / ours:.2f} times as long"


def main():
    parts = {part.__name__: part for part in (words, orders, share, precision, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--model", default=CHARACTER_MODEL)
    parser.add_argument("--step", type=int, default=1, help="use every n-th clip")
    arguments = parser.parse_args()
    for name in arguments.parts:
        for line in parts[name](arguments.model, arguments.data, arguments.step):
            print(line, flush=True)


if __name__ == "__main__":
    main()
