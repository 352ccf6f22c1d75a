import numpy as np

from harpynet.corpus.utterance import Utterance
from harpynet.models.registry import load_model
from harpynet.models.units import Units
from harpynet.training.hybrid.examples import hybrid_units, label_utterances, silence_senone

SAID = "the quick brown fox jumps over the lazy dog"


def test_utterances_are_labelled_or_say_why_not(sample):
    gmm = load_model("en-us")
    utterances = [
        Utterance("right", str(sample), SAID),
        Utterance("too long", str(sample), " ".join([SAID] * 9)),
        Utterance("bare", str(sample)),
        Utterance("absent", str(sample) + ".absent", SAID),
    ]
    (right, too_long, bare), failures = label_utterances(utterances, gmm, gmm.pronouncer())
    assert failures.keys() == {"too long", "bare", "absent"}
    assert too_long.senones is None and bare.senones is None

    units = hybrid_units(gmm.units)
    assert np.isin(right.senones, units.columns).all()
    spoken = right.senones[right.senones != silence_senone(units)]
    for senone, phone in (spoken[0], "DH"), (spoken[-1], "G"):
        assert senone in units.columns[units.unit_of[:, :, units.phones.index(phone)]]


def test_hybrid_units_may_skip_a_state_and_have_one_senone_for_silence():
    units = hybrid_units(Units.context_free(["A", "SIL"], "SIL", n_states=3))
    assert units.columns.tolist() == [[0, 1, 2], [3, 3, 3]]
    assert units.transitions[0, :2].tolist() == [[0, 0, 1, np.inf], [np.inf, 0, 0, 1]]
