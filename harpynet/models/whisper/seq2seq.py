"""An encoder-decoder as a model that a Recognizer takes."""

from collections.abc import Mapping

from harpynet.models.base import NEEDS_GAUSSIANS
from harpynet.models.transcriber import Hints
from harpynet.models.whisper.encoded import EncoderDecoder
from harpynet.models.whisper.transcriber import Seq2SeqTranscriber
from harpynet.settings import Settings

DEFAULTS = Settings(beam=10, max_active=5, lm_weight=0, length_norm=1)

_UNSUPPORTED = {
    **dict.fromkeys(
        ["grammar", "lm", "network", "lexicon"],
        "Whisper writes its own text, with no lexicon or network; use a CTC model or a GMM",
    ),
    **dict.fromkeys(
        ["lm_weight", "word_penalty", "pause_cost"],
        "Whisper's cost is that of its tokens alone; --length-norm steers the length",
    ),
    "min_confidence": "it rejects speech from outside a grammar, and Whisper has none",
    "lattices": "Whisper's hypotheses never merge; --nbest lists them",
    "tune": "tune scores the audio once, which cannot be done with Whisper: its costs depend on "
    "the words so far, and it has no weights; compare widths with `evaluate --max-active`",
    **NEEDS_GAUSSIANS,
}


class Seq2SeqModel(EncoderDecoder):
    """The base that makes an EncoderDecoder a TextModel."""

    @property
    def unsupported(self) -> Mapping[str, str]:
        return _UNSUPPORTED

    def transcriber(self, settings: Mapping[str, float], hints: Hints) -> Seq2SeqTranscriber:
        self.check(hints)
        return Seq2SeqTranscriber(self, DEFAULTS.changed(**settings), hints)
