"""A whole beam search in plain Python. Run it, and then change it."""

import math

LEXICON = {"go": ("G", "OW"), "no": ("N", "OW"), "me": ("M", "IY")}
# Each state's arcs are (word, next state, cost). A sentence leads from "start" to "end".
GRAMMAR = {"start": [("go", "end", 0), ("no", "end", 0), ("me", "end", 0)], "end": []}
FRAMES = [  # what each frame costs as each phone
    {"G": 4, "N": 2, "M": 1, "OW": 9, "IY": 9},
    {"G": 3, "N": 2, "M": 1, "OW": 6, "IY": 7},
    {"G": 6, "N": 4, "M": 5, "OW": 1, "IY": 4},
    {"G": 8, "N": 7, "M": 7, "OW": 1, "IY": 3},
]


def moves(place, lexicon, grammar):
    """Yield each place that a path may go to, with the words that it adds and their cost.

    A place is the phones left in a word, the first being spoken now, and the state after it.
    """
    phones, state = place
    if phones:
        yield place, (), 0  # stay in this phone
    if len(phones) > 1:
        yield (phones[1:], state), (), 0  # go on to the next phone
    else:
        for word, target, cost in grammar[state]:
            yield (lexicon[word], target), (word,), cost  # begin another word


def step(paths, frame, lexicon, grammar):
    """Move every path on by one frame. `paths` maps each place to (cost, words)."""
    arrived = {}
    for place, (cost, words) in paths.items():
        for target, added, language_cost in moves(place, lexicon, grammar):
            phone = target[0][0]
            path = (cost + language_cost + frame[phone], words + added)
            if target not in arrived or path < arrived[target]:  # recombine: the cheaper stays
                arrived[target] = path
    return arrived


def prune(paths, beam, max_active):
    """Keep the paths that are less than `beam` behind the best, and at most `max_active`."""
    ranked = sorted(paths.items(), key=lambda item: item[1])[:max_active]
    best = min((cost for cost, _ in paths.values()), default=0)
    return {place: (cost, words) for place, (cost, words) in ranked if cost < best + beam}


def decode(frames, lexicon=LEXICON, grammar=GRAMMAR, beam=math.inf, max_active=None):
    """The (cost, words) of the best complete path, or None if no path is complete."""
    paths = {((), "start"): (0, ())}
    for frame in frames:
        paths = prune(step(paths, frame, lexicon, grammar), beam, max_active)
    ended = [path for (phones, state), path in paths.items() if len(phones) <= 1 and state == "end"]
    return min(ended, default=None)


if __name__ == "__main__":
    print("exact:", decode(FRAMES))
    print("beam 5:", decode(FRAMES, beam=5))
    print("one path:", decode(FRAMES, max_active=1))
