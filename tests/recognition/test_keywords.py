import logging

import numpy as np
import pytest
from recordings import (
    COFFEE_GRAMMAR,
    DICTATION,
    DICTATION_TEXT,
    ORDER,
    ORDER_TEXT,
    RATE,
    hiss,
    melody,
    recognizer,
    samples_of,
    streamed,
)

from harpynet import InputError, OptionError, Recognizer
from harpynet.results.result import Result

PHRASES = "Afternoon", "large latte", "smart mirror"
WAKE = "this afternoon"  # with which the dictation ends


def talk():
    return np.concatenate(
        [samples_of(DICTATION), samples_of(ORDER), hiss(2), samples_of(DICTATION)]
    )


@pytest.mark.slow
def test_phrases_are_found_where_alignment_puts_them():
    result = recognizer(keywords=PHRASES).transcribe(talk(), RATE)
    assert [hit.keyword for hit in result.hits] == ["Afternoon", "large latte", "Afternoon"]
    text = f"{DICTATION_TEXT} {ORDER_TEXT} {DICTATION_TEXT}"
    aligned = recognizer().align(talk(), text, RATE).words
    said = [word for word in aligned if word.word in ("afternoon", "large", "latte")]
    assert [word.word for word in result.words] == [word.word for word in said]
    times = [
        (said[0].start, said[0].end),
        (said[1].start, said[2].end),
        (said[3].start, said[3].end),
    ]
    assert np.array([(hit.start, hit.end) for hit in result.hits]) == pytest.approx(
        np.array(times), abs=0.15
    )
    assert Result.from_dict(result.to_dict()).to_dict() == result.to_dict()


@pytest.mark.slow
def test_hits_come_in_mid_stream_whatever_the_chunks():
    spotter = recognizer(keywords=PHRASES)
    (taken, final), (again, _) = (streamed(spotter, talk(), size) for size in (1600, 7001))
    hits = [hit for _, utterance in taken for hit in utterance.hits] + [*final.hits]
    assert [hit.keyword for hit in hits] == ["Afternoon", "large latte", "Afternoon"]
    assert all(at - utterance.hits[0].end < 0.6 for at, utterance in taken)
    assert [one for _, one in taken[:2]] == [one for _, one in again[:2]]


def test_other_sounds_give_no_hit():
    spotter = recognizer(keywords=("smart mirror", "computer"))
    assert spotter.transcribe(talk(), RATE).status == "no-match"
    assert spotter.transcribe(np.zeros(RATE * 3), RATE).status == "no-speech"
    assert not spotter.transcribe(np.concatenate([melody(1), hiss(1, 0.1)]), RATE).hits


def test_a_phrase_is_not_pieced_together_across_other_speech():
    assert not recognizer(keywords=("going afternoon",)).transcribe(DICTATION).hits


@pytest.mark.slow
@pytest.mark.parametrize("model", ["en-us", "en-us-hybrid"])
@pytest.mark.parametrize("part", ["after", "noon", "this after"])
def test_a_part_of_a_word_is_no_hit(model, part):
    spotter = recognizer(model=model).with_options(keywords=(part, "market"), sensitivity=0.99)
    audio = np.append(samples_of(DICTATION), hiss(1.5))
    assert spotter.transcribe(audio, RATE).text == "market"
    assert [one.text for _, one in streamed(spotter, audio)[0]] == ["market"]


@pytest.mark.slow
def test_a_phrase_that_begins_a_longer_one_waits_for_it():
    spotter = recognizer(keywords=("a large", "a large latte with soy milk"), sensitivity=0.9)
    taken, _ = streamed(spotter, np.concatenate([samples_of(ORDER), hiss(2)]))
    assert [one.text for _, one in taken] == ["a large latte with soy milk"]


@pytest.mark.slow
def test_sensitivity_is_a_threshold_on_confidence():
    spotter = recognizer(keywords=("afternoon", "marker", "lottery", "sawmill"))
    every = spotter.with_options(sensitivity=1).transcribe(talk(), RATE).hits
    for sensitivity in 0, 0.1, 0.9:
        hits = spotter.with_options(sensitivity=sensitivity).transcribe(talk(), RATE).hits
        assert hits == tuple(hit for hit in every if hit.confidence >= 1 - sensitivity)
    assert len(spotter.transcribe(talk(), RATE).hits) < len(every)


def test_keyword_lists_are_read_as_people_save_them(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    path = tmp_path / "keys.list"
    text = "\ufeff# mine\r\n\r\noh computer /1e-40/\r\nHello World\t/1E-30/ \r\ngo/1.0/\r\nGO\r\n"
    path.write_bytes(text.encode())
    for given in path, str(path), ["Oh computer!", path]:
        keywords = recognizer().with_options(keywords=given).options.keywords
        assert keywords[1:] == ("Hello World", "go")
    assert "thresholds are not needed" in caplog.text
    assert "too short to spot well: 'go';" in caplog.text


def test_a_keyword_list_may_have_a_title_and_numbers(tmp_path):
    (path := tmp_path / "keys.txt").write_text("Wake words:\n1. oh computer\n2. room 2\n")
    assert recognizer().with_options(keywords=path).options.keywords == ("oh computer", "room 2")


@pytest.mark.parametrize(
    "line", ["", "computer /1e-20", "alexa,0.5", "alexa\t0.5", "on | off", "alexa 1e-20", "?!"]
)
def test_a_doubtful_list_is_refused(tmp_path, line):
    (path := tmp_path / "keys.txt").write_text(line)
    with pytest.raises(InputError, match=r"keys\.txt"):
        Recognizer(keywords=path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keywords": []}, "empty"),
        ({"keywords": [3]}, "must be phrases"),
        ({"wake": ""}, "has 0 words"),
        ({"keywords": "alexa", "sensitivity": 50}, "from 0 to 1"),
        ({"keywords": "alexa", "grammar": COFFEE_GRAMMAR}, "give it as --wake"),
        ({"keywords": "alexa", "wake": "jarvis"}, "not before keywords"),
        ({"wake": "alexa", "adapt": True}, "--adapt"),
    ],
)
def test_wrong_calls(options, message):
    with pytest.raises(OptionError, match=message):
        Recognizer(**options)


@pytest.mark.slow
def test_keywords_and_a_grammar_take_each_others_place():
    spotter = recognizer(grammar=COFFEE_GRAMMAR).with_options(keywords="large latte")
    assert spotter.transcribe(ORDER).text == "large latte"
    assert spotter.with_options(grammar=COFFEE_GRAMMAR).transcribe(ORDER).text == ORDER_TEXT


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"grammar": COFFEE_GRAMMAR}])
@pytest.mark.parametrize("pause", [0, 3])
def test_only_the_utterance_after_the_wake_phrase_is_taken(options, pause):
    order, call = samples_of(ORDER), samples_of(DICTATION)
    if not pause:
        end = recognizer().align(call, DICTATION_TEXT, RATE).words[-1].end
        start = recognizer().align(order, ORDER_TEXT, RATE).words[0].start
        call, order = call[: round(end * RATE)], order[round(start * RATE) :]
    audio = np.concatenate([order, hiss(2), call, hiss(pause), order, hiss(2), order, hiss(1)])
    waking = recognizer(wake=("jarvis", WAKE), **options)
    taken, final = streamed(waking, audio)
    assert not final.words
    for (utterance,) in waking.transcribe(audio, RATE).utterances, [one for _, one in taken]:
        assert utterance.text.startswith("can i have a large latte")
        assert "afternoon" not in utterance.text
        assert [hit.keyword for hit in utterance.hits] == [WAKE]
        assert 0 <= utterance.words[0].start - utterance.hits[0].end < pause + 1.5


@pytest.mark.slow
def test_a_wake_phrase_shows_at_once_and_wears_off():
    waking = recognizer(wake=WAKE, grammar=COFFEE_GRAMMAR)
    call, rest = np.append(samples_of(DICTATION), hiss(0.5)), np.append(hiss(9), samples_of(ORDER))
    with waking.stream(RATE) as stream:
        assert [hit.keyword for hit in stream.feed(call).hits] == [WAKE]
        stream.feed(rest)
        results = stream.finish(), waking.transcribe(np.append(call, rest), RATE)
    assert {(one.status, one.text, len(one.hits)) for one in results} == {("no-match", "", 1)}
    assert waking.transcribe(ORDER).status == "no-match"


@pytest.mark.slow
def test_the_commands(harpynet_cli, tmp_path):
    (path := tmp_path / "keys.txt").write_text("large latte /1e-20/\n")
    run = harpynet_cli("spot", DICTATION, ORDER, "--keyword", "afternoon", "--keywords", path)
    spotter = Recognizer(keywords=["afternoon", "large latte"])
    first, second = (spotter.transcribe(audio).hits[0] for audio in (DICTATION, ORDER))
    assert run.stdout.splitlines() == [
        f"dictation: {first.start:.2f}-{first.end:.2f} s  afternoon",
        f"order: {second.start:.2f}-{second.end:.2f} s  large latte",
    ]
    run = harpynet_cli("spot", ORDER, "--keyword", "afternoon")
    assert (run.exit_code, run.stdout) == (0, "\n")
    assert "no keyword was found" in run.stderr
    assert harpynet_cli("spot", ORDER).exit_code == 2
    pcm = np.round(talk() * 32767).astype("<i2").tobytes()
    run = harpynet_cli("listen", "-", "--keywords", path, stdin=pcm)
    assert run.stdout == "large latte\n"
    run = harpynet_cli("listen", "-", "--wake", WAKE, "--grammar", COFFEE_GRAMMAR, stdin=pcm)
    assert run.stdout == f"{ORDER_TEXT}\n"
