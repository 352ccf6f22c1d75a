"""Tells a user when the English normaliser would forgive many of a system's errors."""

import contextlib
import logging
import math
from collections.abc import Sequence

from harpynet.corpus.markup import Text, every_word, first_reading
from harpynet.errors import InputError
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.evaluation.wer.score import Counts

logger = logging.getLogger(__name__)

SAMPLES = (2000, 30_000)  # characters; the small one spares most runs the large one
TELLING = 40  # errors in a sample
MANY = 0.15  # of the errors
FEWEST = 2

_Pairs = Sequence[tuple[Text, Text]]  # references and their hypotheses


def forgiven_share(transcripts: _Pairs, current: Normaliser = DEFAULT) -> float:
    """The share by which the English normaliser lowers the errors of references and hypotheses.

    It also joins spoken digits into one word, which makes fewer errors and fewer words alike. So
    the share is that of the errors or that of the rate, whichever fell less.
    """
    sizes = [max(len(every_word(text)) for text in pair) for pair in transcripts]
    share = 0.0
    for characters in SAMPLES:
        sample = _sample(transcripts, sizes, characters)
        written = "".join(every_word(reference) for reference, _ in sample)
        if 20 * sum(not c.isascii() and c.isalpha() for c in written) > len(written):  # not English
            return 0.0
        before = Counts.of([current.align(*pair) for pair in sample])
        share = _fall(before, sample, current) if before.errors >= FEWEST else 0.0
        if sum(sizes) <= characters or (before.errors >= TELLING and share < MANY / 3):
            break
    return share


def _fall(before: Counts, sample: _Pairs, current: Normaliser) -> float:
    with contextlib.suppress(InputError):  # a notice is no reason to fail
        english = current.named("english")
        after = Counts.of([english.align(*pair) for pair in sample])
        if before.errors - after.errors >= FEWEST:
            return 1 - max(after.errors / before.errors, after.wer / before.wer)
    return 0.0


def suggest_english(transcripts: _Pairs, current: Normaliser, name: str = "") -> bool:
    """Logs a notice if the share is large and the user chose no normaliser. Says if it did."""
    if current.was_chosen:
        return False
    if (share := forgiven_share(transcripts, current)) >= MANY:
        logger.info(
            "%sabout %.0f%% of the errors are such as contractions, British spellings or 'uh'; "
            "--normaliser english forgives them, as most papers do",
            name and f"{name}: ",
            100 * share,
        )
    return share >= MANY


def _sample(transcripts: _Pairs, sizes: Sequence[int], characters: int) -> _Pairs:
    """Utterances at even steps, or the beginnings of long ones."""
    step = max(1, math.ceil(sum(sizes) / characters))
    sample = list(transcripts[::step])
    if (share := characters / max(sum(sizes[::step]), 1)) > 0.5:
        return sample

    def beginning(text: Text) -> str:
        plain = first_reading(text)
        return plain[: int(share * len(plain))]

    return [(beginning(reference), beginning(hypothesis)) for reference, hypothesis in sample]
