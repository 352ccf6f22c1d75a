"""Alternatives, optional words and STM against CTM, compared with NIST's own sclite."""

import json
import random
import re
import shutil
import subprocess

import pytest

from harpynet.corpus.markup import parse_markup
from harpynet.corpus.pairing import read_transcripts
from harpynet.errors import InputError
from harpynet.evaluation.wer.alignment import Pair
from harpynet.evaluation.wer.normaliser import DEFAULT, Normaliser
from harpynet.evaluation.wer.score import score_transcripts
from harpynet.evaluation.wer.systems import compare_scores

needs_sclite = pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")


def marked_up(rng, length, vocabulary, depth=2):
    def part():
        luck = rng.random()
        if luck < 0.25 and depth:
            choices = [choice() for _ in range(rng.randint(2, 3))]
            return f"{{ {' / '.join(choices)} }}"
        return f"({rng.choice(vocabulary)})" if luck > 0.85 else rng.choice(vocabulary)

    def choice():
        is_empty = rng.random() < 0.3
        return "@" if is_empty else marked_up(rng, rng.randint(1, 3), vocabulary, depth - 1)

    return " ".join(part() for _ in range(length))


def sclite_counts(folder, reference, hypothesis):
    """The words, substitutions, deletions and insertions of each utterance."""
    files = f"-r ref.{reference} {reference} -h hyp.{hypothesis} {hypothesis}"
    command = f"sctk sclite {files} {'-i spu_id' * (reference == 'trn')} -D -o pralign stdout"
    report = subprocess.run(command.split(), cwd=folder, capture_output=True, text=True, check=True)
    rows = re.findall(r"Scores: \(#C #S #D #I\) (\d+) (\d+) (\d+) (\d+)", report.stdout)
    return [(c + s + d, s, d, i) for c, s, d, i in (map(int, row) for row in rows)]


def our_counts(folder, reference, hypothesis):
    wanted, heard = read_transcripts(folder / f"ref.{reference}", folder / f"hyp.{hypothesis}")
    counts = []
    for alignment in score_transcripts(wanted.texts, heard.texts).alignments.values():
        kinds = [pair.kind for pair in alignment.pairs()]
        errors = map(kinds.count, ("substitution", "deletion", "insertion"))
        counts.append((alignment.words, *errors))
    return counts


@pytest.mark.slow
@needs_sclite
@pytest.mark.parametrize(
    ("count", "longest", "in_both"), [(2000, 8, False), (500, 6, True), (3, 900, False)]
)
def test_counts_with_alternatives_equal_sclites(tmp_path, count, longest, in_both):
    rng, references, hypotheses = random.Random(longest), [], []
    for number in range(count):
        vocabulary = rng.choice(["ab", "abcd", "abcdefghij"])
        said = marked_up(rng, rng.randint(longest // 9, longest), vocabulary)
        heard = " ".join(rng.choices(vocabulary, k=rng.randint(0, longest + 3)))
        heard = marked_up(rng, rng.randint(0, longest), vocabulary) if in_both else heard
        references.append(f"{said} (s_{number})\n")
        hypotheses.append(f"{heard} (s_{number})\n")
    (tmp_path / "ref.trn").write_text("".join(references))
    (tmp_path / "hyp.trn").write_text("".join(hypotheses))
    assert our_counts(tmp_path, "trn", "trn") == sclite_counts(tmp_path, "trn", "trn")


@pytest.mark.slow
@needs_sclite
def test_counts_of_stm_against_ctm_equal_sclites(tmp_path):
    """Segments leave gaps and overlap, and a word's middle often falls on a segment's end."""
    rng, stm, ctm = random.Random(0), [], []
    for track in (f"r{number:03} {channel}" for number in range(120) for channel in "AB"):
        start = 0.0
        for _ in range(rng.randint(1, 6)):
            start += rng.randint(1, 25) / 10
            text = marked_up(rng, rng.randint(0, 5), "abcd")
            text = "IGNORE_TIME_SEGMENT_IN_SCORING" if rng.random() < 0.2 else text
            times = f"{start:.2f} {start + rng.randint(3, 20) / 10:.2f}"
            stm.append(f"{track} s {times} {rng.choice(['', '<o,f0>'])} {text}\n")
        for tick in sorted(rng.sample(range(int(10 * start) + 30), rng.randint(0, 20))):
            word = rng.choice(["a", "b", "c", "d", "(a)"])
            ctm.append(f"{track} {tick / 10:.2f} {rng.randint(1, 6) / 10:.2f} {word}\n")
    (tmp_path / "ref.stm").write_text(";; a comment\n" + "".join(stm))
    (tmp_path / "hyp.ctm").write_text("".join(ctm))
    theirs = sclite_counts(tmp_path, "stm", "ctm")
    assert len(theirs) > 600
    assert our_counts(tmp_path, "stm", "ctm") == theirs


def align(reference, hypothesis, normaliser=DEFAULT):
    return normaliser.align(parse_markup("", reference), hypothesis)


def test_an_optional_word_counts_as_right_whether_or_not_it_is_said():
    alignment = align("I (uh) {can not/can't} go", "i can't stay")
    assert alignment.pairs() == [
        Pair("correct", "i", "i"),
        Pair("correct", "uh", None),
        Pair("correct", "can't", "can't"),
        Pair("substitution", "go", "stay"),
    ]
    assert (alignment.words, alignment.errors) == (4, 1)
    score = score_transcripts({"u": parse_markup("", "ab (cd) ef")}, {"u": "ab eg"})
    assert score.cer == 1 / 8


def test_alternatives_are_normalised_like_other_words():
    english = Normaliser("english")
    assert not align("{ Mr. / Dr. } Hale, twenty (um) five", "doctor hale 25", english).errors
    assert not align("a { uh / b } c", "a c", Normaliser(word_map={"uh": ""})).errors
    assert not align(
        "a {NOISE} and/or c", "a and or c", Normaliser(word_map={"{noise}": ""})
    ).errors


def test_systems_that_take_different_alternatives_differ_by_their_rates():
    references = {key: parse_markup("", "{ a / b c d } e") for key in "xyz"}
    first, second = (
        score_transcripts(references, dict.fromkeys("xyz", heard)) for heard in ("a", "b c d")
    )
    comparison = compare_scores(first, second)
    assert (comparison.wer_difference, comparison.interval) == (-0.25, (-0.25, -0.25))
    json.dumps(second.to_dict(alignments=True))


@pytest.mark.slow
def test_too_long_a_transcript_is_refused():
    with pytest.raises(InputError, match=r"'u'.*limited to 50,000 words"):
        score_transcripts({"u": parse_markup("", "(a) " + "b " * 50_000)}, {"u": "b"})
