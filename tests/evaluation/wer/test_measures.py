"""`harpynet.score` and `compare`, as a program calls them."""

import logging
import pickle
import random
import re
from importlib import metadata

import jiwer
import numpy as np
import pytest
from text_files import write_files

import harpynet
from harpynet import InputError, OptionError, Result, Word


def heard(key, text):
    return Result(id=key, words=tuple(Word(word, 0, 1) for word in text.split()))


def test_lists_and_strings_give_what_jiwer_gives():
    rng, words = random.Random(0), ["The", "the", "cat,", "25", "sat", "on", "Mr."]
    lists = [[" ".join(rng.choices(words, k=rng.randint(0, 9))) for _ in range(200)] for _ in "rh"]
    for sides in lists, [" ".join(side) for side in lists], ["a b", ["a"]], ["", "a"]:
        ours, theirs = harpynet.score(*sides, normaliser="none"), jiwer.process_words(*sides)
        for name in "wer", "hits", "substitutions", "deletions", "insertions":
            assert getattr(ours, name) == getattr(theirs, name)
    ours = harpynet.score(*lists, normaliser="none")
    assert ours.cer == jiwer.cer(*lists)
    assert list(ours.alignments[7].hypothesis) == lists[1][7].split()
    assert ours.interval[0] < ours.wer < ours.interval[1]


def test_each_side_may_be_held_in_any_way(tmp_path):
    files = {"set.csv": "id,path,text\na,a.wav,One two.\nb,b.wav,six\n", "hyp": "b six\na one\n"}
    write_files(tmp_path, files)
    utterances, results = (
        harpynet.read_set(tmp_path / "set.csv"),
        [heard("b", "6"), heard("a", "1")],
    )
    with_ids = [tmp_path / "set.csv", utterances, {"a": "One two.", "b": "six"}]
    for references in with_ids:
        for hypotheses in tmp_path / "hyp", results, {"b": "six", "a": "one"}:
            score = harpynet.score(references, hypotheses)
            assert (score.errors, score.words, list(score.alignments)) == (1, 3, ["a", "b"])
    for references in utterances, ("One two.", "six"), np.array(["One two.", "six"]):
        assert harpynet.score(references, iter(["one", "six"])).wer == 1 / 3
    assert harpynet.score("six", results[0]).wer == 0


@pytest.mark.parametrize(
    ("references", "hypotheses", "message"),
    [
        (["a", "b"], ["a"], "2 references and 1 hypotheses"),
        (["a", "b"], ["a", float("nan")], "hypotheses[1] is nan"),
        ({"u": None}, {"u": "a"}, "references['u'] is None"),
        ([["a", "b"]], ["a b"], "references[0] is ['a', 'b']"),
        (None, "a", "must be a string"),
    ],
)
def test_what_cannot_be_paired_is_named(references, hypotheses, message):
    with pytest.raises(OptionError, match=re.escape(message)):
        harpynet.score(references, hypotheses)


@pytest.mark.parametrize("normaliser", ["spoken", "english", "none"])
def test_a_score_can_come_back_from_another_process(normaliser):
    score = harpynet.score("a b", "a c", normaliser=normaliser, word_map={"c": "d"})
    assert pickle.loads(pickle.dumps(score)) == score


def test_a_table_of_both_sides_is_one_argument(tmp_path):
    write_files(tmp_path, {"both.csv": "reference,prediction\ngo left,go\n"})
    assert harpynet.score(tmp_path / "both.csv").wer == 0.5


def test_names_of_files_in_strings_get_a_warning(caplog):
    with caplog.at_level(logging.WARNING):
        harpynet.score(__file__, __file__)
    assert "give Paths" in caplog.text


def test_scores_are_compared_only_if_they_were_counted_alike():
    said = ["a b"] * 12
    old, new = harpynet.score(said, ["a"] * 12), harpynet.score(said, said)
    systems = harpynet.compare({"old": old, "new": new})
    assert (systems["new"].wer, systems.comparisons[1].wer_difference) == (0, -0.5)
    assert str(systems).splitlines()[2].split()[:2] == ["new", "0.00%"]
    with pytest.raises(OptionError, match="different normalisers"):
        harpynet.compare([old, harpynet.score(said, said, normaliser="none")])
    with pytest.raises(InputError, match="different references"):
        harpynet.compare([old, harpynet.score(["a c"] * 12, said)])


def test_a_notebook_gets_tables_in_which_text_stays_text(tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    write_files(tmp_path, {"set.csv": "path,text\n" + f"a.wav,{markup}\n" * 60})
    score = harpynet.score("a b", "a")
    shown = [
        harpynet.read_set(tmp_path / "set.csv"),
        harpynet.compare({markup: score}),
        heard("u", markup),
    ]
    for page in (one._repr_html_() for one in shown):
        assert "<table>" in page and "&lt;img" in page and "<img" not in page
    assert shown[0]._repr_html_().count("<tr>") == 51
    assert "50.00%" in score._repr_html_()


def test_every_public_name_has_a_docstring_and_the_package_a_version():
    names = "Score Systems Analysis Tuning Utterance score score_files compare evaluate"
    for name in f"{names} evaluate_models explain tune read_set Recognizer".split():
        assert not getattr(harpynet, name).__doc__.startswith(f"{name}(")
    assert harpynet.__version__ == metadata.version("harpynet")
