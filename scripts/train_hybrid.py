"""The recipe of en-us-hybrid. docs/hybrid-model.md describes it, and names the corpora.

    python scripts/train_hybrid.py --librispeech LibriSpeech/train-clean-5 \\
        --common-voice cv-corpus/en --speechocean speechocean762 --noise pink_noise.wav -o my-model

It needs the `neural` extra. Run it again to resume it.
"""

import argparse
import dataclasses
import random
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from common.options import script_parser
from harpynet.audio.recording import read_audio
from harpynet.models.hybrid.encoder import Encoder, read_encoder
from harpynet.models.hybrid.folder import Hybrid, read_hybrid, write_hybrid
from harpynet.models.hybrid.log_mel import FRAME_LENGTH, SAMPLE_RATE
from harpynet.models.registry import load_model
from harpynet.storage.archive import Arrays
from harpynet.threads import count_jobs
from harpynet.training.hybrid.examples import (
    Example,
    hybrid_units,
    label_utterances,
    silence_senone,
)
from harpynet.training.hybrid.runs import Run, Status, train_hybrid
from harpynet.training.hybrid.trainer import Recipe
from hybrid_recipe import corpora
from hybrid_recipe.model_labels import model_labelled

ENCODER = "openai/whisper-tiny"
CORPORA = ("librispeech", "common_voice", "speechocean")
HELD_OUT = 25  # one speaker in so many
LONGEST_SILENCE = 15  # frames kept at each end of an utterance
FIRST = Recipe(steps=4800, batch_frames=768, encoder_rate=2.5e-4, augmentation=0.6, chunked=0.25)
SECOND = Recipe(
    steps=2750,
    batch_frames=1536,
    encoder_rate=3e-4,
    head_rate=1.4e-3,
    augmentation=0.55,
    chunked=0.22,
    mmi=0.5,
    seed=1,
)
THIRD = dataclasses.replace(
    SECOND, steps=1700, encoder_rate=8e-5, head_rate=7e-4, pull=8, mmi=1, seed=2
)


def main() -> None:
    options, gmm = parse_options(), load_model("en-us")
    units, encoder = hybrid_units(gmm.units), Encoder.find(ENCODER)

    def aligned(utterances, aligner):
        examples, _ = label_utterances(utterances, aligner, gmm.pronouncer(), count_jobs(None))
        kept = [trimmed(e, silence_senone(units)) for e in examples if e.senones is not None]
        print(f"aligned {len(kept):,} of {len(utterances):,}")
        return kept

    def train(examples, recipe, suffix, start=None):
        folder = options.output.with_name(options.output.name + suffix)
        if (folder / "hybrid.json").exists():
            return read_hybrid(folder)
        training, validation = split(examples)
        run = Run(
            device=options.device,
            recipe=dataclasses.replace(recipe, steps=max(1, round(recipe.steps * options.length))),
            noises=[read_audio(path, SAMPLE_RATE) for path in options.noise],
            validation=validation,
            progress=report,
        )
        files = {"lexicon_path": gmm.lexicon_path, "ngram_path": gmm.ngram_path}
        return train_hybrid(training, units, encoder, folder, run, start=start, **files)

    every = [
        utterance
        for name in CORPORA
        for folder in getattr(options, name)
        for utterance in getattr(corpora, name)(folder)
    ]
    transcribed, others = [u for u in every if u.text], [u for u in every if not u.text]
    first = train(aligned(transcribed, gmm), FIRST, "-first")

    random.Random(0).shuffle(others)
    labelled = list(model_labelled(others[: options.model_labelled], options.device))
    examples = aligned(transcribed + labelled, load_model(first.folder))
    second = train(examples, SECOND, "-second", first.read_weights())
    third = train(examples, THIRD, "-third", drawn_back(second, encoder, 0.5))
    last = dataclasses.replace(third, folder=options.output)
    write_hybrid(last, drawn_back(third, encoder, 0.15), rounded=True)


def drawn_back(hybrid: Hybrid, encoder: Encoder, share: float) -> Arrays:
    """Its weights, with the encoder's moved that share of the way back to the published ones.

    That restores much of what training made it forget about other voices (Wortsman and others,
    2022).
    """
    weights = hybrid.read_weights()
    for name, published in read_encoder(encoder.fetch()).items():
        weights[name] = weights[name] + share * (published - weights[name])
    return weights


def parse_options() -> argparse.Namespace:
    parser = script_parser(__doc__)
    for name in (*CORPORA, "noise"):
        parser.add_argument("--" + name.replace("_", "-"), type=Path, action="append", default=[])
    parser.add_argument(
        "--model-labelled", type=int, default=2304, help="how many untranscribed clips to label"
    )
    parser.add_argument("--length", type=float, default=1, help="a factor on the number of steps")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("-o", "--output", type=Path, required=True)
    return parser.parse_args()


def trimmed(example: Example, silence: int) -> Example:
    """Long silence at the ends would take a sixth of the training time."""
    speech = np.flatnonzero(example.senones[:, 0] != silence)
    if not len(speech):
        return example
    start, end = max(speech[0] - LONGEST_SILENCE, 0), speech[-1] + 1 + LONGEST_SILENCE
    samples = example.samples[start * FRAME_LENGTH : end * FRAME_LENGTH]
    return dataclasses.replace(example, samples=samples, senones=example.senones[start:end])


def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The speech to train on, and that of a few other speakers."""
    training, validation = [], []
    for example in sorted(examples, key=lambda one: (one.speaker, one.id)):
        held_out = zlib.crc32(example.speaker.encode()) % HELD_OUT == 0
        (validation if held_out else training).append(example)
    return training, validation


def report(progress: Status) -> None:
    if progress.validation_loss is not None or progress.step % 100 == 0:
        held_out = progress.validation_loss
        line = f"step {progress.step:,} of {progress.steps:,}: loss {progress.loss:.2f}"
        print(line if held_out is None else f"{line}, held out {held_out:.3f}", flush=True)


if __name__ == "__main__":
    main()
