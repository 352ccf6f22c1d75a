"""Writes each hotword as the user did, by whichever path it was recognised."""

from harpynet.language.hotwords import Hotwords
from harpynet.models.transcriber import Transcriber
from harpynet.recognition.options import Options
from harpynet.recognition.pipeline import Stage


def stage(options: Options, transcriber: Transcriber) -> Stage | None:
    hotwords = Hotwords(options.hotwords)
    return (lambda result, _: hotwords.respelled(result)) if options.hotwords else None
