"""Fits a network to a corpus's labels, a step at a time: by cross-entropy, and then by MMI too.

A step's random choices depend only on the seed and its number, so a run that is resumed from a
checkpoint goes on as if it had never stopped.
"""

import math
import random
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from harpynet.errors import InputError
from harpynet.models.hybrid.scorer import CHUNKS, LONGEST_BLOCK, SHORTEST_BLOCK
from harpynet.storage.archive import Arrays
from harpynet.storage.files import reading, written_whole
from harpynet.training.hybrid.batches import Batch, Batches
from harpynet.training.hybrid.mmi import Mmi
from harpynet.training.hybrid.network import HEAD, Network
from harpynet.training.hybrid.recipe import Recipe

# The frames in a row, from one word to the longest block that is scored whole, and how often.
ROW_LENGTHS = {SHORTEST_BLOCK: 3, 64: 12, 128: 24, 256: 37, 512: 18, LONGEST_BLOCK: 6}
WARM_UP = 0.05  # of the steps
AVERAGED = 0.05  # of the steps: the time constant of the moving average that is kept
LARGEST_GRADIENT = 1.0
SMOOTHING = 0.2  # the weight of cross-entropy beside MMI, which alone would overfit


def reduced_precision(device: torch.device) -> torch.autocast:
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
        with reduced_precision(self._device):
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
