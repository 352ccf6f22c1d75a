"""The accuracy of CTC models, for docs/accuracy.md."""

from common import speech_sets as sets
from common.ctc_trial import CHARACTER_MODEL, Trial, remembering
from harpynet import Recognizer
from harpynet.evaluation.wer.score import score_transcripts


def words(data, model=CHARACTER_MODEL, step=1):
    model = remembering(model)
    an4 = data / "grammars" / "an4.arpa"
    for name, lm in {
        "libri-dev": None,
        "libri-other-dev": None,
        "voice-dev": None,
        "an4-test": an4,
    }.items():
        clips, recognizer = sets.load(data, name, step), Recognizer(model, lm=lm)
        trial = Trial(model, clips)
        texts = {c.utterance.id: recognizer.transcribe(c.samples, sets.RATE).text for c in clips}
        wer = score_transcripts(trial.references, texts).wer
        yield f"{name}: WER {wer:.2%}, greedy {trial.run(model.alphabet.greedy)[0]:.2%}"


def orders(data, model=CHARACTER_MODEL, step=1):
    model = remembering(model)
    grammar, clean = data / "grammars" / "coffee.jsgf", sets.load(data, "coffee-dev")
    for name, clips in ("clean", clean), ("in noise", sets.in_kitchen_noise(data, clean)):
        for options in {"min_confidence": 0}, {}:
            recognizer, right = Recognizer(model, grammar=grammar, **options), []
            for clip in clips[::step]:
                result = recognizer.transcribe(clip.samples, sets.RATE)
                right.append(sets.is_right(clip, result.text, result.slots))
            yield f"coffee-dev {name}, {options or 'defaults'}: {sum(right)} of {len(right)} right"
