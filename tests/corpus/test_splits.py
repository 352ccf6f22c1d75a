"""Sets with splits, laid out as their makers and Hugging Face distribute them."""

from pathlib import Path

import pytest
from text_files import write_files

from harpynet.corpus.sets import gather_inputs, read_set
from harpynet.errors import InputError


def hugging_face(split):
    return {f"{split}/metadata.csv": f"file_name,sentence\nx.wav,{split}\n", f"{split}/x.wav": ""}


def hugging_face_in_json(split):
    row = f'{{"file_name": "x.wav", "transcription": "{split}"}}\n'
    return {
        f"data/{split}/metadata.jsonl": row,
        f"data/{split}/x.wav": "",
        "dataset_infos.json": "{}",
    }


def common_voice(split):
    return {
        f"{split}.tsv": f"client_id\tpath\tsentence\nc\t{split}.mp3\t{split}\n",
        f"clips/{split}.mp3": "",
        "clip_durations.tsv": "clip\tduration[ms]\ntest.mp3\t1000\n",
    }


def fleurs(split):
    row = f'1660\t123.wav\t"{split.title()}.\t{split}\t{" ".join(split)} |\t16000\tFEMALE\n'
    return {f"{split}.tsv": row, f"audio/{split}/123.wav": ""}


def mls(split):
    return {
        f"{split}/transcripts.txt": f"12_34_000005\t{split}\n",
        f"{split}/segments.txt": "12_34_000005\tbook.mp3\t1.0\t2.0\n",
        f"{split}/audio/12/34/12_34_000005.opus": "",
        "metainfo.txt": "SPEAKER | GENDER\n",
    }


def kaldi(split):
    files = {"wav.scp": "u x.wav\n", "text": f"u {split}\n", "x.wav": ""}
    return {f"data/{split}/{name}": text for name, text in files.items()}


def sphinx(split):
    return {
        f"etc/an4_{split}.fileids": f"{split}\n",
        f"etc/an4_{split}.transcription": f"{split} ({split})\n",
        f"wav/{split}.wav": "",
    }


def nemo(split):
    row = f'{{"audio_filepath": "{split}.wav", "text": "{split}"}}\n'
    return {f"{split}_manifest.json": row, f"{split}.wav": ""}


def librispeech(split):
    chapter = f"{split}-clean/1/2"
    return {f"{chapter}/1-2.trans.txt": f"1-2-3 {split}\n", f"{chapter}/1-2-3.flac": ""}


def texts_beside(split):
    return {f"{split}/x.wav": "", f"{split}/x.txt": split}


LISTS = [hugging_face, hugging_face_in_json, common_voice, fleurs, mls, kaldi, sphinx, nemo]


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("set")  # tmp_path has "test" in its name


def said(utterances):
    assert all(not one.problem and Path(one.path).is_file() for one in utterances)
    return [one.text for one in utterances]


@pytest.mark.parametrize("layout", [*LISTS, librispeech, texts_beside])
def test_the_only_split_is_used_and_one_of_several_is_chosen(folder, layout):
    write_files(folder, layout("test"))
    assert said(read_set(folder)) == said(read_set(folder, "test")) == ["test"]
    write_files(folder, layout("train"))
    assert said(read_set(folder, "test")) == ["test"]
    assert said(gather_inputs([folder], "TRAIN")) == ["train"]
    with pytest.raises(InputError, match=r"has no split 'dev'; give --split one of .*test"):
        read_set(folder, "dev")


@pytest.mark.parametrize("layout", LISTS)
def test_several_splits_are_listed(folder, layout):
    write_files(folder, layout("test") | layout("train"))
    with pytest.raises(InputError, match=r"test\w*', '\w*train\w*'; choose one with --split"):
        read_set(folder)


@pytest.mark.parametrize("layout", LISTS)
def test_the_only_split_does_not_pass_for_another(folder, layout):
    with pytest.raises(InputError, match="has no split 'test'"):
        read_set(write_files(folder, layout("train")), "test")


def test_a_split_that_several_languages_have_needs_its_language(folder):
    write_files(folder, hugging_face("en/test") | hugging_face("fr/test"))
    assert said(read_set(folder, "fr/test")) == said(read_set(folder, "fr")) == ["fr/test"]
    with pytest.raises(InputError, match="one of 'en/test', 'fr/test'"):
        read_set(folder, "test")


@pytest.mark.parametrize(
    "table",
    [
        "file_name,text\ndata/train/a.wav,x\ndata/test/b.wav,y\n",
        "file_name,text,split\na.wav,x,train\nb.wav,y,test\n",
    ],
)
def test_one_table_may_hold_every_split(folder, table):
    write_files(folder, {"metadata.csv": table})
    assert [one.text for one in read_set(folder, "test")] == ["y"]
    assert len(read_set(folder)) == 2


@pytest.mark.parametrize(
    "row",
    [
        "7\t{}.wav\tGo.\tgo\tg o |\t16000\tMALE\n",
        '7.0,{}.wav,"Go, ""now""",go,g o |,"16,000",MALE\r\n',
        '"7";"{}.wav";"Go.";"go";"g o |";"16000";"MALE"\n;;;;;;\n',
    ],
)
def test_the_readers_of_one_sentence_in_fleurs_are_apart(folder, row):
    rows = row.format(11) + row.format(12)
    write_files(folder, {"dev.tsv": rows})
    assert [(one.id, one.text) for one in read_set(folder)] == [("11", "go"), ("12", "go")]


def test_mls_names_the_speaker_and_a_missing_recording(folder):
    write_files(folder, mls("dev") | {"dev/transcripts.txt": "12_34_000005\ta\n9_9_9\tb\n"})
    found, missing = read_set(folder / "dev/transcripts.txt")
    assert (found.id, found.speaker, found.problem) == ("12_34_000005", "12", None)
    assert "transcripts.txt:2: there is no audio file" in missing.problem
