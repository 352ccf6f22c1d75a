"""Writes lattices in HTK's Standard Lattice Format."""

import re

from harpynet.results.result import Result


def slf_document(result: Result) -> str:
    """The lattices of a recording's utterances, one after another, as one lattice.

    Scores are natural logarithms, so the best path has the greatest a + lmscale · l + wdpenalty.
    """
    lattices = [part.lattice for part in result.utterances if part.lattice and part.words]
    times, links = [result.start], []
    for lattice in lattices:
        first = len(times) - 1
        times += [result.start + time for time in lattice.times[1:]]
        links += [(first + link[0], first + link[1], *link[2:]) for link in lattice.links]
    lines = ["VERSION=1.0", f"UTTERANCE={_quoted(result.id)}"]
    if lattices:
        lines.append(f"lmscale={lattices[0].lm_weight} wdpenalty={-lattices[0].word_penalty}")
    lines.append(f"N={len(times)} L={len(links)}")
    lines += [f"I={node} t={time:.2f}" for node, time in enumerate(times)]
    lines += [
        f"J={index} S={source} E={target} W={'!NULL' if word is None else _quoted(word)} "
        f"a={-acoustic:.3f} l={0 - language:.4f}"
        for index, (source, target, word, acoustic, language) in enumerate(links)
    ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    """HTK escapes a backslash or an opening quote with a backslash, and other codes in octal."""
    text = re.sub(r"""\\|^['"]""", r"\\\g<0>", text)
    return re.sub(r"[\x00-\x20\x7f]", lambda match: f"\\{ord(match[0]):03o}", text) or '""'
