import dataclasses
import json
from pathlib import Path

from harpynet.results.dialogue import dialogue
from harpynet.results.joining import join
from harpynet.results.result import Alternative, Hit, Result, Tag, Word
from harpynet.results.turns import by_speaker


def utterance(text, speakers, start=0, **more):
    """A word a second, and a letter for each one's speaker."""
    said = enumerate(zip(text.split(), speakers, strict=True), start)
    words = tuple(Word(word, at, at + 0.5, 0.5, speaker=who) for at, (word, who) in said)
    return Result(start=start, duration=len(words), words=words, cost=3.0, **more)


def labelled(*utterances):
    """As a stage leaves it: only the utterances' words have speakers."""
    joined = join(utterances, 1, 60)
    words = tuple(dataclasses.replace(word, speaker=None) for word in joined.words)
    return dataclasses.replace(joined, words=words)


def test_an_utterance_is_split_where_the_speaker_changes():
    asked = utterance("how many six", "AAB", alternatives=(Alternative("how", 4.0),))
    result = by_speaker(labelled(asked, utterance("thanks", "B", start=5)))
    assert [(u.speaker, u.text, u.start, u.duration, u.cost) for u in result.utterances] == [
        ("A", "how many", 0, 1.5, None),
        ("B", "six", 2, 0.5, None),
        ("B", "thanks", 5, 0.5, 3.0),
    ]
    assert [word.speaker for word in result.words] == list("AABB")
    assert (result.cost, result.utterances[0].alternatives) == (6.0, ())


def test_a_command_goes_whole_to_its_main_speaker():
    result = by_speaker(labelled(utterance("a large latte", "ABB", tags=(Tag("size", "large"),))))
    (command,) = result.utterances
    assert (command.speaker, command.slots) == ("B", {"size": "large"})
    assert {word.speaker for word in result.words} == {"B"}


def test_each_keyword_goes_with_its_turn():
    hits = Hit("stop", 0, 0.5, 1.0), Hit("go", 1, 1.5, 1.0)
    result = by_speaker(labelled(utterance("stop go", "AB", hits=hits)))
    assert [turn.hits for turn in result.utterances] == [hits[:1], hits[1:]]


def test_speakers_are_in_the_json_only_where_known_and_come_back_from_it():
    plain = labelled(utterance("yes", [None]))
    assert by_speaker(plain) == plain
    assert "speaker" not in json.dumps(plain.to_dict())
    result = by_speaker(labelled(utterance("yes", ["Zoë"])))
    record = json.loads(json.dumps(result.to_dict()))
    assert record["words"][0]["speaker"] == record["utterances"][0]["speaker"] == "Zoë"
    assert Result.from_dict(record) == result


def test_a_channel_is_a_speaker_also_in_older_json():
    channels = [join([utterance(word, [None], at)], 1, 9) for word, at in (("a", 2), ("b", 0))]
    result = dialogue(channels, 1)
    assert [word.speaker for word in result.words] == ["Channel 2", "Channel 1"]
    assert [(u.channel, u.speaker) for u in result.utterances] == [
        (2, "Channel 2"),
        (1, "Channel 1"),
    ]
    stored = Path(__file__).parents[1] / "stored/outputs-1/dialogue.json"
    old = Result.from_dict(json.loads(stored.read_text()))
    assert {one.speaker for one in (*old.words, *old.utterances)} == {"Channel 2"}
