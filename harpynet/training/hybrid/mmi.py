"""Lattice-free maximum mutual information (Povey and others, 2016; Xiong and others, 2016).

Cross-entropy judges each frame alone. MMI raises the probability of the right sequence of senones
(the numerator) against all sequences (the denominator), which is nearer to what a search needs.
Its gradient on a log-likelihood is that senone's posterior in the one, less that in the other.
"""

import math
import warnings
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from harpynet.arrays import Float32Array
from harpynet.models.hybrid.model import PRIOR_SCALE

ACOUSTIC_SCALE = 0.25  # about the inverse of dictation's language weight
TOLERANCE = 3  # frames by which the numerator may move a boundary of the alignment
LEAK = 1e-3  # the chance of a jump to any senone, so that no sequence is impossible
PIECE = 64  # frames; rows are cut into pieces, so that many go through each step together

Step = Callable[[Tensor], Tensor]  # carries (states, pieces) probabilities across one frame


class Mmi:
    """The denominator is a bigram of the senones in the alignments. As in the search, staying in
    a senone is free."""

    def __init__(self, senones: Tensor, log_priors: Float32Array, size: int) -> None:
        """`size` counts the network's outputs, which may end in padding."""
        runs = senones.long().unique_consecutive()
        pairs, counts = (runs[:-1] * size + runs[1:]).unique(return_counts=True)
        before, after = pairs // size, pairs % size
        chances = counts / torch.bincount(before, counts.float(), size)[before]
        each = torch.arange(size, device=senones.device)
        arcs = torch.stack([torch.cat([before, each]), torch.cat([after, each])])
        weights = torch.cat([chances, chances.new_ones(size)])
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # that CSR is new
            bigram = torch.sparse_coo_tensor(arcs, weights, (size, size))
            self._bigram, self._reversed = bigram.to_sparse_csr(), bigram.T.to_sparse_csr()
        padded = functional.pad(chances.new_tensor(log_priors), (0, size - len(log_priors)))
        self._offsets = -ACOUSTIC_SCALE * PRIOR_SCALE * padded[:, None]

    @torch.no_grad()
    def gradient(self, log_posteriors: Tensor, senones: Tensor) -> Tensor:
        """The loss's gradient on the scaled log-likelihoods, from (rows, frames, senones) log
        posteriors and (rows, frames) labels."""
        n_frames = math.gcd(senones.shape[1], PIECE)
        pieces = log_posteriors.flatten(0, 1).unflatten(0, (-1, n_frames))
        scores = pieces.flatten(1).T.contiguous().view(n_frames, -1, len(pieces))
        likelihoods = torch.add(self._offsets, scores, alpha=ACOUSTIC_SCALE).clamp_(min=-20).exp_()
        posteriors = self._denominator(likelihoods)
        own_senones, own_posteriors = _numerator(likelihoods, senones.reshape(-1, n_frames).T)
        posteriors.scatter_add_(1, own_senones, -own_posteriors)
        return posteriors.to(scores.dtype).flatten(0, 1).T.contiguous().view_as(log_posteriors)

    def _denominator(self, likelihoods: Tensor) -> Tensor:
        leak = LEAK / likelihoods.shape[1]
        return forward_backward(
            likelihoods,
            lambda alpha: (self._reversed @ alpha).add_(leak),
            lambda beta: (self._bigram @ beta).add_(leak),
        )


def _numerator(likelihoods: Tensor, senones: Tensor) -> tuple[Tensor, Tensor]:
    """A piece's states are its runs of one senone, in order. Gives each one's senone and its
    posterior, as (frames, runs, pieces), from (frames, pieces) labels."""
    run_of = (senones.diff(dim=0, prepend=senones[:1]) != 0).cumsum(0)
    senone_of = torch.zeros_like(senones).scatter_(0, run_of, senones).expand(len(senones), -1, -1)
    places = torch.arange(len(senones), device=senones.device)
    earliest = run_of[(places - TOLERANCE).clamp(min=0), None]
    latest = run_of[(places + TOLERANCE).clamp(max=len(places) - 1), None]
    is_near = (earliest <= places[:, None]) & (places[:, None] <= latest)
    posteriors = forward_backward(
        likelihoods.gather(1, senone_of).double() * is_near,
        lambda alpha: alpha + functional.pad(alpha[:-1], (0, 0, 1, 0)),
        lambda beta: beta + functional.pad(beta[1:], (0, 0, 0, 1)),
    )
    return senone_of, posteriors.float()


def forward_backward(likelihoods: Tensor, forward: Step, backward: Step) -> Tensor:
    """(frames, states, pieces) posteriors, from likelihoods of that shape. A piece is cut from
    longer speech, so it may start and end in any state."""
    posteriors, ones = torch.empty_like(likelihoods), torch.ones_like(likelihoods[0])
    summing = ones[:, 0].contiguous()

    def normalised(x: Tensor) -> Tensor:
        return x.mul_(1 / (summing @ x))

    alpha = beta = ones
    for frame, likelihood in enumerate(likelihoods):
        alpha = forward(normalised(torch.mul(alpha, likelihood, out=posteriors[frame])))
    for frame in reversed(range(len(likelihoods))):
        normalised(posteriors[frame].mul_(beta))
        beta = backward(normalised(beta * likelihoods[frame]))
    return posteriors
