import pytest

import harpynet


@pytest.mark.parametrize(
    ("reference", "hypothesis", "capitals", "punctuation"),
    [
        ("Go to Rome, Anna.", "Go to Rome, Anna.", (0, 4), (0, 2)),
        ("Go to Rome, Anna.", "go to rome Anna?", (2, 4), (2, 2)),
        ("Go to Rome, Anna.", "Go, to Roam, Anna.", (0, 3), (1, 2)),
        ("Mister Hale paid five dollars, once.", "Mr. Hale paid $5, once.", (0, 3), (0, 2)),
        ("“Is it 3.5?” he asked…", "Is it 3.5? He asked.", (1, 5), (0, 2)),
        ("Die Straße ist zu!", "Die straße ist zu.", (1, 4), (1, 1)),
        ("你好，世界。", "你好世界。", None, (1, 2)),
        ("Go to Rome.", "go to rome", None, None),
        ("GO TO ROME", "Go to Rome.", None, None),
        ("Go to Rome.", "go to b. c. mr. rome", None, None),
    ],
)
def test_capitals_and_punctuation_are_counted_apart(reference, hypothesis, capitals, punctuation):
    score = harpynet.score(reference, hypothesis)
    assert (score.capitals, score.punctuation) == (capitals, punctuation)
    assert ("Capitals" in str(score)) == bool(capitals)
    assert (score.to_dict()["punctuation"] or {}).get("errors") == (punctuation and punctuation[0])


def test_one_name_does_not_make_a_side_that_has_capitals():
    assert harpynet.score(["Go to Rome."] * 9, ["go to Rome", *["go to rome"] * 8]).capitals is None
