"""The public parts that a server needs."""

import io
import pickle

import numpy as np
import pytest
import soundfile
from recordings import COFFEE_GRAMMAR, DIGITS, ORDER, RATE, hiss, recognizer, samples_of

import harpynet


def test_utterances_are_handed_over_as_they_are_decoded(tmp_path):
    audio = np.concatenate([hiss(1), samples_of(ORDER), hiss(2), samples_of(ORDER)])
    soundfile.write(path := tmp_path / "orders.wav", audio, RATE)
    parts = []
    result = recognizer(grammar=COFFEE_GRAMMAR).transcribe(
        path, start=0.5, on_utterance=parts.append
    )
    assert [part.words for part in parts] == [part.words for part in result.utterances]
    assert len(parts) == 2


def test_audio_is_measured_block_by_block():
    soundfile.write(file := io.BytesIO(), np.zeros((45 * 8000, 2)), 8000, format="FLAC")
    file.seek(0)
    assert list(harpynet.measure_audio(file)) == [(20, 320_000), (40, 640_000), (45, 720_000)]
    with pytest.raises(harpynet.InputError, match="is text"):
        next(harpynet.measure_audio(COFFEE_GRAMMAR))


def test_a_watch_sees_imports_and_lists_and_not_the_cache(tmp_path):
    main, other, digits = (tmp_path / name for name in ("a.jsgf", "b.gram", "digits.txt"))
    main.write_text("#JSGF V1.0; grammar a; import <b.*>; public <a> = <b> $digit;")
    other.write_text("#JSGF V1.0; grammar b; public <b> = four;")
    digits.write_text("two")
    with harpynet.FileWatch() as watch:
        recognizer().with_options(grammar=main, lists={"digit": digits})
    recognizer().with_options(grammar=main, lists={"digit": digits})
    assert watch.changed() == []
    digits.write_text("two\nsix")
    other.unlink()
    assert (set(watch.changed()), watch.changed()) == ({digits, other}, [])


def test_a_pickled_compiler_makes_the_network_of_a_grammar(tmp_path):
    grammar = harpynet.Grammar.from_text("[Code]\n(four|six){first} two seven one nine")
    compiler = pickle.loads(pickle.dumps(harpynet.GrammarCompiler(recognizer().model)))
    compiler.compile(grammar, tmp_path / "code.net")
    result = recognizer().with_options(network=tmp_path / "code.net").transcribe(DIGITS)
    assert result == recognizer().with_options(grammar=grammar).transcribe(DIGITS)
    assert result.slots == {"first": "four"}
