"""Says in plain words what to do about the errors of each cause."""

import math
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harpynet.corpus.utterance import some_of
from harpynet.evaluation.explain.causes import AS_NOISE
from harpynet.evaluation.explain.findings import (
    CAUSES,
    ONLY_WRITING,
    Finding,
    Reason,
    Stretch,
    flags,
)
from harpynet.evaluation.explain.wider_search import Trial, are_search_errors_rare
from harpynet.evaluation.wer.score import counted
from harpynet.storage.bundled import BUNDLED_HYBRID, BUNDLED_MODEL

_LISTED = 8  # words
_BUILD = "`harpynet lm build TEXT --mix LM`"
_BY_ACCURACY = (BUNDLED_MODEL, BUNDLED_HYBRID, "granite-fast", "granite")  # in dictation


class Setup(NamedTuple):
    """What decides which remedies there are."""

    has_network: bool = True
    spells: bool = False  # its units are letters
    under_grammar: bool = False
    can_adapt: bool = False  # and has not yet
    model: str = ""  # its name or folder


class Mention(NamedTuple):
    """Words that speak of certain utterances, to which a page links them."""

    text: str
    topic: str  # the cause of a stretch in each, or else a few words on what they share
    ids: Sequence[str]

    def __str__(self) -> str:
        return self.text


class _Case(NamedTuple):
    id: str
    stretch: Stretch


Paragraph = list[str | Mention]  # to be joined by spaces


def advise(
    findings: Sequence[Finding], missing: Iterable[str], setup: Setup, trial: Trial | None
) -> list[Paragraph]:
    """A paragraph for each cause that has errors, the costliest first."""
    cases = [_Case(f.utterance.id, stretch) for f in findings for stretch in f.stretches]
    total, paragraphs = sum(found.alignment.errors for found in findings), []
    for cause in CAUSES:
        if not (own := [case for case in cases if case.stretch.reason.cause == cause]):
            continue
        errors, reasons = sum(c.stretch.errors for c in own), [c.stretch.reason for c in own]
        remedy: Iterable[str | Mention] = {
            "search": _search(findings, reasons, setup, trial),
            "model": _model(own, setup, is_chief=2 * errors > total),
            "vocabulary": _vocabulary(list(missing), setup),
            "grammar": _grammar(),
            "rejected": _rejected(reasons),
        }[cause]
        heading = f"{cause.capitalize()}, {errors:,} of {total:,} word errors:"
        paragraphs.append((errors, [_mention(heading, cause, own), *remedy]))
    advice = [paragraph for _, paragraph in sorted(paragraphs, key=lambda pair: -pair[0])]
    causes = {*(f.verdict for f in findings), *(case.stretch.reason.cause for case in cases)}
    if advice and setup.has_network and "search" not in causes:
        advice.append(["Pruning lost no reference. `harpynet tune` may find a cheaper beam."])
    return advice


def is_mismatch(reason: Reason) -> bool:
    """The reference has no path through the audio, so one of the two is probably wrong."""
    has_costs = reason.difference is not None or reason.score_difference is not None
    return reason.cause == "model" and not has_costs and reason.note != ONLY_WRITING


def _mention(text: str, topic: str, cases: Iterable[_Case]) -> Mention:
    return Mention(text, topic, list(dict.fromkeys(case.id for case in cases)))


def _search(
    findings: Sequence[Finding], reasons: Sequence[Reason], setup: Setup, trial: Trial | None
) -> Iterator[str | Mention]:
    yield "pruning lost words that the models prefer."
    if are_search_errors_rare(findings):
        yield "That is rare, so a wider beam would gain little."
        return
    if trial:
        yield from _tried(trial, findings)
    else:
        by_k = sum(reason.limit == "max-active" for reason in reasons)
        yield f"Raise `{'--max-active' if 2 * by_k > len(reasons) else '--beam'}` first."
    if setup.has_network:
        yield "`harpynet tune` shows what each beam costs in time."


def _tried(trial: Trial, findings: Sequence[Finding]) -> Iterator[str]:
    before = sum(found.alignment.errors for found in findings)
    words = max(1, sum(found.alignment.words for found in findings))
    yield f"Decoded again with `{flags(trial.pruning)}`, the set has"
    yield f"{counted(trial.errors, 'word error')}, and a WER of {trial.errors / words:.1%}"
    yield f"in place of {before / words:.1%}."
    yield f"Of the {counted(trial.lost, 'utterance')} with search errors,"
    yield f"{trial.rescued:,} came right."
    if trial.errors >= before:
        yield "So a wider search does not help: it finds mistakes that the models like still more."


def _model(cases: Sequence[_Case], setup: Setup, is_chief: bool) -> Iterator[str | Mention]:
    def share(some: Sequence[_Case], topic: str) -> Mention:
        return _mention(f"In {len(some):,} of {len(cases):,} stretches", topic, some)

    yield "the models prefer the mistake, so no beam would find the reference."
    written = [case for case in cases if case.stretch.reason.note == ONLY_WRITING]
    misheard = [case for case in cases if case.stretch.reason.note != ONLY_WRITING]
    fitting = [case for case in misheard if not is_mismatch(case.stretch.reason)]
    if is_chief and 2 * len(fitting) >= len(cases):  # no model mends a wrong reference
        yield from _another_model(setup)
    if not setup.has_network:
        yield "Check that the references write numbers as the model does."
    gaps = [(case, gap) for case in cases if (gap := case.stretch.reason.difference)]
    if by_language := [case for case, gap in gaps if gap.language > gap.acoustic]:
        yield share(by_language, "mostly the language")
        yield "the cause is mostly"
        if setup.under_grammar:
            yield "the weights: favour the likely phrases in the grammar, or run `harpynet tune`."
        else:
            yield f"the language model: add text like yours ({_BUILD}), or run `harpynet tune`."
    if by_sound := [case for case, gap in gaps if gap.language <= gap.acoustic]:
        yield share(by_sound, "mostly the sound")
        yield "it is mostly the sound:"
        yield from _sound(setup)
    if written:
        yield share(written, "only the writing")
        yield "only capitals or marks differ: `--normaliser` or `--map` can count those as right."
    if unfit := [case for case in cases if is_mismatch(case.stretch.reason)]:
        yield f"In {len(unfit):,} the audio and the reference do not match at all:"
        those = _mention("", "no match with the audio", unfit)
        yield those._replace(text=f"listen to those ({some_of(those.ids)}).")


def _another_model(setup: Setup) -> Iterator[str]:
    ranked = _BY_ACCURACY[:2] if setup.under_grammar else _BY_ACCURACY
    better = ranked[ranked.index(setup.model) + 1 :] if setup.model in ranked else ()
    if better:
        names = " or ".join(f"`--model {name}`" for name in reversed(better))
        yield f"A more accurate model should help most: try {names}."
    else:
        yield "Another model may suit this speech better: `harpynet models` lists some."
    both = f"--model {shlex.quote(setup.model)} --model {better[-1] if better else 'OTHER'}"
    yield f"`harpynet evaluate SET {both}` compares them."


def _sound(setup: Setup) -> Iterator[str]:
    if setup.spells:
        yield (
            "add the spellings that the model hears with `--lexicon`."
            if setup.under_grammar
            else "give the names and terms that it misspells as `--hotwords`."
        )
        return
    yield "check the pronunciations (`harpynet lexicon`), or"
    yield "try `--adapt`." if setup.can_adapt else "train on audio like yours (`harpynet train`)."
    if not setup.under_grammar:
        yield "A language model that allows less also leaves fewer words to confuse."


def _vocabulary(words: Sequence[str], setup: Setup) -> Iterator[str]:
    rest = f" and {len(words) - _LISTED:,} more" if len(words) > _LISTED else ""
    yield f"the network lacks {', '.join(map(repr, words[:_LISTED]))}{rest}."
    if setup.under_grammar:
        yield "Add such words to the grammar, unless that speech is meant to be rejected."
    else:
        yield f"Add text with such words to the language model ({_BUILD})."


def _grammar() -> Iterator[str]:
    yield "the references say what the grammar does not allow. Extend it, and check with"
    yield "`harpynet grammar accepts`. To reject that speech instead, run `harpynet tune`."


def _rejected(reasons: Sequence[Reason]) -> Iterator[str]:
    yield "the right words were found, but not trusted."
    if doubted := [reason.confidence or 0 for reason in reasons if reason.note != AS_NOISE]:
        yield f"`--min-confidence {math.floor(100 * min(doubted)) / 100:g}` keeps them, and lets in"
        yield "more of other speech; `harpynet tune` weighs the two."
    if noises := len(reasons) - len(doubted):
        yield f"In {noises:,} of {len(reasons):,} stretches they were taken for a noise, and no"
        yield "threshold keeps those."
