"""What `train` and `adapt` take and give, for any kind of model."""

import contextlib
import hashlib
import itertools
import logging
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from harpynet.corpus.sets import read_set
from harpynet.corpus.utterance import Utterance, some_of
from harpynet.errors import InputError, OptionError
from harpynet.language.automaton import WordAutomaton
from harpynet.lexicon.pronouncer import MARKER, Pronouncer, describe_guesses
from harpynet.lexicon.reader import Lexicon, format_entries, read_lexicon
from harpynet.models.base import AcousticModel
from harpynet.storage.file_watch import stamp_of
from harpynet.storage.files import PathLike, sole_use, written_whole
from harpynet.text.words import fold, split_words
from harpynet.threads import count_jobs

logger = logging.getLogger(__name__)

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


# ── The work folder: inside the model's folder, and named for all that the run reads ──────────────

UNFINISHED = ".unfinished"

_VERSION = 1  # of the work folder's files, and of the list of steps


@contextlib.contextmanager
def work_folder(job: Job, description: str, inputs: object) -> Iterator[Path]:
    """What a run on other inputs left is cleared away. If this run fails, its work is kept.

    `description` is the file by which the folder of an earlier model of this kind is known.
    """
    key = hashlib.sha256(ascii((_VERSION, inputs)).encode())
    for utterance in job.utterances:
        # A change of owner, or another mount of the same disk, must not clear the work away.
        stamp = stamp_of(utterance.path)
        key.update(ascii((utterance, stamp.size, stamp.modified) if stamp else utterance).encode())
    output = job.output
    work, is_new = output / UNFINISHED / key.hexdigest()[:16], not output.exists()
    with contextlib.ExitStack() as lock:
        try:
            output.mkdir(parents=True, exist_ok=True)
            lock.enter_context(sole_use(output))
            is_model = (output / description).exists() and any(output.glob("*.npz"))
            if not (is_model or work.parent.exists()) and any(output.iterdir()):
                raise OptionError(
                    f"{output}: holds files that are not such a model's; name a new folder"
                )
            if work.parent.exists() and not work.exists():
                shutil.rmtree(work.parent)
            work.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{output}: cannot be made a folder ({error.strerror})") from None
        try:
            yield work
        except InputError:
            if not any(work.rglob("*.npz")):  # there is nothing to resume
                shutil.rmtree(output if is_new else work.parent)
            raise
        shutil.rmtree(work.parent)


# ── The set's words and pronunciations, and the lexicon that its model keeps ──────────────────────


class Script:
    """The words of each utterance, and how they are pronounced."""

    def __init__(self, utterances: Sequence[Utterance], pronouncer: Pronouncer, silence: str):
        self._pronouncer, self._silence = pronouncer, silence
        vocabulary = {word for one in utterances for word in self._tokens(one.text or "")}
        pronounced = pronouncer.pronounce(sorted(vocabulary))
        if pronounced.guessed:
            logger.warning("%s", describe_guesses(pronounced))
        self.pronunciations: Lexicon = pronounced.pronunciations
        self.guesses = {word: self.pronunciations[word] for word in pronounced.guessed}

    def words(self, utterance: Utterance) -> list[str]:
        if utterance.text is None:
            raise InputError("it has no transcript; add one")
        words = self._tokens(utterance.text)
        if missing := [word for word in words if word not in self.pronunciations]:
            raise InputError(f"{missing[0][:80]!r} has no pronunciation; add it to the lexicon")
        return [word for word in words if self.pronunciations[word] != [(self._silence,)]]

    def warn_of_unheard(self, phones: Sequence[str]) -> None:
        heard = {phone for ways in self.pronunciations.values() for way in ways for phone in way}
        if unheard := [phone for phone in phones if phone not in heard and phone != self._silence]:
            logger.warning(
                "no transcript uses the phones %s, so words that have them will be heard poorly",
                some_of(unheard, 20),
            )

    def _tokens(self, text: str) -> list[str]:
        """A token that the lexicon lists stays whole, whatever signs it is written with."""
        words = []
        for token in text.split():
            if self._pronouncer.knows(token):
                words.append(fold(token))
            elif not MARKER.fullmatch(token):  # such as [noise], which a pause can stand for
                words += split_words(token)
        return words


def side_by_side(transcripts: Sequence[Sequence[str]]) -> tuple[WordAutomaton, list[int]]:
    """One automaton for several transcripts, and the state in which each starts."""
    *starts, _ = itertools.accumulate((len(words) + 1 for words in transcripts), initial=0)
    arcs, finals = [], {}
    for start, words in zip(starts, transcripts, strict=True):
        arcs += [(state, word, state + 1, 0.0) for state, word in enumerate(words, start)]
        finals[start + len(words)] = 0.0
    return WordAutomaton.from_arcs(arcs, finals), starts


def merged_lexicon(paths: Sequence[PathLike], base: AcousticModel | None = None) -> Lexicon:
    phones, lexicon = base.units.phones if base else None, {}
    if base and isinstance(base.lexicon, Path):
        lexicon = read_lexicon(base.lexicon, phones, skip_misfits=True)
    for path in paths:
        for word, variants in read_lexicon(path, phones).items():
            lexicon[word] = list(dict.fromkeys(lexicon.get(word, []) + variants))
    return lexicon


def write_lexicon(lexicon: Lexicon, path: Path, guesses: Lexicon | None = None) -> Path:
    with written_whole(path) as file:
        for entries, note in (lexicon, ""), (guesses or {}, "guessed"):
            for word, variants in entries.items():
                file.write("\n".join([*format_entries(word, variants, note), ""]).encode())
    return path
