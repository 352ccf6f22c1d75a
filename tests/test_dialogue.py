from harpynet.dialogue import SAME_CHANNELS, dialogue
from harpynet.joining import join
from harpynet.output.writers import render
from harpynet.results import Result, Tag, Word


def channel(*said, **more):
    """One utterance, of words that begin at these times."""
    words = tuple(Word(word, at, at + 0.3) for word, at in said)
    return join([Result(duration=9, words=words, cost=5.0, **more)] if said else [], 1, 9)


def lines(*channels):
    return render(dialogue(channels, 1), "text", bare=True).splitlines()


def test_an_answer_in_a_pause_splits_the_utterance():
    asking = channel(("how", 1), ("many", 2), ("thanks", 5))
    result = dialogue([asking, channel(), channel(("six", 3))], 1)
    assert [(u.channel, u.start, u.text) for u in result.utterances] == [
        (1, 1, "how many"),
        (3, 3, "six"),
        (1, 5, "thanks"),
    ]
    assert (result.text, result.cost, result.warnings) == ("how many six thanks", 10, ())


def test_talking_over_someone_or_a_command_leaves_it_whole():
    murmur = channel(("yes", 1.2))
    assert lines(channel(("go", 1), ("on", 1.4)), murmur) == ["Channel 1: go on", "Channel 2: yes"]
    command = channel(("go", 0), ("on", 3), tags=(Tag("a", "b"),))
    assert lines(command, murmur) == ["Channel 1: go on", "Channel 2: yes"]


def test_copies_of_one_channel_get_a_warning_and_silence_is_no_speech():
    assert dialogue([channel(("hi", 1))] * 2, 1).warnings == (SAME_CHANNELS,)
    assert not dialogue([channel(("hi", 1)), channel(("hi", 2))], 1).warnings
    silent = dialogue([channel(), channel()], 1)
    assert (silent.status, silent.cost, silent.duration) == ("no-speech", None, 9)
