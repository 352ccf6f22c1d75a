"""Joins the transcripts of segments into one for each recording.

That is the only way to compare two files that do not cut their recordings alike.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from harpynet.corpus.markup import Text, joined
from harpynet.corpus.utterance import Utterance


def by_recording(texts: Mapping[str, Text], segments: Sequence[Utterance]) -> dict[str, Text]:
    """Each recording's texts in order of time. Ids that are no segment's stay as they are."""
    groups = defaultdict(list)
    for one in sorted(segments, key=lambda one: one.start):
        if one.id in texts:
            groups[one.recording or one.id].append(texts[one.id])
    cut = {one.id for one in segments}
    others = {key: text for key, text in texts.items() if key not in cut}
    return {key: _end_to_end(group) for key, group in groups.items()} | others


def _end_to_end(texts: Sequence[Text]) -> Text:
    if all(isinstance(text, str) for text in texts):
        return " ".join(map(str, texts))
    return joined(part for text in texts for part in ([text] if isinstance(text, str) else text))
