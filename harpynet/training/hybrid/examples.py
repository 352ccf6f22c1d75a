"""What a hybrid is trained on: speech with a senone, or a few likely ones, for every frame."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from harpynet.arrays import Float32Array, Int32Array
from harpynet.audio.recording import read_audio
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models.base import AcousticModel
from harpynet.models.costs import SegmentScorer
from harpynet.models.hybrid.log_mel import FRAME_RATE, SAMPLE_RATE, count_frames
from harpynet.models.units import Units
from harpynet.network.compiler import compile_network
from harpynet.search.decoder import Decoder
from harpynet.search.workspace import Detail
from harpynet.segmentation.segmenter import whole_segment
from harpynet.settings import Objective, Pruning
from harpynet.threads import ordered_map
from harpynet.training.job import Script, side_by_side

SKIP_COST = 1.0  # nats


@dataclass(frozen=True, eq=False)
class Example:
    """An utterance. With no labels, it is of use only once a teacher has given it some."""

    id: str
    speaker: str
    samples: NDArray[np.int16]  # at 16 kHz
    senones: Int32Array | None = None  # (frames, k) the likeliest first
    posteriors: Float32Array | None = None  # (frames, k) of those senones; None where k is 1

    def __post_init__(self) -> None:
        if self.senones is not None and self.senones.shape[:-1] != (self.n_frames,):
            raise InputError(f"{self.id}: needs a row of senones for each frame of 20 ms")

    @property
    def n_frames(self) -> int:
        return count_frames(len(self.samples))


def as_int16(samples: Float32Array) -> NDArray[np.int16]:
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)


def silence_senone(units: Units) -> int:
    return int(units.columns[units.plain_units[units.silence], 0])


def _merged_silence(units: Units, senones: Int32Array) -> Int32Array:
    """One senone stands for all of a pause, since nothing in the audio tells its states apart."""
    states = units.columns[units.plain_units[units.silence]]
    return np.where(np.isin(senones, states), states[0], senones).astype(np.int32)


def hybrid_units(units: Units) -> Units:
    """A GMM's units, for frames of 20 ms: a phone may last fewer frames than it has states."""
    n_states = units.columns.shape[1]
    steps = np.arange(n_states + 1) - np.arange(n_states)[:, None]
    costs = np.select([(steps == 0) | (steps == 1), steps == 2], [0, SKIP_COST], np.inf)
    return dataclasses.replace(
        units,
        columns=_merged_silence(units, units.columns),
        matrix=np.zeros_like(units.matrix),
        transitions=costs.astype(np.float32)[None],
    )


# ── Labelling a data set, by forced alignment with a GMM or a hybrid ──────────────────────────────

GROUP = 16  # transcripts compiled as one network, with a start for each
PRUNING = Pruning(beam=400, max_active=2000)
OBJECTIVE = Objective(pause_cost=3)
WORST_FIT = 7.0  # nats in 10 ms above the best senones, from which a transcript is taken as wrong
POOR_FIT = "its transcript does not fit its audio"


class Labelled(NamedTuple):
    examples: list[Example]  # all that could be read; those not aligned have no senones
    failures: dict[str, str]  # why an utterance has no labels, by its id


def label_utterances(
    utterances: Sequence[Utterance],
    model: AcousticModel,
    pronouncer: Pronouncer,
    jobs: int = 1,
    progress: Callable[[float], object] = lambda share: None,
) -> Labelled:
    """The labels suit `hybrid_units(model.units)`. `progress` is told the share that is done."""
    script = Script(utterances, pronouncer, model.units.phones[model.units.silence])
    groups = [utterances[at : at + GROUP] for at in range(0, len(utterances), GROUP)]
    labelled = Labelled([], {})
    parts = ordered_map(lambda group: _label_group(group, model, script), groups, jobs)
    for done, part in enumerate(parts, 1):
        labelled.examples.extend(part.examples)
        labelled.failures.update(part.failures)
        progress(done / len(groups))
    return labelled


def _label_group(utterances: Sequence[Utterance], model: AcousticModel, script: Script) -> Labelled:
    examples: list[Example] = []
    transcripts, failures = {}, {}  # by the place in `examples`, and by id
    for utterance in utterances:
        try:
            examples.append(_read(utterance))
            transcripts[len(examples) - 1] = script.words(utterance)
        except InputError as error:
            failures[utterance.id] = str(error)
    if not any(transcripts.values()):
        failures |= {examples[place].id: "its transcript has no words" for place in transcripts}
        return Labelled(examples, failures)
    automaton, starts = side_by_side(list(transcripts.values()))
    network = compile_network(automaton, script.pronunciations, model.units)
    scorer, decoder = (
        model.segment_scorer(network.columns, "transcript"),
        Decoder(network, OBJECTIVE),
    )
    for place, start in zip(transcripts, starts, strict=True):
        decoder.network = dataclasses.replace(network, start=start)
        try:
            examples[place] = _aligned(examples[place], model, scorer, decoder)
        except InputError as error:
            failures[examples[place].id] = str(error)
    return Labelled(examples, failures)


def _read(utterance: Utterance) -> Example:
    if utterance.problem:
        raise InputError(utterance.problem)
    samples = read_audio(
        utterance.audio(),
        SAMPLE_RATE,
        channel=utterance.channel,
        start=utterance.start,
        end=utterance.end,
    )
    if len(samples) < SAMPLE_RATE // 10:
        raise InputError("it is too short to hold a word; check the recording")
    return Example(utterance.id, utterance.voice, as_int16(samples))


def _aligned(
    example: Example, model: AcousticModel, scorer: SegmentScorer, decoder: Decoder
) -> Example:
    samples = (example.samples / 32768).astype(np.float32)
    if model.sample_rate != SAMPLE_RATE:
        samples = soxr.resample(samples, SAMPLE_RATE, model.sample_rate)
    segment = whole_segment(samples, model.front_end)
    search, least = decoder.start(PRUNING, detail=Detail.STATES), 0.0
    for costs in scorer.score(segment):
        search.advance(costs)
        least += float(costs.min(axis=1).sum())
    path = search.finish().best
    if (
        not path.complete
        or path.cost - least > WORST_FIT * 100 * len(segment) * model.frame_seconds
    ):
        raise InputError(POOR_FIT)
    frames = np.arange(example.n_frames) * model.front_end.frame_rate // FRAME_RATE
    senones = _merged_silence(model.units, path.columns.take(frames, mode="clip"))
    return dataclasses.replace(example, senones=senones[:, None])
