"""Stages rewrite each utterance's result after the search, in the order of this list.

Each is a file whose `stage` makes it from the options and the transcriber, or gives None if it is
not wanted.
"""

from harpynet.recognition.stages import casing, hotwords, numerals

STAGES = casing.stage, hotwords.stage, numerals.stage
