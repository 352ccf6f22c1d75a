"""Labels who says each word, once the whole recording has been heard."""

import io

from harpynet.errors import InputError
from harpynet.recognition.options import Options
from harpynet.recognition.pipeline import ClosingStage, Pipeline

LONGEST_SAMPLE = 60.0  # seconds that are listened to


def stage(options: Options, pipeline: Pipeline) -> ClosingStage | None:
    """`pipeline` is the one that it will close, and also hears the samples of named voices."""
    if not options.labels_speakers:
        return None
    from harpynet.speakers.labelling import labelled, voice_of  # which imports SciPy

    frame_seconds, known = pipeline.frame_transcriber.model.frame_seconds, {}
    for name, sample in options.speaker:
        try:
            audio = io.BytesIO(sample) if isinstance(sample, bytes) else sample
            heard = pipeline.transcribe(audio, end=LONGEST_SAMPLE)
        except InputError as error:
            raise InputError(f"the sample of {name}: {error}") from None
        if not heard.words:
            raise InputError(f"the sample of {name} has no words; give a few seconds of speech")
        known[name] = voice_of(heard, frame_seconds)
    count = options.speakers if isinstance(options.speakers, int) else None
    return lambda result: labelled(result, frame_seconds, count, known)
