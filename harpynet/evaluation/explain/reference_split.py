"""Splits a recording's reference among its segments, which were searched one by one.

Words that were recognised rightly, two or more in a row, say which segment they are in. The
words in doubt between those go wherever they make the sum of the segments' costs least.
"""

import bisect
import itertools
from collections.abc import Sequence

from harpynet.evaluation.explain.intersection import Vocabulary, intersect, scored_words
from harpynet.evaluation.wer.alignment import align_words
from harpynet.models.costs import Costs
from harpynet.settings import Objective

RIVALS = 4  # ways of splitting that are carried from one segment to the next
RIVAL_BEAM = 300.0  # nats
MOST_WORDS = 400  # in one segment, which lasts 40 s at most


def split_reference(
    vocabulary: Vocabulary,
    objective: Objective,
    words: Sequence[str],
    heard: Sequence[Sequence[str]],
    costs: Sequence[Costs],
) -> list[int]:
    """The count of reference words before each segment, and then of all of them."""
    ways: dict[int, tuple[float, list[int]]] = {0: (0.0, [0])}  # by words said: cost and cuts
    for (fewest, most), blocks in zip(split_bounds(words, heard), costs, strict=True):
        onward: dict[int, tuple[float, list[int]]] = {}
        if fewest < most or len(ways) > 1:
            scored = list(blocks)
            for said, (paid, cuts) in ways.items():
                ahead = words[said : min(most, said + MOST_WORDS)]
                within = intersect(vocabulary, ahead, max(0, fewest - said))
                if fewest <= said:
                    within = within.or_nothing()
                lattice = within.search(objective, scored, RIVAL_BEAM).lattice
                for path in itertools.islice(lattice.hypotheses() if lattice else (), RIVALS):
                    end = said + len(scored_words(path))
                    if end not in onward or paid + path.cost < onward[end][0]:
                        onward[end] = (paid + path.cost, [*cuts, end])
        if not onward:  # there is no choice, or no share can be said
            said, (paid, cuts) = min(ways.items(), key=lambda way: way[1])
            onward[max(said, fewest)] = (paid, [*cuts, max(said, fewest)])
        ways = dict(sorted(onward.items(), key=lambda way: way[1])[:RIVALS])
    return ways[len(words)][1]


def split_bounds(words: Sequence[str], heard: Sequence[Sequence[str]]) -> list[tuple[int, int]]:
    """The fewest and the most reference words that can have been said by each segment's end."""
    anchors, i, j = [(-1, -1)], 0, 0  # indices in what was heard, and in the reference
    pairs = align_words(list(words), list(itertools.chain(*heard))).pairs()
    for kind, run in itertools.groupby(pair.kind for pair in pairs):
        length = len(list(run))
        if kind == "correct" and length > 1:
            anchors += zip(range(j, j + length), range(i, i + length), strict=True)
        i, j = i + length * (kind != "insertion"), j + length * (kind != "deletion")
    anchors.append((j, i))
    after = [bisect.bisect(anchors, (end, -1)) for end in itertools.accumulate(map(len, heard))]
    inner = [(anchors[index - 1][1] + 1, anchors[index][1]) for index in after[:-1]]
    return [*inner, (len(words), len(words))]
