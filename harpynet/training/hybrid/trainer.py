"""Fits a network to a corpus's labels, a step at a time: by cross-entropy, and then by MMI too.

A step's random choices depend only on the seed and its number, so a run that is resumed from a
checkpoint goes on as if it had never stopped.
"""

import dataclasses
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from harpynet.errors import InputError, OptionError
from harpynet.models.hybrid.model import CHUNKS, LONGEST_BLOCK, SHORTEST_BLOCK
from harpynet.storage.archive import Arrays
from harpynet.storage.files import reading, written_whole
from harpynet.training.hybrid.batches import NO_WARP, Batch, Batches, Corpus, LogMel
from harpynet.training.hybrid.examples import Example
from harpynet.training.hybrid.mmi import Mmi
from harpynet.training.hybrid.network import HEAD, Network

# ── The settings of a run, and defaults that suit the data and the device ─────────────────────────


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


# ── The trainer ───────────────────────────────────────────────────────────────────────────────────

# The frames in a row, from one word to the longest block that is scored whole, and how often.
ROW_LENGTHS = {SHORTEST_BLOCK: 3, 64: 12, 128: 24, 256: 37, 512: 18, LONGEST_BLOCK: 6}
WARM_UP = 0.05  # of the steps
AVERAGED = 0.05  # of the steps: the time constant of the moving average that is kept
LARGEST_GRADIENT = 1.0
SMOOTHING = 0.2  # the weight of cross-entropy beside MMI, which alone would overfit


def _reduced_precision(device: torch.device) -> torch.autocast:
    """bfloat16, where the hardware multiplies matrices in it."""
    in_hardware = device.type == "cuda" or torch.cpu._is_amx_tile_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=in_hardware)


class Trainer:
    def __init__(
        self, network: Network, batches: Batches, recipe: Recipe, mmi: Mmi, origin: Arrays
    ) -> None:
        """`origin` has the weights that the encoder is pulled towards."""
        self.network, self.n_done = network, 0
        self._batches, self._recipe, self._mmi = batches, recipe, mmi
        named = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._names, self._parameters = list(named), list(named.values())
        self._device = self._parameters[0].device
        self._averages = [p.detach().clone() for p in self._parameters]
        encoder = {name: p for name, p in named.items() if not name.startswith(HEAD)}
        self._origins = [p.new_tensor(origin[name]) for name, p in encoder.items()]
        head = [p for name, p in named.items() if name.startswith(HEAD)]
        # A rare senone is missing from most batches, so Adam needs a long memory of its gradient.
        groups = [
            {"params": list(encoder.values()), "betas": (0.9, 0.98)},
            {"params": head, "betas": (0.9, 0.999)},
        ]
        self._optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True)

    def step(self) -> Tensor:
        """The cross-entropy in nats a frame, still on the device: reading it would wait for it."""
        recipe, seed = self._recipe, self._recipe.seed * 2**32 + self.n_done
        torch.manual_seed(seed)
        n_frames, chunk, position = self._layout(random.Random(seed))
        batch = self._batches.draw(max(1, round(recipe.batch_frames / n_frames)), n_frames)
        with _reduced_precision(self._device):
            log_posteriors = self.network.train()(batch.mels, chunk, position)
        self._optimiser.zero_grad()
        log_posteriors.backward(self._gradient(log_posteriors.detach(), batch))
        torch.nn.utils.clip_grad_norm_(self._parameters, LARGEST_GRADIENT)
        self._update()
        self.n_done += 1
        return -(log_posteriors.detach().gather(2, batch.senones) * batch.posteriors).sum(2).mean()

    @torch.no_grad()
    def swap_in_averages(self) -> None:
        """Give the network the moving average of its weights. A second call undoes it."""
        for parameter, average in zip(self._parameters, self._averages, strict=True):
            latest = parameter.clone()
            parameter.copy_(average)
            average.copy_(latest)

    def save(self, path: Path, key: str) -> None:
        tensors = {"n_done": torch.tensor(self.n_done)}
        for name, p, average in zip(self._names, self._parameters, self._averages, strict=True):
            parts = {"latest": p, "average": average, **self._optimiser.state[p]}
            tensors |= {f"{part}/{name}": t.detach().contiguous() for part, t in parts.items()}
        with written_whole(path) as file:
            file.write(safetensors.torch.save(tensors, {"key": key}))

    @torch.no_grad()
    def resume(self, path: Path, key: str) -> None:
        """`key` stands for the data and the settings, which must be those of the checkpoint."""
        try:
            with reading(path), safetensors.safe_open(path, "pt", str(self._device)) as file:
                if (file.metadata() or {}).get("key") != key:
                    raise InputError(
                        f"{path}: is from a run with other data or settings; "
                        "delete it to start again"
                    )
                self.n_done = int(file.get_tensor("n_done"))
                for name, p, mean in zip(
                    self._names, self._parameters, self._averages, strict=True
                ):
                    p.copy_(file.get_tensor(f"latest/{name}"))
                    mean.copy_(file.get_tensor(f"average/{name}"))
                    self._optimiser.state[p] = {
                        part: file.get_tensor(f"{part}/{name}").clone()
                        for part in ("step", "exp_avg", "exp_avg_sq")
                    }
        except safetensors.SafetensorError:
            raise InputError(f"{path}: is damaged; delete it to start again") from None

    def _gradient(self, log_posteriors: Tensor, batch: Batch) -> Tensor:
        """Of the mean loss. Cross-entropy's is just the labels, negated."""
        labels, likeliest = batch.posteriors, batch.senones[..., 0]
        if self.n_done < (1 - self._recipe.mmi) * self._recipe.steps:
            gradient = torch.zeros_like(log_posteriors)
        else:
            gradient, labels = self._mmi.gradient(log_posteriors, likeliest), labels * SMOOTHING
        gradient.scatter_add_(2, batch.senones, -labels.to(gradient.dtype))
        return gradient.mul_(1 / likeliest.numel())

    def _layout(self, choices: random.Random) -> tuple[int, int, int]:
        """The frames in a row, the chunk of attention (0 for none), and the first position."""
        n_positions = self.network.embed_positions.num_embeddings
        (length,) = choices.choices(list(ROW_LENGTHS), list(ROW_LENGTHS.values()))
        length = min(length, n_positions)
        n_frames = min(length, max(self._recipe.batch_frames // 2, min(ROW_LENGTHS)))
        if n_frames <= max(CHUNKS) or choices.random() >= self._recipe.chunked:
            # A row that a small batch has shortened stands for any part of the longer one.
            return n_frames, 0, choices.randint(0, length - n_frames)
        position = choices.randint(0, n_positions - n_frames) if choices.random() < 0.6 else 0
        return n_frames, choices.choice(CHUNKS), position

    @torch.no_grad()
    def _update(self) -> None:
        recipe, done = self._recipe, (self.n_done + 0.5) / self._recipe.steps
        factor = min(done / WARM_UP, (1 + math.cos(math.pi * done)) / 2 * 0.98 + 0.02)
        encoder, head = self._optimiser.param_groups
        encoder["lr"], head["lr"] = factor * recipe.encoder_rate, factor * recipe.head_rate
        self._optimiser.step()
        # Decay towards zero would wear away what the encoder knew (Li and others, 2018).
        torch._foreach_lerp_(encoder["params"], self._origins, encoder["lr"] * recipe.pull)
        weight = 1 / max(1, AVERAGED * min(recipe.steps, 2 * self.n_done))
        torch._foreach_lerp_(self._averages, self._parameters, weight)


# ── Teaching ──────────────────────────────────────────────────────────────────────────────────────
# Runs a network over clean speech: to label it for another to learn from, or to measure it.
#
# A small network learns more from a large one's posteriors than from an alignment, and they need
# no transcript (Li and others, 2014).

DEPTH = 20  # senones kept for each frame
ROW, CONTEXT = 384, 64  # frames that a row scores, and that it hears on each side of them
LEVEL = 0.04  # the RMS of the speech


def relabelled(
    examples: Sequence[Example], teacher: Network, silence: int, trust: float
) -> list[Example]:
    """The examples with the teacher's posteriors. An alignment keeps the share `trust`."""
    corpus = Corpus(examples, silence, teacher.output.weight.device)
    # Two views, cut at different places and warped either way, err less than one.
    views = [(0, NO_WARP - 3), (ROW // 2, NO_WARP + 3)]
    senones, posteriors = [], []
    for frames, mixed in _posteriors(teacher, corpus, views):
        given = corpus.posteriors[frames] * trust
        mixed *= 1 - given.sum(1, keepdim=True)
        mixed.scatter_add_(1, corpus.senones[frames].long(), given)
        values, indices = mixed.topk(min(DEPTH, teacher.n_senones))
        senones.append(indices.int().cpu().numpy())
        posteriors.append((values / values.sum(1, keepdim=True)).cpu().numpy())
    tables = (np.split(np.concatenate(t), corpus.starts[1:-1]) for t in (senones, posteriors))
    return [
        dataclasses.replace(example, senones=likeliest, posteriors=values)
        for example, likeliest, values in zip(examples, *tables, strict=True)
    ]


def cross_entropy(network: Network, corpus: Corpus) -> float:
    """In nats a frame."""
    total = 0.0
    for frames, posteriors in _posteriors(network, corpus, [(0, NO_WARP)]):
        chosen = posteriors.gather(1, corpus.senones[frames].long()).clamp(min=1e-12)
        total -= float((chosen.log() * corpus.posteriors[frames]).sum())
    return total / corpus.n_frames


@torch.no_grad()
def _posteriors(
    network: Network, corpus: Corpus, views: Sequence[tuple[int, int]]
) -> Iterator[tuple[slice, Tensor]]:
    """Stretches of frames in order, each with its mean posteriors over (shift, warp) views."""
    device, log_mel = corpus.device, LogMel(network.n_bands, corpus.device)
    span = ROW * (63 if device.type == "cuda" else 7)
    for first in range(0, corpus.n_frames, span):
        count = min(span, corpus.n_frames - first)
        total = torch.zeros(count, network.n_senones, device=device)
        for shift, warp in views:
            starts = torch.arange(first - shift, first + count, ROW, device=device)
            audio = corpus.audio(corpus.frames(starts - CONTEXT, ROW + 2 * CONTEXT)).flatten(1)
            same = torch.ones_like(starts)
            mels = log_mel(audio * LEVEL, ROW + 2 * CONTEXT, same, same * warp)
            with _reduced_precision(device):
                rows = network.eval()(mels)[:, CONTEXT:-CONTEXT, : network.n_senones]
            total += rows.flatten(0, 1)[shift : shift + count].exp()
        yield slice(first, first + count), total / len(views)
