"""Following a batch as it runs, and making results of the recordings that it leaves half done."""

import dataclasses
import threading

from harpynet.corpus.utterance import Utterance
from harpynet.results.joining import join
from harpynet.results.result import Result


class Watcher:
    """Is told how each input of a batch gets on, by the thread that works on it."""

    def advanced(self, one: Utterance, seconds: float) -> None:
        """So much more of its audio is done."""

    def heard(self, one: Utterance, utterance: Result) -> None:
        """Its next utterance is decoded."""

    def finished(self, one: Utterance) -> None:
        """Its result is ready, though it may have to wait for those before it."""


class Unfinished(Watcher):
    """Holds the utterances of the recordings that are being decoded."""

    def __init__(self) -> None:
        self._heard: dict[str, tuple[Utterance, list[Result]]] = {}
        self._lock = threading.Lock()

    def heard(self, one: Utterance, utterance: Result) -> None:
        with self._lock:
            self._heard.setdefault(one.id, (one, []))[1].append(utterance)

    def finished(self, one: Utterance) -> None:
        with self._lock:
            self._heard.pop(one.id, None)

    def results(self) -> list[Result]:
        """With the status "partial", for each that has words so far."""
        with self._lock:
            heard = self._heard.values()
            return [_partial(one, parts) for one, parts in heard if any(p.words for p in parts)]


def _partial(one: Utterance, utterances: list[Result]) -> Result:
    end = max(part.start + part.duration for part in utterances)
    return dataclasses.replace(
        join(sorted(utterances, key=lambda part: part.start), 1, end),
        id=one.id,
        path=one.path,
        model=utterances[0].model,
        status="partial",
        start=one.start,
        duration=end - one.start,
    )
