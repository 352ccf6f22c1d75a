"""A range of whole numbers, such as `0..100,5`, as the words that say each one."""

import functools
import re

from harpynet.language.grammar.rules import Expansion, Numbers, Words, one_of, substituted
from harpynet.text.number_words import say_amount

MAX_NUMBERS = 10_001

_END = r"[-+]?[0-9]{1,15}"
RANGE_FORM = rf"{_END}\s*\.\.\s*{_END}(?:\s*,\s*[0-9]{{1,15}})?"


def numbers_between(first: int, last: int, step: int = 1) -> range:
    """Raises ValueError, with the cause and the remedy, if they are no usable range."""
    if last < first:
        raise ValueError("runs backwards; put the lower number first")
    if step < 1 or step > max(last - first, 1):
        raise ValueError(
            f"has a step of {step}; give one that fits the range, and write 1000 without a comma"
        )
    if (count := (last - first) // step + 1) > MAX_NUMBERS:
        raise ValueError(
            f"holds {count:,} numbers, and the limit is {MAX_NUMBERS:,}; "
            "give it a step, or use <NUMBER>"
        )
    return range(first, last + 1, step)


def range_of(text: str) -> Numbers:
    """`text` matches RANGE_FORM. Raises ValueError as `numbers_between` does."""
    try:
        return Numbers(numbers_between(*map(int, re.findall(_END, text))))
    except ValueError as error:
        raise ValueError(f"the range {text} {error}") from None


@functools.lru_cache(maxsize=4)
def written_out(numbers: range) -> Expansion:
    return one_of(
        substituted(one_of(Words(form.split()) for form in say_amount(number)), str(number))
        for number in numbers
    )
