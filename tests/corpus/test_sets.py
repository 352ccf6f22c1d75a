import pytest
from text_files import write_files

from harpynet.corpus.sets import read_set
from harpynet.corpus.utterance import Utterance
from harpynet.errors import InputError


@pytest.mark.parametrize("name", ["", "feats.ark", "feats.scp"])
def test_matrices_are_not_taken_for_a_set_of_recordings(tmp_path, name):
    write_files(tmp_path, {"feats.ark": "a [ 1 ]", "feats.scp": "a feats.ark:2", "text": "a yes"})
    with pytest.raises(InputError, match="Kaldi matrices, which only `transcribe` reads"):
        read_set(tmp_path / name)


def test_kaldi_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(
        tmp_path,
        {
            "set/wav.scp": "\ufeffb\taudio/take 2.wav \r\n\r\na elsewhere/a.wav\r\n"
            'c "audio\\c.wav"\r\nd -\r\n',
            "set/text": "a HELLO THERE\nb\n",
            "set/utt2spk": "a s1\n",
            "set/slots.json": '{"a": {"size": "large", "shots": 2}}',
            "set/audio/take 2.wav": "",
            "set/audio/c.wav": "",
            "elsewhere/a.wav": "",
        },
    )
    assert read_set("set") == [
        Utterance("b", "set/audio/take 2.wav", ""),
        Utterance(
            "a", "elsewhere/a.wav", "HELLO THERE", "s1", slots={"size": "large", "shots": "2"}
        ),
        Utterance("c", "set/audio/c.wav"),
        Utterance("d", "set/-"),
    ]
    assert read_set("set/wav.scp") == read_set("set/text") == read_set("set")
    monkeypatch.chdir("set")
    assert read_set(".")[3].path != "-"


def test_a_pipe_is_never_run_and_spoils_only_its_own_line(tmp_path):
    write_files(tmp_path, {"wav.scp": f"a touch {tmp_path}/ran |\nb b.wav\nc raw.ark:12\nd\n"})
    piped, plain, archived, empty = read_set(tmp_path)
    assert not (tmp_path / "ran").exists()
    assert "wav.scp:1: " in piped.problem
    assert "give the audio file's own path" in piped.problem
    assert plain.problem is None
    assert "archive" in archived.problem
    assert "no path" in empty.problem


def test_segments(tmp_path):
    segments = "u1 rec 0.5 2\nu2 rec 2 -1 1\nu3 rec 3 2\nu4 other 0 1\nu5 rec nan 1\nu6 rec 1\n"
    write_files(tmp_path, {"wav.scp": "rec r.wav\n", "segments": segments, "text": "u1 yes\n"})
    first, second, *bad = read_set(tmp_path)
    path = str(tmp_path / "r.wav")
    assert first == Utterance("u1", path, "yes", start=0.5, end=2.0, recording="rec")
    assert (second.start, second.end, second.channel) == (2.0, None, 2)
    assert [f"segments:{n}: " in one.problem for n, one in enumerate(bad, 3)] == [True] * 4


def test_transcripts_without_audio_are_reported(tmp_path, caplog):
    write_files(tmp_path, {"wav.scp": "a a.wav\nb b.wav\n", "text": "a yes\nz no\n"})
    assert [one.text for one in read_set(tmp_path)] == ["yes", None]
    assert "'z'" in caplog.text
    assert "'b'" in caplog.text


def test_librispeech_tree(tmp_path):
    write_files(
        tmp_path,
        {
            "README.TXT": "about",
            "dev/19/198/19-198.trans.txt": "19-198-0000 ONE\n19-198-0001 TWO\n",
            "dev/19/198/19-198-0000.flac": "",
        },
    )
    present, absent = read_set(tmp_path)
    assert (present.id, present.text, present.speaker) == ("19-198-0000", "ONE", "19")
    assert "trans.txt:2: " in absent.problem


def test_sphinx_lists(tmp_path):
    write_files(
        tmp_path,
        {
            "etc/t.fileids": "test/fcaw/an406-fcaw-b\ntest/mjwl/gone\n",
            "etc/t.transcription": "<s> RUBOUT A(2) </s> (an406-fcaw-b)\r\n<s> </s> (gone)\r\n",
            "wav/test/fcaw/an406-fcaw-b.sph": "",
        },
    )
    present, absent = read_set(tmp_path)
    path = str(tmp_path / "wav/test/fcaw/an406-fcaw-b.sph")
    assert present == Utterance("an406-fcaw-b", path, "RUBOUT A", "fcaw")
    assert "t.fileids:2: " in absent.problem
    assert read_set(tmp_path / "etc/t.transcription") == [present, absent]


def test_text_beside_audio(tmp_path, caplog):
    texts = {
        "a.TXT": "\ufeffHello\r\nthere.\r\n",
        "b.lab": "0 2500000 one\n2500000 7000000 two\n",
        "c.wav.txt": "1 2 buckle my shoe",
        "d.txt": "0 46797 She had your dark suit.",
        "e.txt": "\0",
    }
    write_files(tmp_path, texts | {f"{name}.wav": "" for name in "abcdef"})
    utterances = read_set(tmp_path)
    assert [one.text for one in utterances] == [
        "Hello there.",
        "one two",
        "1 2 buckle my shoe",
        "She had your dark suit.",
        None,
        None,
    ]
    assert "UTF-8" in utterances[4].problem
    assert "'f'" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.md": ""}, "no utterances"),
        ({"wav.scp": "a a.wav\na b.wav\n"}, "wav.scp:2: the id 'a' is repeated"),
        ({"wav.scp": "a a.wav\n", "slots.json": "[1]"}, "one JSON object"),
        ({"wav.scp": "a a.wav\n", "slots.json": '{"a": {},\n'}, "slots.json:2: not valid JSON"),
        (
            {"dev.tsv": "", "test.tsv": "", "clips/a.mp3": ""},
            "several data sets or splits: 'dev', ",
        ),
        ({"t.fileids": "a\nb\n", "t.transcription": "x (b)\ny (a)\n"}, "same order"),
        ({"t.fileids": "a\nb\n", "t.transcription": "x (a)\n"}, "1 transcripts for the 2"),
    ],
)
def test_a_set_in_doubt_is_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_set(write_files(tmp_path, files))


def test_real_sets(shared):
    libri, coffee = (read_set(shared / "speech" / name) for name in ("libri-dev", "coffee-dev"))
    assert (len(libri), len({one.speaker for one in libri})) == (301, 40)
    assert len(coffee) == 207
    assert all(one.text is None and "coffeeDrink" in one.slots for one in coffee)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ("0.000000\t1.500000\twait\n1.500000\t3.000000\t21 days\n", "wait 21 days"),
        ("0,000000\t1,500000\twait\n1,500000\t3,000000\there\n", "wait here"),
        ("0.0\t1.5\twait\n\\\t100.0\t2000.0\n1.5\t2.0\t\n2.0\t3.0\there\n", "wait here"),
        ("0.0\t1.5\t7\n", "7"),
        ("0 2500000 room\n2500000 7000000 101\n", "room 101"),
        ("3.14 2.72 1.41\n", "3.14 2.72 1.41"),
        ("1,000 2,000 dollars\n", "1,000 2,000 dollars"),
    ],
)
def test_the_times_of_labels_are_not_words(tmp_path, labels, words):
    write_files(tmp_path, {"a.wav": "", "a.txt": labels})
    assert [one.text for one in read_set(tmp_path)] == [words]
