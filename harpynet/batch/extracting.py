"""Writes the cepstra or the log-likelihoods of many recordings as one Kaldi archive."""

from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np

from harpynet.arrays import Float32Array
from harpynet.batch.kaldi_matrices import cepstra_of, cepstral_settings, log_likelihoods
from harpynet.corpus.archives import MAX_VALUES, write_matrix
from harpynet.corpus.pauses import Activity, Pauses, entry_key, write_pauses
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.models.gmm.defaults import GAUSSIAN_BEAMS
from harpynet.models.gmm.model import GmmModel
from harpynet.recognition.commands import Commands
from harpynet.recognition.tasks import Dictation
from harpynet.results.result import Result
from harpynet.segmentation.segmenter import open_audio
from harpynet.storage.files import written_whole
from harpynet.threads import count_jobs, ordered_map

Extracted = tuple[Float32Array, Activity]


def write_archive(
    utterances: Sequence[Utterance],
    output: Path,
    model: GmmModel,
    scored_for: type[Dictation | Commands] | None = None,
    jobs: int | None = None,
) -> Generator[Result, None, None]:
    """Yields each utterance's outcome, without words. The archive appears after the last.

    With `scored_for`, it holds the log-likelihoods that the search uses in that task.
    """
    columns = np.arange(model.units.n_columns, dtype=np.int32)
    scorer = model.scorer(columns, GAUSSIAN_BEAMS[scored_for.name]) if scored_for else None

    def extract(one: Utterance) -> tuple[Result, Extracted | None]:
        try:
            if one.problem or one.offset is not None:
                raise InputError(one.problem or f"{one.path}: is an archive already; give audio")
            stretch = one.channel, one.start, one.end
            with open_audio(one.audio(), model.front_end, None, *stretch) as recording:
                matrix, activity = cepstra_of(recording, model.front_end)
            if len(matrix) * (len(columns) if scorer else matrix.shape[1]) > MAX_VALUES:
                raise InputError(f"{one.path}: makes over {MAX_VALUES:,} values; cut it up")
        except InputError as error:
            return Result(id=one.id, path=one.path, status="error", message=str(error)), None
        if scorer and scored_for:
            matrix = log_likelihoods(model, scorer, matrix, activity, scored_for.cutting)
        warnings, duration = tuple(recording.warnings), recording.duration
        result = Result(id=one.id, path=one.path, duration=duration, warnings=warnings)
        return result, (matrix, activity)

    pauses: Pauses = {}
    with written_whole(output) as file:
        for result, extracted in ordered_map(extract, utterances, count_jobs(jobs), ahead=2):
            if extracted:
                offset = write_matrix(file, result.id, extracted[0])
                pauses[entry_key(offset, extracted[0])] = extracted[1]
            yield result
        if not pauses:
            raise InputError(f"{output}: was not written, since no input could be read")
    if output.is_file():
        write_pauses(output, pauses, cepstral_settings(model.front_end))
