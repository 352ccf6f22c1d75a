"""What `train` and `adapt` take and give, for any kind of model."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from harpynet.corpus.sets import read_set
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError, OptionError
from harpynet.models.base import AcousticModel
from harpynet.storage.files import PathLike
from harpynet.threads import count_jobs

Data = PathLike | Sequence[Utterance]
Paths = PathLike | Sequence[PathLike]
OnStage = Callable[[str, float], object]  # is told the stage, and the share of all that is done


class Report(NamedTuple):
    model: AcousticModel
    n_utterances: int  # that were used
    unread: dict[str, str]  # by id, why its audio or its words could not be had
    unaligned: dict[str, str]  # and why they did not fit each other


@dataclass(frozen=True)
class Job:
    utterances: Sequence[Utterance]
    lexicons: Sequence[PathLike]
    output: Path
    perturb: bool | None
    device: str
    steps: int | None
    jobs: int
    on_stage: OnStage | None

    @classmethod
    def of(
        cls, data: Data, lexicon: Paths, output: PathLike, jobs: int | None, **others: Any
    ) -> Self:
        jobs = count_jobs(jobs)
        utterances = read_set(data) if isinstance(data, str | os.PathLike) else data
        if not any(utterance.text for utterance in utterances):
            name = "the data" if utterances is data else data
            raise InputError(f"{name}: has no transcripts; add the words that each recording says")
        lexicons = [lexicon] if isinstance(lexicon, str | os.PathLike) else lexicon
        return cls(utterances, lexicons, Path(output), jobs=jobs, **others)

    def refuse_hybrid_options(self, remedy: str, encoder: object = None) -> None:
        device = None if self.device == "cpu" else self.device
        for name, value in {"encoder": encoder, "steps": self.steps, "device": device}.items():
            if value is not None:
                raise OptionError(f"--{name} goes with a hybrid; {remedy}")

    def tell(self, stage: str, share: float) -> None:
        if self.on_stage:
            self.on_stage(stage, share)

    def report(
        self, model: AcousticModel, unread: Mapping[str, str], unaligned: Mapping[str, str]
    ) -> Report:
        n_used = len(self.utterances) - len(unread) - len(unaligned)
        return Report(model, n_used, dict(sorted(unread.items())), dict(sorted(unaligned.items())))
