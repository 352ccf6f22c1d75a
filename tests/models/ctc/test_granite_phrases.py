"""Granite under grammars, keywords and known texts, on scores that are written out here."""

import dataclasses
import string

import numpy as np
import pytest

from harpynet import Grammar, Recognizer
from harpynet.alignment.frames import Frames
from harpynet.models.ctc.figures import FigurePieces
from harpynet.models.ctc.granite.model import GraniteModel
from harpynet.models.ctc.pieces import WordPieces
from harpynet.models.ctc.shortlists import shortlists
from harpynet.recognition.commands import OUT_OF_RANGE
from harpynet.recognition.pipeline import KnownLength, Source
from harpynet.segmentation.segments import SurroundedSegment

WORDS = "set to pay at note the cat now twenty five ounce fifteen stelle auf uhr prozent règle"
FIGURES = "▁10 ▁12 ▁15 ▁20 ▁25 ▁50 ▁100 ▁199 ▁1. ▁3. ▁1, 00 30 0% ,000 ▁$ % € ° . , : - ▁-"
LABELS = [
    "<unk>",
    *FIGURES.split(),
    *string.ascii_lowercase,
    *"'▁éèüößíóúêã一二三四五六七八九十百千零ゼロ",
    *string.digits,
]
LABELS += [f"▁{text}" for text in (*WORDS.split(), *string.digits)]
LABELS += [*(f"▁q{letter}{other}" for letter in "abcdefghijkl" for other in string.ascii_lowercase)]
HOP, PIECES = 1280, FigurePieces(LABELS, blank=0)


def scores(said):
    """Each label has a frame, and two blanks after it."""
    labels = [LABELS.index(label) for label in said.split()]
    rows = np.full((3 * len(labels) + 8, len(LABELS)), 1e-9, np.float32)
    best = np.zeros(len(rows), int)
    best[4:-4:3] = labels
    rows[:, 0], rows[np.arange(len(rows)), best] = 1e-5, 1
    return rows


def recognizer_of(said, **options):
    """Each frame's samples hold its number, so that any part of the audio can be scored."""
    rows = scores(said)
    model = GraniteModel(
        alphabet=PIECES,
        network=lambda samples: rows[np.round(samples[::HOP] * 1000).astype(int)],
        log_probs=None,
        frame_seconds=0.08,
    )
    samples = np.repeat(np.arange(len(rows), dtype="f")[:, None] / 1000, HOP, axis=1)
    levels = np.pad(np.full(len(rows) - 7, 300, "f"), (4, 3))
    segment = SurroundedSegment(0, levels, samples, samples[:0], samples[:0])
    return Recognizer(model, jobs=1, **options), segment


def heard(said, rule=None, **options):
    if rule:
        options["grammar"] = Grammar.from_text(f"#JSGF V1.0; grammar g; public <g> = {rule};")
    recognizer, segment = recognizer_of(said, **options)
    return recognizer.parts.pipeline.run(Source([segment], KnownLength(60.0)))


@pytest.mark.parametrize(
    ("said", "rule", "text", "value"),
    [
        ("▁25", "(0..100)", "twenty five", 25),
        ("▁3 5", "(0..100)", "thirty five", 35),
        ("▁twenty - f i v e", "(0..100)", "twenty five", 25),
        ("▁- 5", "(-10..10)", "minus five", -5),
        ("▁12 - ▁ounce", "(twelve | twenty) ounce", "twelve ounce", "twelve ounce"),
        ("▁5 0%", "(0..100) (percent | degrees)", "fifty percent", "50 percent"),
        ("▁50 °", "(0..100) (percent | degrees)", "fifty degrees", "50 degrees"),
        ("▁$ 5", "five (dollars | euros)", "five dollars", "five dollars"),
        ("▁$ 5 . 30", "five dollars and thirty cents", "five dollars and thirty cents", None),
        ("▁10 : 30", "<TIME>", "ten thirty", "10:30"),
        ("▁3. 5", "<NUMBER>", None, 3.5),
        ("▁3 . 1 4", "<NUMBER>", "three point one four", 3.14),
        ("▁3 5", "<NUMBER>", "thirty five", 35),
        ("▁12 , 00 6", "<NUMBER>", None, 12006),
        ("▁25 4 3", "two thousand five hundred and forty three", None, None),
        ("▁199 5", "nineteen ninety five", "nineteen ninety five", None),
        ("▁10 4 - 7", "(zero | one | four | seven)+", "one zero four seven", None),
        ("▁1. 5", "1.5 | 15", "1.5", 1.5),
        ("▁1 5 .", "1.5 | 15", "15", 15),
        ("▁fifteen", "1.5 | 15", "15", 15),
        ("▁$ 5", '"$5" | "5%" | 5', "$5", "$5"),
    ],
)
def test_figures_match_the_words_that_they_stand_for(said, rule, text, value):
    result = heard(f"▁set ▁to {said}", f"set to ({rule}) {{x}}")
    assert result.status == "ok"
    assert text is None or [word.word for word in result.words] == f"set to {text}".split()
    assert value is None or result.values == {"x": value}
    assert all(
        a.start < a.end <= b.start for a, b in zip(result.words, result.words[1:], strict=False)
    )


@pytest.mark.parametrize("rule", ["fifteen", "15", "(0..20)"])
@pytest.mark.parametrize("said", ["▁1. 5", "▁1 . 5", "▁1, 5"])
def test_a_decimal_never_passes_for_a_whole_number(said, rule):
    assert heard(f"▁set ▁to {said}", f"set to {rule}").status == "no-match"


@pytest.mark.parametrize(
    ("said", "rule", "text"),
    [
        ("▁ i c e ▁cat", "[iced] cat", "iced cat"),
        ("▁ w h i p ▁cat", "[whipped] cat", "whipped cat"),
        ("▁ m a s h ▁cat", "[mashed] cat", "mashed cat"),
        ("▁ i c e ▁cat", "(ice | iced) cat", "ice cat"),
        ("▁ i c e d ▁cat", "(ice | iced) cat", "iced cat"),
        ("▁cat", "[iced] cat", "cat"),
        ("▁cat ▁ m a s h", "cat mashed [now]", ""),
    ],
)
def test_an_ending_that_is_not_heard_between_consonants_may_be_left_out(said, rule, text):
    assert heard(said, rule).text == text


def test_a_number_outside_the_range_is_refused_as_such():
    result = heard("▁set ▁to ▁50", "set to (10..30)")
    assert (result.status, result.reason) == ("no-match", OUT_OF_RANGE)


def test_a_keyword_is_found_in_figures():
    result = heard("▁the ▁cat ▁pay ▁25 ▁now ▁the", keywords=["pay twenty five now"])
    assert [word.word for word in result.words] == ["pay", "twenty", "five", "now"]
    assert not heard("▁pay ▁1. 5 ▁now", keywords=["pay fifteen now"]).hits


@pytest.mark.parametrize(
    ("said", "n_hits"),
    [("▁the ▁fifteen t h ▁cat", 0), ("▁the ▁fifteen ▁ t h ▁cat", 1), ("▁the ▁fifteen ' s ▁cat", 1)],
)
def test_a_keyword_must_end_where_the_models_word_does(said, n_hits):
    assert len(heard(said, keywords=["fifteen"]).hits) == n_hits


def test_a_keyword_may_be_written_as_two_words_and_run_into_the_next():
    (hit,) = heard("▁the ▁cat ▁note ▁now", keywords=["catnote"]).hits
    assert hit.confidence > 0.95


def test_a_long_piece_ends_before_the_next_word():
    (hit,) = heard("▁fifteen ▁now", keywords=["fifteen"]).hits
    assert hit.end <= 7 * 0.08


def test_a_text_is_aligned_with_figures():
    recognizer, segment = recognizer_of("▁pay ▁$ 2 5 ▁at ▁3. 5 ▁now")
    text = "Pay twenty five dollars at three point five now"
    with Frames(recognizer.model, [segment]) as frames:
        result = recognizer.parts.transcript(text).align(frames, 60.0)
    assert [word.written for word in result.words] == text.split()
    assert not result.warnings
    starts = [word.start for word in result.words]
    assert starts == sorted(set(starts))
    assert (starts[1], starts[4], starts[8]) == pytest.approx((0.56, 1.28, 2.0))


def test_free_text_has_no_full_stop():
    result = heard("▁note ▁the ▁cat .", "note <DICTATION> {text}")
    assert result.slots == {"text": "the cat"}


def test_dictation_does_not_see_the_symbols_of_phrases():
    recognizer, _ = recognizer_of("▁the")
    plain = dataclasses.replace(recognizer.model, alphabet=WordPieces(LABELS, blank=0))
    assert recognizer.model.letters == plain.letters


def test_picked_columns_are_those_of_the_whole_matrix():
    chances = np.random.default_rng(0).dirichlet(np.full(len(LABELS), 0.05), 40)
    rows = PIECES.for_phrases(shortlists(chances, 32, logarithmic=False))
    whole = PIECES.expand(rows)
    columns = np.arange(whole.shape[1], dtype=np.int32)[::-3].copy()
    costs, best = PIECES.picked(rows, columns)
    assert np.array_equal(costs, whole[:, columns])
    assert np.array_equal(best, whole.min(axis=1))


@pytest.mark.parametrize(
    ("language", "said", "rule", "text"),
    [
        ("de", "▁2 1", "(0..100)", "einundzwanzig"),
        ("de", "▁50 ▁ %", "(0..100) prozent", "fünfzig prozent"),
        ("de", "▁1, 5", "eins komma fünf | fünfzehn", "eins komma fünf"),
        ("de", "▁ z w e i", "2 | 3", "2"),
        ("de", "▁10 : 30 ▁uhr", "zehn uhr (dreißig | drei)", "zehn uhr dreißig"),
        ("fr", "▁9 7", "(0..100)", "quatre-vingt-dix-sept"),
        ("es", "▁3 2", "(0..100)", "treinta y dos"),
        ("ja", "▁25", "(0..100)", "二十五"),
    ],
)
def test_figures_are_read_in_the_language(language, said, rule, text):
    result = heard(f"▁stelle ▁auf {said}", f"stelle auf ({rule})", language=language)
    assert result.text == f"stelle auf {text}"
