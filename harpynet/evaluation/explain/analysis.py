"""`explain`, for Python and the command line: a set's errors with their causes, and their page."""

import contextlib
import shlex
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harpynet.evaluation.explain.decoding import OnDecoded
from harpynet.evaluation.explain.explanation import Explanation, explain_set, with_transcripts
from harpynet.evaluation.explain.findings import Cause, Finding
from harpynet.evaluation.provenance import provenance
from harpynet.evaluation.saving import sparing_inputs
from harpynet.evaluation.wer.measures import DataSet, has_markup, read_test_set
from harpynet.evaluation.wer.normaliser import Normaliser, WordMap
from harpynet.evaluation.wer.score import BY_CHARACTER, Score, counted
from harpynet.evaluation.wer.suggestion import suggest_english
from harpynet.recognition.recognizer import Recognizer, as_recognizer
from harpynet.results.notebook import html_table
from harpynet.storage.files import PathLike, written_whole

WIDTH = 100
_SOURCES = {"lm": "n-gram", "code": "--language"}


@dataclass(frozen=True, repr=False)
class Analysis:
    """The cause of each error on a data set. Printed, it is the report of `harpynet explain`."""

    explanation: Explanation
    score: Score  # the errors, as `evaluate` counts them
    provenance: Mapping[str, Any]

    @property
    def wer(self) -> float:
        return self.score.wer

    @property
    def causes(self) -> Mapping[Cause, int]:
        """How many utterances each cause made wrong."""
        return self.explanation.causes

    @property
    def word_errors(self) -> Mapping[Cause, int]:
        """How many word errors each cause made."""
        return self.explanation.word_errors

    @property
    def advice(self) -> list[str]:
        return self.explanation.advice

    @property
    def findings(self) -> Sequence[Finding]:
        """Each utterance's `result`, `alignment` and `verdict`, in the set's order."""
        return self.explanation.findings

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it."""
        return self.explanation.to_dict() | self.score.to_dict() | dict(self.provenance)

    def report(self, worst: int = 10) -> str:
        """With the `worst` utterances first."""
        return "\n".join(_lines(self.explanation, self.score, worst))

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"Analysis(wer={self.wer:.4g}, word_errors={self.word_errors})"

    def _repr_html_(self) -> str:
        rows = ((cause, count, self.word_errors[cause]) for cause, count in self.causes.items())
        note = " ".join([f"WER {self.wer:.2%}.", *self.advice])
        return html_table(("Cause", "Utterances", "Word errors"), rows, note=note)


def explain(
    set: DataSet,
    recognizer: Recognizer | PathLike | None = None,
    *,
    split: str | None = None,
    ref_column: str | None = None,
    normaliser: str | None = None,
    word_map: WordMap = None,
    common_ids: bool = False,
    html: PathLike | None = None,
    pictures: int | None = None,
    progress: OnDecoded = None,
) -> Analysis:
    """Decode a data set and find each error's cause, as `harpynet explain` does with these options.

    The arguments are as for `evaluate`. `html` is where to write the page, with so many `pictures`.
    """
    recognizer = as_recognizer(recognizer)
    with (
        sparing_inputs([html], set, recognizer.arguments),
        written_whole(html) if html else contextlib.nullcontext() as page,
    ):
        chosen, listed = Normaliser(normaliser, word_map), read_test_set(set, split, ref_column)
        utterances = with_transcripts(listed)
        explanation = explain_set(
            recognizer,
            utterances,
            normaliser=chosen,
            common_ids=common_ids,
            tracing=bool(html),
            progress=progress,
        )
        findings, record = explanation.findings, provenance(recognizer)
        if page:
            from harpynet.evaluation.explain.page.errors_page import errors_page

            about = _about(record, chosen, common_ids)
            if left_out := len(listed) - len(findings):
                why = "no transcript" + ", or cannot be read" * common_ids
                about["Left out"] = [f"{counted(left_out, 'utterance')} ({why})"]
            page.write(errors_page(explanation, listed.path or "the set", about, pictures))
    suggest_english([(one.utterance.reference, one.result.text) for one in findings], chosen)
    score = replace(
        explanation.score,
        references={one.utterance.id: one.utterance.reference for one in findings},
        hypotheses={
            one.utterance.id: one.result.text for one in findings if not one.result.message
        },
        columns={one.utterance.id: one.utterance.columns for one in findings},
        normaliser=chosen,
        sclite=has_markup(utterances),
        common_ids=common_ids,
    )
    return Analysis(explanation, score, record)


def _about(
    record: Mapping[str, Any], normaliser: Normaliser, common_ids: bool
) -> dict[str, list[str]]:
    """What gave the figures, from the `provenance`, with options as they are typed."""
    language = record["language"]
    shown = {*record["settings"], *language, "language", "jobs"}
    others = {name: value for name, value in record["options"].items() if name not in shown}
    if others.get("device") == "cpu":
        del others["device"]
    counting = {"normaliser": normaliser.name, "map": normaliser.map_path}
    return {
        "Model": [f"{record['model']}, in harpynet {record['harpynet_version']}"],
        "Language": [f"{value} ({_SOURCES.get(key, key)})" for key, value in language.items()],
        "Settings": _typed(record["settings"]),
        "Options": _typed(others | counting | {"common_ids": common_ids}),
    }


def _typed(options: Mapping[str, Any]) -> list[str]:
    typed = []
    for name, given in options.items():
        flag = "--list" if name == "lists" else f"--{name.replace('_', '-')}"
        if isinstance(given, dict):
            given = [f"{key}={value}" for key, value in given.items()]
        for value in given if isinstance(given, list) else [given]:
            if value is True:
                typed.append(flag)
            elif isinstance(value, float):
                typed.append(f"{flag} {value:g}")
            elif value is not None and value is not False:
                typed.append(f"{flag} {shlex.quote(str(value))}")
    return typed


def _lines(explanation: Explanation, score: Score, worst: int) -> Iterator[str]:
    for found in [found for found in explanation.worst_first if found.reason][:worst]:
        reason = found.reason
        yield f"{found.utterance.id}  {reason and reason.cause}: {reason}"
        for stretch in found.stretches:
            words = f"{stretch.said or '(nothing)'} -> {stretch.heard or '(nothing)'}"
            yield f"  {stretch.reason.cause:<11}{textwrap.shorten(words, 2 * WIDTH)}"
            if len(found.stretches) > 1:
                yield f"  {'':<11}{stretch.reason}"
        yield ""

    counts, errors = explanation.score.counts, explanation.word_errors
    yield (
        f"WER {counts.wer:.2%}: {counts.errors:,} errors in {counts.words:,} words; "
        f"{counts.wrong_utterances:,} of {counts.utterances:,} utterances are wrong"
    )
    yield f"Normaliser {score.normaliser}"
    if score.by_character:
        yield BY_CHARACTER
    if counts.errors:
        yield ""
        yield "Cause       Utterances  Word errors"
        for cause, count in explanation.causes.items():
            yield f"{cause:<12}{count:>10,}{errors[cause]:>13,}"
        if (unread := explanation.unreadable).utterances:
            yield f"{'unreadable':<12}{unread.utterances:>10,}{unread.errors:>13,}"
    for advice in explanation.advice:
        yield ""
        yield from textwrap.wrap(advice, WIDTH, break_on_hyphens=False)
