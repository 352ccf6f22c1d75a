"""What recognition returns. Times are in seconds on the recording's clock; costs are in nats."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from harpynet.errors import InputError
from harpynet.results.notebook import html_table
from harpynet.storage.files import check_version

FORMAT_VERSION = 1  # of the JSON form

Status = Literal["ok", "no-speech", "no-match", "error", "partial"]
Channel = int | Literal["each"] | None  # one, counted from 1; each apart; or all of them mixed
Value = str | int | float | bool | list[Any]  # of a slot, typed
Progress = Callable[[float], object]  # is told the seconds of each further stretch that is done

_USUAL_REASONS = {
    "no-speech": "No speech was found.",
    "no-match": "The speech does not match the grammar.",
}


@dataclass(frozen=True)
class Phone:
    phone: str
    start: float
    end: float
    confidence: float | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Word:
    word: str
    start: float
    end: float
    confidence: float | None = None  # the chance that the word is right
    phones: tuple[Phone, ...] = ()  # filled by alignment
    attached: bool = field(default=False, repr=False)  # no space comes before it, as in Chinese
    written: str | None = field(default=None, repr=False)  # as an aligned text has it
    span: tuple[int, int] | None = field(default=None, repr=False)  # of that, in characters
    speaker: str | None = field(default=None, repr=False)


def text_of(words: Iterable[Word]) -> str:
    return "".join(" " * (n > 0 and not w.attached) + w.word for n, w in enumerate(words))


def pause_between(word: Word, following: Word) -> float:
    """Times count as JSON rounds them, so that a result that was read back is cut alike."""
    return round(following.start, 3) - round(word.end, 3)


def between_pauses(words: Sequence[Word], seconds: float) -> Iterator[Sequence[Word]]:
    first = 0
    for end, word in enumerate(words, 1):
        if end == len(words) or pause_between(word, words[end]) >= seconds:
            yield words[first:end]
            first = end


@dataclass(frozen=True)
class Tag:
    """A grammar's tag: the slot that it names, and the words or the value that fill it."""

    name: str
    value: str
    typed: Value | None = field(default=None, repr=False, compare=False)  # None: as `value`
    confidence: float | None = field(default=None, repr=False, compare=False)


def slots_of(tags: Iterable[Tag]) -> dict[str, str]:
    return {tag.name: tag.value for tag in tags}


def values_of(tags: Iterable[Tag]) -> dict[str, Value]:
    return {tag.name: tag.value if tag.typed is None else tag.typed for tag in tags}


@dataclass(frozen=True)
class Hit:
    """A keyword or a wake phrase, where it was said."""

    keyword: str  # as it was typed
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Alternative:
    text: str
    cost: float


@dataclass(frozen=True)
class WordLattice:
    """An utterance's rival word sequences. Paths run from the first node to the last."""

    times: tuple[float, ...]  # of the nodes, from the start of the decoded stretch
    links: tuple[tuple[int, int, str | None, float, float], ...]  # from, to, word, acoustic, LM
    lm_weight: float
    word_penalty: float


@dataclass(frozen=True, kw_only=True)
class Result:
    """The words heard in a recording, or in one utterance of it."""

    id: str = ""
    path: str | None = None
    model: str | None = field(default=None, compare=False)  # the name of the one that gave it
    status: Status = "ok"
    start: float = 0.0  # where an utterance begins in its recording
    duration: float = 0.0
    words: tuple[Word, ...] = ()  # empty unless the status is "ok" or "partial"
    cost: float | None = None
    confidence: float | None = None
    language: str | None = None  # its code, from a model that knows several
    speaker: str | None = None  # of an utterance, where it is known
    channel: int | None = None  # of an utterance, when the channels are decoded apart
    intent: str | None = None  # the public rule, section or intent that matched
    tags: tuple[Tag, ...] = ()
    hits: tuple[Hit, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    utterances: tuple["Result", ...] = field(default=(), repr=False)  # the parts between pauses
    lattice: WordLattice | None = field(default=None, repr=False)  # of an utterance, if asked for
    # An array of the voice in each frame of an utterance, until the speakers are labelled.
    embeddings: Any = field(default=None, repr=False, compare=False)
    written: str | None = field(default=None, repr=False)  # the text that was aligned, as given
    unspoken: tuple[tuple[int, int], ...] = ()  # its passages that nobody says, in characters
    untranscribed: tuple[tuple[float, float], ...] = ()  # the times of speech that it lacks
    # Those of them that a warning names, since they sound like speech.
    missed: tuple[tuple[float, float], ...] = field(default=(), repr=False, compare=False)
    warnings: tuple[str, ...] = ()
    message: str | None = None  # the cause, when the status is "error"
    reason: str | None = None  # why there are no words, when it is "no-speech" or "no-match"

    def __post_init__(self) -> None:
        usual = _USUAL_REASONS.get(self.status)
        object.__setattr__(self, "reason", usual and (self.reason or usual))

    @property
    def text(self) -> str:
        return text_of(self.words)

    @property
    def slots(self) -> dict[str, str]:
        """Each tag name's last value."""
        return slots_of(self.tags)

    @property
    def values(self) -> dict[str, Value]:
        """As `slots`, but typed: numbers as numbers, durations in seconds."""
        return values_of(self.tags)

    @property
    def slot_confidence(self) -> dict[str, float]:
        """Each slot's chance of being right."""
        return {tag.name: tag.confidence for tag in self.tags if tag.confidence is not None}

    def _repr_html_(self) -> str:
        parts = self.utterances or [self]
        rows = ((f"{p.start:.2f}", p.speaker, p.text or p.reason or p.message) for p in parts)
        slots = ", ".join(f"{name}: {value}" for name, value in self.slots.items())
        return html_table(("Start", "Speaker", "Text"), rows, len(parts), slots)

    def to_dict(self) -> dict[str, Any]:
        """The result as `-f json` prints it."""
        record = {
            "id": self.id,
            "path": self.path,
            "model": self.model,
            "status": self.status,
            "text": self.text,
            "start": _rounded(self.start),
            "duration": _rounded(self.duration),
            **self._findings(),
            "warnings": list(self.warnings),
            "version": FORMAT_VERSION,
        }
        if len(self.utterances) > 1 or any(part.speaker for part in self.utterances):
            record["utterances"] = [
                {
                    "start": _rounded(part.start),
                    "end": _rounded(part.start + part.duration),
                    "status": part.status,
                    "text": part.text,
                    **part._findings(),
                }
                for part in self.utterances
            ]
        if self.written is not None:
            record["written"] = self.written
            record["unspoken"] = [list(span) for span in self.unspoken]
        if self.written is not None or self.untranscribed:
            record["untranscribed"] = [list(map(_rounded, times)) for times in self.untranscribed]
        if self.message is not None:
            record["message"] = self.message
        return record

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> "Result":
        """The inverse of `to_dict`. Anything else raises InputError."""
        if isinstance(record, Mapping):
            check_version(record.get("version", FORMAT_VERSION), FORMAT_VERSION, "the result")
        try:
            return _result(record)
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"not a result written by harpynet -f json ({cause})") from None

    def _findings(self) -> dict[str, Any]:
        where_known = {
            "language": self.language,
            "speaker": self.speaker,
            "channel": self.channel,
            "reason": self.reason,
        }
        return {
            **{key: value for key, value in where_known.items() if value is not None},
            "cost": _rounded(self.cost),
            "confidence": _rounded(self.confidence),
            "intent": self.intent,
            "slots": self.slots,
            "values": self.values,
            "slot_confidence": {name: _rounded(c) for name, c in self.slot_confidence.items()},
            "tags": [{"name": tag.name, "value": tag.value} for tag in self.tags],
            "words": [_word_record(word) for word in self.words],
            "hits": [_hit_record(hit) for hit in self.hits],
            "alternatives": [
                {"text": other.text, "cost": _rounded(other.cost)} for other in self.alternatives
            ],
        }


def said_by(utterance: Result, speaker: str | None) -> Result:
    words = tuple(replace(word, speaker=speaker) for word in utterance.words)
    return replace(utterance, speaker=speaker, words=words)


def heard_on(utterance: Result, channel: int) -> Result:
    """A channel that is decoded apart is one kind of speaker."""
    return replace(said_by(utterance, f"Channel {channel}"), channel=channel)


# ── Writing JSON ──────────────────────────────────────────────────────────────────────────────────


def _hit_record(hit: Hit) -> dict[str, Any]:
    numbers = {"start": hit.start, "end": hit.end, "confidence": hit.confidence}
    return {"keyword": hit.keyword, **{key: _rounded(value) for key, value in numbers.items()}}


def _word_record(word: Word) -> dict[str, Any]:
    record: dict[str, Any] = {
        "word": word.word,
        "start": _rounded(word.start),
        "end": _rounded(word.end),
        "confidence": _rounded(word.confidence),
    }
    if word.speaker is not None:
        record["speaker"] = word.speaker
    if word.attached:
        record["attached"] = True
    if word.span:
        record["written"], record["span"] = word.written, list(word.span)
    if word.phones:
        record["phones"] = [
            {
                "phone": phone.phone,
                "start": _rounded(phone.start),
                "end": _rounded(phone.end),
                "confidence": _rounded(phone.confidence),
            }
            for phone in word.phones
        ]
    return record


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)


# ── Reading it back ───────────────────────────────────────────────────────────────────────────────


def _result(record: Mapping[str, Any]) -> Result:
    key, path, model = _string(record["id"]), record["path"], _optional_string(record.get("model"))
    result = Result(
        id=key,
        path=_optional_string(path),
        model=model,
        start=bounded(record.get("start", 0.0)),
        duration=bounded(record["duration"]),
        written=_optional_string(record.get("written")),
        unspoken=tuple((int(a), int(b)) for a, b in record.get("unspoken", ())),
        untranscribed=tuple((bounded(a), bounded(b)) for a, b in record.get("untranscribed", ())),
        warnings=tuple(map(_string, record["warnings"])),
        message=_optional_string(record.get("message")),
        **_findings(record),
    )
    parts = []
    for part in record.get("utterances", ()):
        start, end = bounded(part["start"]), bounded(part["end"])
        parts.append(Result(model=model, start=start, duration=end - start, **_findings(part)))
    if any(part.channel and not part.speaker for part in parts):  # written before speakers were
        parts = [heard_on(part, part.channel or 1) for part in parts]
        result = replace(result, words=tuple(word for part in parts for word in part.words))
    return replace(result, utterances=tuple(parts))


def _findings(record: Mapping[str, Any]) -> dict[str, Any]:
    if record["status"] not in get_args(Status):
        raise ValueError(f"its status is {record['status']!r}")
    return {
        "status": record["status"],
        "reason": _optional_string(record.get("reason")),
        "language": _optional_string(record.get("language")),
        "speaker": _optional_string(record.get("speaker")),
        "channel": None if record.get("channel") is None else int(record["channel"]),
        "cost": _optional(record["cost"]),
        "confidence": _optional(record["confidence"]),
        "words": tuple(map(_word, record["words"])),
        "intent": _optional_string(record.get("intent")),
        "tags": _tags(record["tags"], record.get("values", {}), record.get("slot_confidence", {})),
        "hits": tuple(map(_hit, record.get("hits", ()))),
        "alternatives": tuple(
            Alternative(_string(one["text"]), float(one["cost"])) for one in record["alternatives"]
        ),
    }


def _tags(
    records: Sequence[Mapping[str, Any]], values: Mapping[str, Any], chances: Mapping[str, Any]
) -> tuple[Tag, ...]:
    """`values` has the type of each name's last tag, and `chances` its confidence."""
    tags = [Tag(_string(record["name"]), _string(record["value"])) for record in records]
    for name, last in {tag.name: index for index, tag in enumerate(tags)}.items():
        tags[last] = Tag(name, tags[last].value, values.get(name), _optional(chances.get(name)))
    return tuple(tags)


def _hit(record: Mapping[str, Any]) -> Hit:
    numbers = (bounded(record[key]) for key in ("start", "end", "confidence"))
    return Hit(_string(record["keyword"]), *numbers)


def _word(record: Mapping[str, Any]) -> Word:
    phones = tuple(map(_phone, record.get("phones", ())))
    start, end = bounded(record["start"]), bounded(record["end"])
    confidence, attached = _optional(record["confidence"]), bool(record.get("attached"))
    speaker = _optional_string(record.get("speaker"))
    word = Word(_string(record["word"]), start, end, confidence, phones, attached, speaker=speaker)
    if "span" not in record:
        return word
    first, last = map(int, record["span"])
    return replace(word, written=_string(record["written"]), span=(first, last))


def _phone(record: Mapping[str, Any]) -> Phone:
    start, end = bounded(record["start"]), bounded(record["end"])
    return Phone(_string(record["phone"]), start, end, _optional(record.get("confidence")))


def bounded(value: Any) -> float:
    """A stored time or size. Python's JSON reads NaN and Infinity, which no writer can print."""
    if not abs(number := float(value)) < 1e12:
        raise ValueError(f"{value!r:.40} is out of range")
    return number


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r:.40} should be a string")
    return value


def _optional_string(value: Any) -> str | None:
    return None if value is None else _string(value)


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)
