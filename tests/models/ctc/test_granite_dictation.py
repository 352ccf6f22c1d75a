"""Granite's search and sentences, on scores that are written out here."""

import string

import numpy as np
import pytest

from harpynet import Recognizer
from harpynet.models.ctc.granite.model import GraniteModel
from harpynet.models.ctc.pieces import WordPieces
from harpynet.models.ctc.shortlists import costs_of, labels_of, shortlists
from harpynet.recognition.pipeline import KnownLength, Source
from harpynet.search.engine import Engine
from harpynet.segmentation.segments import SurroundedSegment

WORDS = "the cat sat so yes i U Mr 3 10 20 we und der rain label"
MARKS = '. , ? ! .. ., ... ?" " ▁" ▁. ▁? ▁¿ ▁$ % - ▁- 0. 。'
LABELS = ["<unk>", "[nospeech]", *MARKS.split(), *string.ascii_lowercase, *"'▁S05はい"]
LABELS += ["ed", "ell", *dict.fromkeys(f"▁{w}" for w in (WORDS + " " + WORDS.title()).split())]
LABELS += [f"▁q{number}" for number in range(300)]  # so that the costs are shortlists
HOP = 1280
ARPA = (
    "\\data\\\nngram 1=5\n\n\\1-grams:\n-99 <s>\n-1 </s>\n-2 the\n-4 cat\n-5 labeled\n\n\\end\\\n"
)


def scores(said):
    """A frame is "_" for a blank, a label, or "label:0.3|other:0.5" with the rest a blank."""
    rows = np.full((len(frames := said.split()), len(LABELS)), 1e-9, np.float32)
    for row, frame in zip(rows, frames, strict=True):
        for choice in frame.split("|") if frame != "_" else ():
            label, _, chance = choice.partition(":")
            row[LABELS.index(label)] = float(chance or 0.999)
        row[0] = max(1 - row.sum(), 1e-9)
    return rows


@pytest.fixture(scope="module")
def dictate(tmp_path_factory):
    (lm := tmp_path_factory.mktemp("lm") / "words.arpa").write_text(ARPA)
    script = []
    model = GraniteModel(
        alphabet=WordPieces(LABELS, blank=0),
        network=lambda samples: script.pop(0),
        log_probs=None,
        frame_seconds=0.08,
    )
    recognizer = Recognizer(model, lm=lm, jobs=1)

    def run(*utterances, **options):
        """In each, "<" ends the context before it, and ">" begins the context after it."""
        segments = []
        for said in utterances:
            before, _, rest = said.rpartition("<")
            own, _, after = rest.partition(">")
            script.append(scores(f"{before} {own} {after}"))
            sound = [np.zeros((len(part.split()), HOP), "f") for part in (own, before, after)]
            segments.append(SurroundedSegment(100 * len(segments), sound[0][:, 0], *sound))
        pipeline = recognizer.with_options(**options).parts.pipeline
        return pipeline.run(Source(segments, KnownLength(60.0)))

    return run


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("▁the _ ▁cat _", "The cat."),
        ("▁the _ ▁cat . _ . ▁so _ .. ▁yes ,", "The cat. So. Yes."),
        ("▁so , _ , ▁the _ ▁. ▁cat ? _ .:0.3", "So, the. Cat?"),
        ("▁so ,:0.4 ,:0.4 ▁yes !", "So, yes!"),  # a spike that is split over two frames
        ("▁so _ ... ▁yes .", "So... yes."),
        ("▁Mr . ▁cat ▁sat ▁the ▁U . S . ▁rain .", "Mr. cat sat the U.S. rain."),
        ("▁the ▁U . S .,  ▁so ▁U . S .", "The U.S., so U.S."),
        ('▁so , ▁" c a t ?" ▁we ▁sat', 'So, "cat?" We sat.'),
        ("▁¿ s _ i ? ▁yes ▁?", "¿Si? Yes ?"),
        ("▁$ 5 _ ▁3 . 5 % ▁10 _ 0. 0 _ .", "$5 3.5% 100.0."),
        ("▁so ▁i ▁sat ▁the ▁i ' m", "So I sat the I'm."),
        ("▁und ▁der ▁3 . ▁i _", "Und der 3. i."),  # neither an English "I" nor a sentence's end
        ("▁- _ ▁so ▁- _ ▁yes", "So yes."),
        ("▁ は い _", "はい。"),
        ("▁the:0.3|▁The:0.3 ▁cat", "The cat."),  # together, its two cases beat the blank
        ("▁so ▁the:0.49 ▁cat", "So the cat."),  # greedy decoding would drop it
        ("▁label ell:0.6 ed", "Labeled."),
        ("▁label ell ed", "Labelelled."),
    ],
)
def test_it_writes_as_people_do(dictate, said, text):
    result = dictate(said, nbest=2)
    assert result.text == result.alternatives[0].text == text


@pytest.mark.parametrize("said", ["_ [nospeech] _", "_ . _", "▁. _ ▁- ,", "_ ▁i:0.6 _ ."])
def test_noise_gives_nothing(dictate, said):
    assert dictate(said).text == ""


def test_a_long_run_gets_its_likeliest_marks(dictate):
    clause = "▁we ▁sat ▁the ▁cat ▁rain " * 2
    result = dictate(f"{clause} .:0.1 {clause} ,:0.05 {clause} .:0.005 {clause}")
    words = "we sat the cat rain we sat the cat rain"
    assert result.text == f"W{words[1:]}. W{words[1:]}, {words} {words}."


def test_a_sentence_goes_on_over_a_cut(dictate):
    utterances = "▁the ▁cat _ _ > , ▁so _", "▁cat _ _ < , ▁so _ _ > . ▁we", "▁so _ < . ▁we ▁sat"
    assert [one.text for one in dictate(*utterances).utterances] == ["The cat,", "so.", "We sat."]


def test_words_half_heard_beyond_a_cut_are_not_written_twice(dictate):
    first = "▁the ▁cat _ _ _ _ _ _ > _ ▁we:0.45 ▁sat:0.45 ▁so:0.45 _ ."
    assert dictate(first, "_ _ < ▁we ▁sat ▁so .").text == "The cat. We sat so."


def test_hotwords_mend_a_doubt_and_keep_their_spelling(dictate):
    said = "▁the ▁cat _ a:0.8|i:0.2 ,  ▁sat"
    assert dictate(said).text == "The cata, sat."
    assert dictate(said, hotwords=["CaTi"]).text == "The CaTi, sat."


def test_a_doubtful_piece_makes_a_doubtful_word(dictate):
    sure, doubtful = dictate("▁the _ ▁cat:0.6|▁sat:0.4 _").words
    assert sure.confidence > 0.95 > 0.6 > doubtful.confidence
    assert (sure.start, doubtful.start) == (0, 0.16)


@pytest.mark.parametrize("seed", range(12))
def test_leaving_out_unheard_pieces_changes_no_path(dictate, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    pieces = [label for label in LABELS[2:100] if ":" not in label]
    frames = (
        "|".join(
            f"{label}:{p:.3f}"
            for label, p in zip(rng.choice(pieces, 3, False), chances, strict=False)
        )
        for chances in rng.dirichlet([0.6] * 4, 14) * 0.99 + 0.002
    )
    said = " ".join(frames)
    narrowed = dictate(said)
    monkeypatch.setattr(Engine, "for_costs", lambda engine, costs: (engine, costs))
    exact = dictate(said)
    assert [u.cost for u in narrowed.utterances] == [u.cost for u in exact.utterances]
    assert narrowed.text == exact.text


@pytest.mark.parametrize("n_labels", [1, 5, 32, 300])
def test_a_shortlist_of_every_label_keeps_equals_in_their_order(n_labels):
    scores = -np.random.default_rng(0).integers(0, 6, (20, n_labels)).astype(np.float32)
    rows = shortlists(scores, n_labels)
    assert np.array_equal(labels_of(rows), np.argsort(-scores, axis=1, kind="stable"))
    assert np.array_equal(costs_of(rows), np.sort(-scores, axis=1))


def test_a_shortlist_is_the_start_of_a_sorted_row():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(500), 20).astype(np.float32)
    order = np.argsort(-probabilities, axis=1)[:, :7]
    for rows in shortlists(probabilities, 7, False), shortlists(np.log(probabilities), 7):
        assert np.array_equal(labels_of(rows), order)
        expected = -np.log(np.take_along_axis(probabilities, order, axis=1))
        np.testing.assert_allclose(costs_of(rows), expected, rtol=1e-6)
