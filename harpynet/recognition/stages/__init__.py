"""Stages rewrite each utterance's result after the search, in the order of this list.

Each is a file whose `stage` makes it from the options and the transcriber, or gives None if it is
not wanted. A *closing* stage needs the whole recording, and so rewrites the joined result.
"""

from harpynet.recognition.stages import casing, hotwords, numerals, speakers

STAGES = casing.stage, hotwords.stage, numerals.stage
CLOSING_STAGES = (speakers.stage,)
