"""The accuracy of live dictation, for docs/accuracy.md."""

import numpy as np

import harpynet
from common import speech_sets as sets
from common.speech_sets import RATE
from harpynet.text.written import ends_sentence


def joined(data, model="granite", step=1):
    recognizer = harpynet.Recognizer(model, jobs=1)
    for name in "book-dev", "voice-dev":
        clips = sets.load(data, name, step)
        samples = np.concatenate([clip.samples for clip in clips])
        reference = " ".join(clip.utterance.text for clip in clips)
        texts = {
            "streamed": " ".join(one.text for one in _streamed(recognizer, samples)),
            "as a file": recognizer.transcribe(samples, RATE).text,
        }
        for way, text in texts.items():
            line = f"{name} {way}: WER {_wer(reference, text, 'english'):.2%}"
            exact = f", with capitals and marks {_wer(reference, text, 'none'):.2%}"
            yield line + (exact if name == "book-dev" else "")


def pauses(data, model="granite", step=8):
    """Each clip is one sentence. A pause is put after its middle word, and another at its end."""
    recognizer, aligner = harpynet.Recognizer(model, jobs=1), harpynet.Recognizer("en-us-hybrid")
    for seconds in 1.0, 2.5:
        broken, closed = [], []
        for clip in sets.load(data, "voice-dev", step):
            words = aligner.align(clip.samples, clip.utterance.text, RATE).words
            if len(words) < 6:
                continue
            time = words[len(words) // 2 - 1].end
            first, second = np.split(clip.samples, [round(time * RATE)])
            samples = [first, sets.room_tone(clip, seconds), second, sets.room_tone(clip, 2.5)]
            heard = [w for one in _streamed(recognizer, np.concatenate(samples)) for w in one.words]
            before = [word for word in heard if word.start < time]
            broken.append(bool(before) and ends_sentence(before[-1].word))
            closed.append(bool(heard) and ends_sentence(heard[-1].word))
        yield (
            f"{seconds} s in {len(broken)} sentences: a stop at the pause in {sum(broken)}, "
            f"and at the end in {sum(closed)}"
        )


def partial_words(data, model="granite", step=8):
    """The last partial words of each utterance, scored against its final ones."""
    plain = harpynet.Recognizer(model, jobs=1)
    # A hotword that nobody says makes the model draft English itself.
    ways = [("voice-dev", plain), ("voice-dev", plain.with_options(hotwords=["harpynet"]))]
    for name, recognizer in [*ways, ("de-dev", plain)]:
        clips, drafts, finals, shown = sets.load(data, name, step), [], [], ""
        parts = [part for clip in clips for part in (clip.samples, sets.room_tone(clip, 2.0))]
        with recognizer.stream(RATE) as stream:
            for chunk in sets.chunks(np.concatenate(parts)):
                text = stream.feed(chunk).text
                if ended := stream.take_utterances():
                    drafts.append(shown)
                    finals += [one.text for one in ended]
                shown = "" if ended else text
        changed = _wer(" ".join(finals), " ".join(drafts), "default")
        hint = ", with a hotword" if recognizer.options.hotwords else ""
        yield f"{name}{hint}: {changed:.1%} of the words change"


def _streamed(recognizer, samples):
    with recognizer.stream(RATE) as stream:
        stream.partials = False
        stream.feed(samples)
        return stream.finish().utterances


def _wer(reference, text, normaliser):
    return harpynet.score({"": reference}, {"": text}, normaliser=normaliser).wer
