import random
import re
import shutil
import subprocess

import pytest

from harpynet.evaluation.wer.alignment import Pair, align_words


def random_words(rng, longest, vocabulary="abcd"):
    return rng.choices(vocabulary, k=rng.randint(0, longest))


def slow_sclite(reference, hypothesis):
    """The full table of sclite's costs, traced back with its preferences."""
    cost = {}
    for i in range(len(reference) + 1):
        for j in range(len(hypothesis) + 1):
            moves = []
            if i and j:
                same = reference[i - 1] == hypothesis[j - 1]
                kind = "correct" if same else "substitution"
                moves.append((cost[i - 1, j - 1][0] + (0 if same else 4), kind, (i - 1, j - 1)))
            if j:
                moves.append((cost[i, j - 1][0] + 3, "insertion", (i, j - 1)))
            if i:
                moves.append((cost[i - 1, j][0] + 3, "deletion", (i - 1, j)))
            cost[i, j] = min(moves, key=lambda move: move[0], default=(0, None, None))
    kinds, cell = [], (len(reference), len(hypothesis))
    while cell != (0, 0):
        _, kind, cell = cost[cell]
        kinds.append(kind)
    return kinds[::-1]


def test_pairs_name_each_column():
    assert align_words(["a", "b", "c", "d"], ["x", "a", "c", "e"]).errors == 3
    assert align_words(["a", "b", "c"], ["a", "c", "d"], sclite=True).pairs() == [
        Pair("correct", "a", "a"),
        Pair("deletion", "b", None),
        Pair("correct", "c", "c"),
        Pair("insertion", None, "d"),
    ]


@pytest.mark.parametrize("sclite", [False, True])
def test_pairs_spell_both_sides(sclite):
    rng = random.Random(0)
    for _ in range(500):
        reference, hypothesis = random_words(rng, 12), random_words(rng, 12)
        alignment = align_words(reference, hypothesis, sclite=sclite)
        pairs = alignment.pairs()
        assert [pair.reference for pair in pairs if pair.reference] == reference
        assert [pair.hypothesis for pair in pairs if pair.hypothesis] == hypothesis
        assert all((p.kind == "correct") == (p.reference == p.hypothesis) for p in pairs)
        assert [pair for pair in pairs if pair.kind != "correct"] == alignment.mistakes()


def test_sclite_prefers_matches_to_fewer_errors():
    reference, hypothesis = list("abcde"), list("dexyz")
    assert align_words(reference, hypothesis).errors == 5
    assert align_words(reference, hypothesis, sclite=True).errors == 6


@pytest.mark.slow
@pytest.mark.parametrize("lengths", [(256, 40), (257, 250), (513, 90), (600, 2), (30, 300)])
def test_sclite_alignment_of_long_utterances_equals_the_full_table(lengths):
    rng = random.Random(lengths[0])
    reference, hypothesis = (rng.choices("abcdefg", k=length) for length in lengths)
    pairs = align_words(reference, hypothesis, sclite=True).pairs()
    assert [pair.kind for pair in pairs] == slow_sclite(reference, hypothesis)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
def test_counts_equal_sclite_on_5000_random_pairs(tmp_path):
    rng = random.Random(1)
    vocabularies = [rng.choice(["ab", "abcd", "abcdefghij"]) for _ in range(5000)]
    pairs = [[random_words(rng, 14, words) for _ in range(2)] for words in vocabularies]
    for side, name in enumerate(["ref", "hyp"]):
        lines = (f"{' '.join(pair[side])} (s_{n})\n" for n, pair in enumerate(pairs))
        (tmp_path / name).write_text("".join(lines))
    command = "sctk sclite -r ref trn -h hyp trn -i spu_id -o pralign stdout"
    report = subprocess.run(
        command.split(), cwd=tmp_path, capture_output=True, text=True, check=True
    ).stdout
    theirs = re.findall(r"id: \(s_(\d+)\)\nScores: \(#C #S #D #I\) \d+ (\d+) (\d+) (\d+)", report)
    assert len(theirs) == 5000
    for number, *counts in theirs:
        kinds = [pair.kind for pair in align_words(*pairs[int(number)], sclite=True).mistakes()]
        ours = [kinds.count(kind) for kind in ("substitution", "deletion", "insertion")]
        assert ours == [int(count) for count in counts]


def test_strings_are_not_taken_for_lists_of_letters():
    with pytest.raises(TypeError, match="lists of words"):
        align_words("a b", "a c")
