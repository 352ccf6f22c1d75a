"""A lattice as other tools know it: nodes in time, joined by links that each carry a word."""

import heapq
import math
from collections import defaultdict
from typing import NamedTuple

from harpynet.network.open_vocabulary import is_letter_piece, joined_pieces
from harpynet.search.hypothesis import BOUNDARY, RIVAL, WORD
from harpynet.search.lattice import Lattice
from harpynet.search.route import word_cost
from harpynet.search.tokens import PER_NAT
from harpynet.settings import Objective

MOST_SPELLINGS = 20  # begun words kept at a node, whose number would double with each doubt


class Link(NamedTuple):
    source: int
    target: int
    word: str | None  # None on the links into the last node
    acoustic_cost: float  # with pauses; the search charges a word's last phone to the next link
    language_cost: float


class WordGraph(NamedTuple):
    frames: list[int]  # of each node; the first starts every path, and the last ends it
    links: list[Link]


def word_graph(lattice: Lattice, objective: Objective) -> WordGraph:
    """Under the objective, each path through the graph costs exactly what it did in the search."""
    network, traces = lattice.network, lattice.traces.tolist()
    states, totals, frames = [network.start], [0.0], [0]
    ended: set[int] = set()
    links = []
    # For each trace, the word nodes from which it can be reached, and at what margin.
    sources: list[dict[int, int]] = [{0: 0}]

    def link(source: int, word: str | None, cost: float, language: float) -> Link:
        penalty = 0 if word is None else objective.word_penalty
        acoustic = cost - totals[source] - objective.lm_weight * language - penalty
        return Link(source, len(frames), word, acoustic, language)

    for kind, previous, label, frame, cost, state, _ in traces[1:]:
        reach = sources[previous]
        if kind == RIVAL:
            reach = dict(reach)
            for node, margin in sources[label].items():
                reach[node] = min(reach.get(node, margin + cost), margin + cost)
        elif kind == BOUNDARY:
            for node in reach.keys() - ended - {0}:
                frames[node] = frame
                ended.add(node)
        elif kind == WORD:
            total = (cost + int(lattice.offsets[frame])) / PER_NAT
            word = network.words[network.tables.word_at[label]]
            for node, margin in reach.items():
                language = word_cost(network, states[node], label, state)
                links.append(link(node, word, total + margin / PER_NAT, language))
            reach = {len(frames): 0}
            states.append(state)
            totals.append(total)
            frames.append(frame)
        sources.append(reach)

    finals: dict[int, int] = {}
    for ending, extra in zip(lattice.endings.tolist(), lattice.margins.tolist(), strict=True):
        for node, margin in sources[ending].items():
            finals[node] = min(finals.get(node, margin + extra), margin + extra)
    for node, margin in finals.items():
        language = float(network.tables.states["final_cost"][states[node]])
        links.append(link(node, None, lattice.best_cost + margin / PER_NAT, language))
    frames.append(len(lattice.offsets) - 1)
    for one in reversed(links):  # a word's latest end must not pass its successors' ends
        frames[one.source] = min(frames[one.source], frames[one.target])
    return _of_whole_words(WordGraph(frames, links), objective)


def _of_whole_words(graph: WordGraph, objective: Objective) -> WordGraph:
    """Makes one link of the pieces of each word that is spelled out."""

    def cost(link: Link) -> float:
        return link.acoustic_cost + objective.lm_weight * link.language_cost

    def total(link: Link) -> float:
        return reached[link.source] + cost(link) + objective.word_penalty

    reached = {0: 0.0}  # the least cost of a way to each node between words
    begun: dict[int, list[Link]] = defaultdict(list)  # by the node that they have come to
    whole: dict[tuple[int, int, str | None], Link] = {}
    for last in graph.links:  # in the order of their targets
        firsts = heapq.nsmallest(MOST_SPELLINGS, begun[last.source], total)
        for link in [_joined(first, last, objective) for first in firsts] or [last]:
            if last.word and is_letter_piece(last.word):
                begun[link.target].append(link)
            else:
                link = link._replace(word=link.word and joined_pieces(link.word))
                reached[link.target] = min(reached.get(link.target, math.inf), total(link))
                whole[link[:3]] = min(whole.get(link[:3], link), link, key=cost)

    number = {node: index for index, node in enumerate(reached)}
    links = [Link(number[link.source], number[link.target], *link[2:]) for link in whole.values()]
    return WordGraph([graph.frames[node] for node in reached], links)


def _joined(first: Link, last: Link, objective: Objective) -> Link:
    """The search charged each piece the word penalty, which a reader will charge only once."""
    acoustic = first.acoustic_cost + last.acoustic_cost + objective.word_penalty
    language = first.language_cost + last.language_cost
    return Link(first.source, last.target, f"{first.word} {last.word}", acoustic, language)
