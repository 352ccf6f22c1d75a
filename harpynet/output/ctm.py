"""Writes a batch in NIST's CTM, which names recordings and channels, and never their segments."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from harpynet.corpus.tracks import Track, tracks_of
from harpynet.corpus.utterance import Utterance
from harpynet.output.layout import words_by_channel
from harpynet.output.lines import ctm_line
from harpynet.output.writers import Output
from harpynet.results.result import Result


@contextmanager
def ctm_writer(
    output: Output, utterances: Sequence[Utterance]
) -> Iterator[Callable[[Result], None]]:
    """Segments may overlap and come in any order, and sclite misreads words that are not sorted.
    So where there are segments, the lines wait for the end of the batch."""
    tracks = tracks_of(utterances)
    must_sort = not output.files and any(one.recording for one in utterances)
    waiting: list[tuple[Track, float, str]] = []

    def write(result: Result) -> None:
        if result.status != "error":
            own, lines = tracks[result.id], []
            for channel, words in words_by_channel(result).items():
                track = own._replace(channel=str(channel)) if channel else own
                lines += [(track, word.start, ctm_line(*track, word)) for word in words]
            if must_sort:
                waiting.extend(lines)
            output.write_text(result.id, "" if must_sort else "".join(line for *_, line in lines))

    try:
        yield write
    finally:
        if waiting:
            output.write_text("", "".join(line for *_, line in sorted(waiting)))
