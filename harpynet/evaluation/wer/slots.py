"""Slot accuracy: the share of utterances whose slots are all right, with none missing or extra."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser, spelled_like
from harpynet.text.words import fold

Slots = Mapping[str, str]


@dataclass(frozen=True)
class SlotScore:
    """`right` of the `utterances` have every slot right."""

    references: Mapping[str, Slots] = field(repr=False)
    hypotheses: Mapping[str, Slots] = field(repr=False)
    wrong: Mapping[str, Mapping[str, tuple[str | None, str | None]]]  # id, slot: (wanted, heard)

    @property
    def utterances(self) -> int:
        return len(self.references)

    @property
    def right(self) -> int:
        return self.utterances - len(self.wrong)

    @property
    def accuracy(self) -> float:
        return self.right / max(self.utterances, 1)

    @property
    def errors_by_slot(self) -> dict[str, int]:
        return dict(Counter(name for slots in self.wrong.values() for name in slots).most_common())

    def of_ids(self, ids: Collection[str]) -> "SlotScore":
        tables: list[Mapping[str, Any]] = [self.references, self.hypotheses, self.wrong]
        return SlotScore(*({key: table[key] for key in ids if key in table} for table in tables))

    def to_dict(self) -> dict[str, Any]:
        return {
            "slot_accuracy": self.accuracy,
            "slot_utterances": self.utterances,
            "slot_utterances_right": self.right,
            "slot_errors": self.errors_by_slot,
        }


def score_slots(
    references: Mapping[str, Slots],
    hypotheses: Mapping[str, Slots],
    normaliser: Normaliser = DEFAULT,
) -> SlotScore:
    """Compare each reference's slots with the hypothesis's; a missing hypothesis has none.

    Names must be equal. Values may differ in case and in the spaces between their words, and
    in whatever the `normaliser` forgives, if that is more than the basic one.
    """
    wrong = {}
    for key, wanted in references.items():
        heard = hypotheses.get(key, {})
        if differences := {
            name: (wanted.get(name), heard.get(name))
            for name in {**wanted, **heard}
            if not _same(wanted.get(name) or "", heard.get(name) or "", normaliser)
        }:
            wrong[key] = differences
    return SlotScore(references, hypotheses, wrong)


def _same(wanted: str, heard: str, normaliser: Normaliser) -> bool:
    first, second = spelled_like(wanted, heard), spelled_like(heard, wanted)
    if fold(str(first)).casefold().split() == fold(str(second)).casefold().split():
        return True
    return not normaliser.is_basic and not normaliser.align(wanted, heard).errors
