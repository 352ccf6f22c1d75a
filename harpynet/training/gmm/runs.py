"""From a data set to a GMM's folder, by steps that survive a kill."""

import collections
import contextlib
import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from harpynet.audio.recording import open_recording
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError
from harpynet.features.front_end import FrontEnd
from harpynet.language.ngram.arpa import write_arpa
from harpynet.language.ngram.estimating import build_ngram
from harpynet.lexicon.pronouncer import Pronouncer
from harpynet.models.gmm.model import GmmModel
from harpynet.models.gmm.native import (
    DESCRIPTION,
    LEXICON,
    NativeModel,
    digest,
    read_native_model,
    write_native_model,
)
from harpynet.models.units import MAX_PHONES
from harpynet.training.gmm.shards import Shards, prepare
from harpynet.training.gmm.trainer import Fit, Run, Trainer, flat_model
from harpynet.training.job import Job, Report, Script, merged_lexicon, work_folder, write_lexicon

NGRAM = "transcripts.arpa"
SILENCE = "SIL"
ACOUSTIC_SCALE = 0.6
FRONT_ENDS = {
    rate: FrontEnd(
        sample_rate=rate,
        n_filters=n_filters,
        lower_hz=64,
        upper_hz=upper_hz,
        round_filters=False,
        cosine_transform="dct",
        lifter=22,
    )
    for rate, n_filters, upper_hz in [(8000, 20, 3800), (16000, 25, 7600)]
}

_READING = 0.15  # the share of a run that reading the audio is shown as

logger = logging.getLogger(__name__)


def train_gmm(job: Job, sample_rate: int | None) -> Report:
    utterances = job.utterances
    entries = merged_lexicon(job.lexicons)
    phones = {phone for variants in entries.values() for phones in variants for phone in phones}
    if not 0 < len(phones) < MAX_PHONES:
        raise InputError(
            f"{', '.join(map(str, job.lexicons))}: has {len(phones):,} phones, and a model can "
            f"have 1 to {MAX_PHONES - 1}; write each word and then its phones, with spaces "
            "between them"
        )
    silence = min((phone for phone in phones if phone.upper() == SILENCE), default=SILENCE)
    front_end = FRONT_ENDS[sample_rate or _usual_rate(utterances)]
    model = flat_model(front_end, sorted(phones | {silence}), silence)

    with work_folder(job, DESCRIPTION, (digest(model), entries, job.perturb)) as work:
        script = script_of(utterances, model, write_lexicon(entries, work / LEXICON))
        trainer = Trainer(Shards(work, job.jobs), model, script.pronunciations)
        report = run_steps(trainer, job, script)
        script.warn_of_unheard(model.units.phones)
        used = (u for u in utterances if u.id not in report.unread and u.id not in report.unaligned)
        write_arpa(build_ngram(" ".join(script.words(one)) for one in used), work / NGRAM)
        write_lexicon(entries, work / LEXICON, script.guesses)
        files = {"lexicon_path": work / LEXICON, "ngram_path": work / NGRAM}
        return saved(report, trainer.model, job.output, acoustic_scale=ACOUSTIC_SCALE, **files)


def run_steps(run: Run, job: Job, script: Script) -> Report:
    steps, done = run.steps(), 0
    with threadpool_limits(1):
        unread = prepare(
            run.shards,
            job.utterances,
            script,
            run.model.front_end,
            job.perturb,
            lambda share: job.tell("reading", _READING * share),
        )
        if saved := run.shards.restore():
            run.model, (done, fit) = saved
            run.fit = Fit(*fit)
            logger.info("resuming: %d of %d steps are done", done, len(steps))
        for number, (stage, step) in enumerate(steps[done:], done):
            job.tell(stage, _READING + (1 - _READING) * number / len(steps))
            step()
            run.shards.save(run.model, (number + 1, run.fit))
    return job.report(run.model, unread, run.fit.failures)


def saved(report: Report, model: NativeModel, output: Path, **changes: object) -> Report:
    write_native_model(dataclasses.replace(model, **changes), output)  # type: ignore[arg-type]
    return report._replace(model=read_native_model(output))


def script_of(utterances: Sequence[Utterance], model: GmmModel, lexicon: Path | None) -> Script:
    pronouncer = Pronouncer(lexicon, phones=model.units.phones)
    return Script(utterances, pronouncer, model.units.phones[model.units.silence])


def _usual_rate(utterances: Sequence[Utterance]) -> int:
    """The wide band, unless most of a sample of the recordings lack it."""
    rates = collections.Counter({16000: 0})
    for utterance in utterances[:: 1 + len(utterances) // 20]:
        with contextlib.suppress(InputError), open_recording(utterance.audio(), 16000) as recording:
            rates[16000 if recording.source_rate >= 16000 else 8000] += 1
    return rates.most_common(1)[0][0]
