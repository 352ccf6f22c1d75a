"""A model that the package has never heard of, through everything that takes one."""

import numpy as np
import pytest
from recordings import streamed
from small_sets import write_set

from harpynet import AcousticModel, CostStream, Grammar, InputError, OptionError, Recognizer, Units
from harpynet.evaluation.explain.explanation import explain_set
from harpynet.evaluation.tune.tuning import tune_set
from harpynet.evaluation.wer.measures import read_test_set

RATE, NOTES = 16000, {"LO": 400, "MID": 1000, "HI": 2000}
GRAMMAR = Grammar.from_text("#JSGF V1.0; grammar g; public <g> = go (up | down) {way};")


class Notes(CostStream):
    def __init__(self, hop):
        self.hop, self.spare = hop, np.empty(0)

    def feed(self, samples):
        samples = np.concatenate([self.spare, samples])
        whole, self.spare = np.split(samples, [len(samples) // self.hop * self.hop])
        waves = np.exp(2j * np.pi * np.outer(np.arange(self.hop), [*NOTES.values()]) / RATE)
        power = np.abs(whole.reshape(-1, self.hop) @ waves / self.hop) ** 2
        power = np.column_stack([np.full(len(power), 1e-4), power + 1e-9])
        return -np.log(power / power.sum(axis=1, keepdims=True))


class Whistles(AcousticModel):
    def __init__(self, frame_seconds=0.03):
        self.units = Units.context_free(["SIL", *NOTES], "SIL")
        self.sample_rate, self.frame_seconds = RATE, frame_seconds
        self.lexicon = {"Go": [["MID"]], "up": [["LO", "HI"]], "down": [["HI", "LO"]]}
        self.hop = round(RATE * frame_seconds)

    def start(self):
        return Notes(self.hop)


def whistle(*notes, lead=1.2):
    time = np.arange(round(0.24 * RATE)) / RATE
    tones = [0.3 * np.sin(2 * np.pi * NOTES[note] * time) for note in notes]
    samples = np.concatenate([np.zeros(round(lead * RATE)), *tones, np.zeros(RATE)])
    return (samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))).astype(np.float32)


UP, DOWN = whistle("MID", "LO", "HI"), whistle("MID", "HI", "LO")


@pytest.mark.slow
@pytest.mark.parametrize("frame_seconds", [0.01, 0.03, 0.08])
def test_it_is_transcribed_streamed_and_aligned_on_its_own_clock(frame_seconds):
    recognizer = Recognizer(Whistles(frame_seconds), grammar=GRAMMAR)
    audio = whistle("MID", "HI", "LO", lead=24)
    whole = recognizer.transcribe(audio, RATE)
    assert (whole.text, whole.slots) == ("go down", {"way": "down"})
    with recognizer.stream(RATE) as stream:
        for chunk in np.array_split(audio, 77):
            stream.feed(chunk)
        assert stream.finish().words == whole.words
    for result in whole, recognizer.align(audio, "Go down!", RATE):
        times = [time for word in result.words for time in (word.start, word.end)]
        assert times == pytest.approx([24, 24.24, 24.24, 24.72], abs=0.011)


@pytest.mark.parametrize("frame_seconds", [0.01, 0.08])
def test_its_keywords_are_spotted(frame_seconds):
    audio = whistle("LO", "MID", "LO", "HI", "MID", "HI", "MID")
    spotter = Recognizer(Whistles(frame_seconds), keywords=["go up", "go down"])
    taken, _ = streamed(spotter, audio)
    for (hit,) in spotter.transcribe(audio, RATE).hits, [one.hits[0] for _, one in taken]:
        assert (hit.keyword, hit.start, hit.end) == pytest.approx(("go up", 1.44, 2.16), abs=0.011)


def test_what_the_grammar_lacks_is_rejected():
    result = Recognizer(Whistles(), grammar=GRAMMAR).transcribe(
        whistle("LO", "LO", "MID", "MID"), RATE
    )
    assert result.status == "no-match"


@pytest.mark.slow
def test_it_is_explained_and_tuned(tmp_path):
    recognizer = Recognizer(Whistles(), grammar=GRAMMAR)
    entries = (UP, "go up"), (DOWN, "go down"), (UP, "go down"), (UP, "go left")
    utterances = read_test_set(write_set(tmp_path, *entries))
    findings = explain_set(recognizer, utterances, tracing=True).findings
    assert [f.reason and f.reason.cause for f in findings] == [None, None, "model", "vocabulary"]
    tuning = tune_set(recognizer, utterances[:3], loss=0.02)
    assert tuning.rates == (1 / 6, 1 / 6)
    assert len({point.settings.beam for point in tuning.points}) > 3


def test_a_faulty_model_is_told_what_is_wrong():
    with pytest.raises(OptionError, match="subclass of AcousticModel"):
        Recognizer(object())
    with pytest.raises(OptionError, match="needs `units`"):
        Recognizer(type("Empty", (AcousticModel,), {})())
    with pytest.raises(OptionError, match="--adapt does not go"):
        Recognizer(Whistles(), adapt=True)
    (hasty := Whistles()).hop = 160
    with pytest.raises(InputError, match="check its sample_rate and frame_seconds"):
        Recognizer(hasty, grammar=GRAMMAR).transcribe(UP, RATE)
    (narrow := Whistles()).units = Units.context_free(["SIL", *NOTES], "SIL", n_states=2)
    with pytest.raises(InputError, match=r"costs must be \(frames, 8\)"):
        Recognizer(narrow, grammar=GRAMMAR).transcribe(UP, RATE)
