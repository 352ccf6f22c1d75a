"""Toy neural models that need no torch. They hear a "speech" in which each letter is a tone."""

import string

import numpy as np
from scipy.special import log_softmax

from harpynet.models.ctc.alphabet import Alphabet
from harpynet.models.ctc.model import CtcModel
from harpynet.models.ctc.pieces import WordPieces
from harpynet.models.whisper.transcriber import Seq2SeqModel
from harpynet.segmentation.segments import WaveformFrontEnd

LABELS = ["<pad>", "|", "'", *string.ascii_lowercase]
PIECES = [*LABELS[2:], *(f"▁{letter}" for letter in LABELS[2:]), "▁the", "<pad>"]
RATE, HOP = 16000, 320
LETTER_SECONDS = 0.08  # three frames of its tone, and one of quiet
FRONT_END = WaveformFrontEnd.at(RATE, HOP / RATE)


def spikes(text, sureness=12.0, doubts=()):
    """Log-probabilities with two frames for each letter, the second a blank.

    Each of `doubts` is (place in the text, another letter, the nats by which it is likelier).
    """
    logits = np.zeros((2 * len(text), len(LABELS)))
    logits[1::2, 0] = sureness
    for place, letter in enumerate(text.replace(" ", "|")):
        logits[2 * place, LABELS.index(letter)] = sureness
    for place, letter, lead in doubts:
        logits[2 * place, LABELS.index(letter)] = sureness + lead
    return log_softmax(logits, axis=1)


def piece_spikes(labels, said, doubts=()):
    """The same for any labels, which `said` has with spaces between them."""
    said, blank = said.split(), labels.index("<pad>" if "<pad>" in labels else "<blank>")
    logits = np.zeros((2 * len(said), len(labels)))
    logits[1::2, blank] = logits[range(0, len(logits), 2), list(map(labels.index, said))] = 20
    for place, label, lead in doubts:
        logits[2 * place, labels.index(label)] = 20 + lead
    return log_softmax(logits, axis=1)


def tones(*parts):
    """Samples of these texts, and of these numbers of seconds of faint noise."""
    pieces = []
    for part in parts:
        if not isinstance(part, str):
            pieces.append(np.zeros(round(part * RATE)))
            continue
        for letter in f"{part} ".replace(" ", "|"):
            cycles = 10 + 2 * LABELS.index(letter)
            pieces += [0.3 * np.sin(2 * np.pi * cycles * np.arange(3 * HOP) / HOP), np.zeros(HOP)]
    samples = np.concatenate(pieces)
    return (samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))).astype(np.float32)


def _log_probs(samples):
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    logits = np.abs(np.fft.rfft(frames))[:, 10 : 10 + 2 * len(LABELS) : 2] / 2
    logits[:, 0] = 12
    return log_softmax(logits, axis=1).astype(np.float32)


def tone_ctc():
    return CtcModel(alphabet=Alphabet(LABELS), frame_seconds=HOP / RATE, log_probs=_log_probs)


def tone_pieces():
    """It has frames of 40 ms and no delimiter: a word's first letter carries the space."""

    def log_probs(samples):
        best, before = _log_probs(samples).argmax(axis=1), "|"
        logits = np.zeros((len(best) // 2 + 1, len(PIECES)), np.float32)
        logits[:, -1] = 12
        for frame in np.flatnonzero((best > 0) & (np.diff(best, prepend=0) != 0)):
            if (letter := LABELS[best[frame]]) != "|":
                logits[frame // 2, PIECES.index("▁" * (before == "|") + letter)] = 24
            before = letter
        return log_softmax(logits, axis=1)

    return CtcModel(alphabet=WordPieces(PIECES), frame_seconds=2 * HOP / RATE, log_probs=log_probs)


class ToneWriter(Seq2SeqModel):
    """An encoder-decoder whose tokens are characters. It writes the tones as a sentence, with a
    capital and a full stop."""

    front_end, frame_seconds, longest, end = FRONT_END, HOP / RATE, 10.0, 0

    def encode(self, samples, hints):
        assert len(samples) <= self.longest * RATE
        best = _log_probs(samples).argmax(axis=1)
        frames = np.flatnonzero((best > 0) & (np.diff(best, prepend=0) != 0))
        text = "".join(LABELS[label] for label in best[frames]).replace("|", " ")
        written = f" {text.rstrip().capitalize()}." if text else " you"
        return _Copying(self.tokens(written), [0, *frames], len(best), silence=float(not text))

    def text(self, tokens):
        return bytes(tokens).decode()

    def tokens(self, text):
        return list(text.encode())


class _Copying:
    def __init__(self, tokens, frames, n_frames, silence):
        self.wanted, self.frames, self.n_frames = [*tokens, 0], frames, n_frames
        self.silence, self.language, self.max_length = silence, "en", len(tokens) + 10

    def __call__(self, prefixes):
        logits = np.zeros((len(prefixes), 128), np.float32)
        logits[:, self.wanted[min(len(prefixes[0]), len(self.wanted) - 1)]] = 9
        return log_softmax(logits, axis=1)

    def follow(self, tokens):
        costs = [-self([tokens[:place]])[0, token] for place, token in enumerate([*tokens, 0])]
        starts = np.array([*self.frames, *[self.n_frames] * len(costs)])[: len(costs) + 1]
        frames = np.arange(self.n_frames)
        fit = (starts[:-1, None] <= frames) & (frames < starts[1:, None])
        return np.array(costs), np.where(fit, 1.0, -1.0)
