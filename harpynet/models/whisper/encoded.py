"""What the label-synchronous search needs of a model that writes text a token at a time."""

from collections.abc import Sequence
from typing import Protocol

from harpynet.arrays import Float32Array
from harpynet.models.transcriber import Hints
from harpynet.segmentation.waveform import WaveformFrontEnd


class Encoded(Protocol):
    """The model, having encoded one utterance."""

    silence: float  # its probability that nothing was said
    language: str | None  # the code of the one that it writes
    max_length: int  # the most tokens that can have been said, with the end token

    def __call__(self, prefixes: Sequence[tuple[int, ...]]) -> Float32Array:
        """Next-token log-probabilities, as the label-synchronous search asks for them."""
        ...

    def follow(self, tokens: Sequence[int]) -> tuple[Float32Array, Float32Array]:
        """For each token and then the end token: its cost, and how well it goes with each
        frame of the audio."""
        ...


class EncoderDecoder(Protocol):
    front_end: WaveformFrontEnd
    frame_seconds: float
    longest: float  # seconds of audio that it can take at once
    end: int

    def check(self, hints: Hints) -> None:
        """Raises OptionError if it cannot follow them."""
        return

    def encode(self, samples: Float32Array, hints: Hints) -> Encoded: ...

    def text(self, tokens: Sequence[int]) -> str: ...

    def tokens(self, text: str) -> list[int]: ...
