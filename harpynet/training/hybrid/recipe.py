"""The settings of a training run, and defaults that suit the data and the device."""

import math
from dataclasses import dataclass

from harpynet.errors import OptionError


@dataclass(frozen=True, kw_only=True)
class Recipe:
    steps: int
    batch_frames: int
    encoder_rate: float  # the peak learning rates
    head_rate: float = 2e-3
    pull: float = 0.1  # the encoder's weight decay, towards the model that is built on
    dropout: float = 0.0
    augmentation: float = 1.0  # scales the shares of rows that are degraded
    chunked: float = 0.3  # the share of long batches that attend in chunks, as live audio must
    mmi: float = 0.0  # the share of the steps, at the end, that train on sequences too
    seed: int = 0

    def __post_init__(self) -> None:
        if self.steps < 1 or self.batch_frames < 1 or self.seed < 0:
            raise OptionError("the steps and the batch must be 1 or more, and the seed 0 or more")
        decay = self.pull * self.encoder_rate
        rates = self.encoder_rate, self.head_rate, decay, self.dropout, self.chunked, self.mmi
        if not (all(0 <= rate <= 1 for rate in rates) and 0 <= self.augmentation <= 2):
            raise OptionError("rates and shares must be from 0 to 1, and augmentation from 0 to 2")

    @classmethod
    def default(cls, n_frames: int, width: int, on_gpu: bool, adapting: bool = False) -> "Recipe":
        """For this much speech, and an encoder of this width.

        A processor makes a few passes, too few to overfit, so it is regularised less.
        """
        batch, epochs, least = (8192, 60, 1000) if on_gpu else (768, 6, 300)
        if adapting:
            batch, epochs, least = 768, 4, 40
        # The more speech there is, the fewer passes it needs.
        epochs_wanted = max(1, epochs * min(1, math.sqrt(2_000_000 / n_frames)))
        return cls(
            steps=max(least, round(epochs_wanted * n_frames / batch)),
            batch_frames=batch,
            encoder_rate=(8e-5 if adapting else 2e-4) * (384 / max(width, 384)) ** 1.5,
            head_rate=4e-4 if adapting else 2e-3,
            dropout=0.1 if on_gpu else 0.0,
            augmentation=1.0 if on_gpu and not adapting else 0.5,
            mmi=0.0 if adapting else 0.5,
        )
