"""The parts of benchmark.py that time CTC models, and the search beside its peers.

All decoders get the same log-probabilities and the en-us trigram, the peers as an ARPA file. Each
is timed from the matrix to the words, in CPU time on one thread, after a warm-up on the first clip.
A peer's weights are the best of a small grid on these very clips; harpynet's are its defaults.
"""

import contextlib
import dataclasses
import importlib
import itertools
import math
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

from common import speech_sets as sets
from common.ctc_trial import CHARACTER_MODEL, Trial, remembering
from harpynet import CtcDecoder, Recognizer, load_model
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.reader import read_ngram
from harpynet.models.ctc.precision import VARIABLE
from harpynet.models.ctc.pretrained import load_ctc
from harpynet.network.open_vocabulary import joined_pieces
from harpynet.storage.bundled import bundled_ngram_path

LM_WEIGHTS, WORD_BONUSES = (0.15, 0.3, 0.5), (-1.0, 1.0)  # in nats
TUNING_WIDTH, WIDTHS = 10, (5, 10, 25, 100)


class Contest(Trial):
    """A trial in which a peer first gets its best weights."""

    def tuned(self, name, make, widths):
        grid = itertools.product(LM_WEIGHTS, WORD_BONUSES)
        weights = min(grid, key=lambda weights: self.run(make(TUNING_WIDTH, *weights))[0])
        return {f"{name}, beam {width}": self.run(make(width, *weights)) for width in widths}


def harpynet_search(model):
    """The best words and no more, which is what the peers find."""
    engine = Recognizer(model).parts.transcriber.engine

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


def share(data, model=CHARACTER_MODEL, step=1):
    model, in_network = load_model(model), []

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
    spent, heard = time.process_time() - start, sets.seconds(clips)
    yield f"{spent / heard:.3f} of real time, {1 - sum(in_network) / spent:.1%} outside the network"


def precision(data, model=CHARACTER_MODEL, step=1):
    default, clips = load_model(model), sets.load(data, "voice-dev", step)
    with mock.patch.dict(os.environ, {VARIABLE: "float32"}):
        exact = load_ctc.__wrapped__(model, "cpu")
    best, heard = [], sets.seconds(clips)
    for label, one in ("float32", exact), ("the default", default):
        start = time.process_time()
        scores = [one.log_probs(clip.samples) for clip in clips]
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
        yield Contest(model, sets.load(data, "libri-dev", step)), (labels, known, arpa)


def whole_decoder(model):
    decoder = CtcDecoder(
        [*map(str.lower, model.alphabet.labels)], frame_seconds=model.frame_seconds
    )
    return lambda log_probs: decoder.decode(log_probs).text


def search(data, model=CHARACTER_MODEL, step=1):
    """Needs a model of characters."""
    loaded = remembering(model)
    with speed_trial(model, data, step) as (trial, parts):
        rows = {
            "harpynet": trial.run(harpynet_search(loaded)),
            **trial.tuned("flashlight-text", flashlight_maker(*parts), WIDTHS),
            **trial.tuned("pyctcdecode", pyctcdecode_maker(*parts), WIDTHS),
            "CtcDecoder.decode": trial.run(whole_decoder(loaded)),
        }
    for name, (wer, seconds) in rows.items():
        yield f"{name}: WER {wer:.2%}, {seconds:.2f} s, {seconds / rows['harpynet'][1]:.1f} times"


def public_speed(data, step=1):
    """Beside pyctcdecode alone, on half as many utterances."""
    importlib.import_module("pyctcdecode")  # before the slow work, in case it is missing
    with speed_trial(CHARACTER_MODEL, data, 2 * step) as (trial, parts):
        theirs = trial.tuned("pyctcdecode", pyctcdecode_maker(*parts), WIDTHS)
        our_wer, ours = trial.run(whole_decoder(remembering(CHARACTER_MODEL)))
    yield f"CtcDecoder.decode: WER {our_wer:.2%}, {ours:.3f} s"
    for name, (wer, seconds) in theirs.items():
        yield f"{name}: WER {wer:.2%}, {seconds:.3f} s, {seconds / ours:.2f} times as long"
