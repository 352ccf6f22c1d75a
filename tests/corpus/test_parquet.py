import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from damage import damaged_copies

from harpynet.audio.recording import read_audio
from harpynet.corpus import parquet
from harpynet.corpus.sets import gather_inputs, read_set
from harpynet.errors import InputError, MissingExtraError
from harpynet.threads import ordered_map

pa = pytest.importorskip("pyarrow", reason="needs the parquet extra")
pq = pytest.importorskip("pyarrow.parquet")


def tone(number):
    """Its length tells which it is."""
    return (0.5 * np.sin(np.arange(1600 + number))).astype("float32")


def as_bytes(samples, format="FLAC"):
    file = io.BytesIO()
    soundfile.write(file, samples, 16000, format=format)
    return file.getvalue()


def row(number):
    audio = {"bytes": as_bytes(tone(number)), "path": f"clips/u{number}.flac"}
    return {"audio": audio, "text": f"word {number}"}


def save(path, rows, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.Table.from_pylist(rows)
    if path.suffix == ".arrow":
        with pa.ipc.new_stream(path, table.schema) as stream:
            stream.write_table(table, 3)
    else:
        pq.write_table(table, path, **{"row_group_size": 3} | options)
    return path


def number_of(utterance):
    return len(read_audio(utterance.audio(), 16000)) - 1600


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "data/{split}-0000{shard}-of-00002.parquet",
        "data/{split}-0000{shard}-of-00002-9f3a{shard}c.parquet",
        "clean/{split}/000{shard}.parquet",
        "{split}_{shard}.parquet",
        "{split}/data-0000{shard}-of-00002.arrow",
    ],
)
def test_a_split_is_all_its_shards(tmp_path, name):
    for shard in 0, 1:
        rows = [row(n) for n in range(5 * shard, 5 * shard + 5)]
        save(tmp_path / name.format(split="dev", shard=shard), rows)
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["dev"]}')
    utterances = read_set(tmp_path)
    assert [(u.id, u.text, number_of(u)) for u in utterances] == [
        (f"u{n}", f"word {n}", n) for n in range(10)
    ]
    assert gather_inputs([tmp_path]) == utterances
    save(tmp_path / name.format(split="train", shard=0), [row(99)])
    assert read_set(tmp_path, "dev") == utterances
    with pytest.raises(InputError, match=r"dev', '.*train'"):
        read_set(tmp_path)


@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
@pytest.mark.parametrize(
    "audio",
    [
        lambda n: {"audio": {"bytes": as_bytes(tone(n), "WAV"), "path": None}},
        lambda n: {"speech": {"bytes": as_bytes(tone(n)), "path": "x.flac"}, "path": "/gone/x.mp3"},
        lambda n: {"audio": as_bytes(tone(n))},
        lambda n: {"audio": {"array": tone(n).tolist(), "sampling_rate": 16000}},
        lambda n: {"audio": tone(n).tolist(), "sampling_rate": 16000},
    ],
)
def test_however_the_rows_hold_their_audio(tmp_path, audio, suffix):
    path = save(tmp_path / f"set{suffix}", [audio(n) | {"sentence": "a"} for n in range(4)])
    utterances = read_set(path)
    assert [number_of(one) for one in utterances] == [0, 1, 2, 3]
    assert len({one.id for one in utterances}) == 4


def test_rows_may_name_files_instead(tmp_path):
    (tmp_path / "x.flac").write_bytes(as_bytes(tone(7)))
    rows = [row(0), {"audio": {"bytes": None, "path": "x.flac"}, "text": "a"}]
    assert [number_of(one) for one in read_set(save(tmp_path / "a.parquet", rows))] == [0, 7]
    listed = save(tmp_path / "metadata.parquet", [{"file_name": "x.flac", "text": "a"}])
    assert [number_of(one) for one in read_set(listed)] == [7]


def test_ids_that_number_sentences_and_times_in_the_long_recording(tmp_path):
    clip = {"bytes": as_bytes(np.zeros(16000)), "path": None}
    rows = [
        {"id": 5, "audio": clip | {"path": f"{n}.wav"}, "begin_time": n, "end_time": n + 1.0}
        for n in (60, 70)
    ]
    utterances = read_set(save(tmp_path / "a.parquet", rows))
    assert [(u.id, u.start, u.end) for u in utterances] == [("60", 0, None), ("70", 0, None)]


@pytest.mark.slow
def test_threads_read_each_group_once_and_a_few_rows_at_a_time(tmp_path, monkeypatch):
    path = save(tmp_path / "a.parquet", [row(n) for n in range(200)], row_group_size=100)
    sizes, batches = [], parquet._Shard.batches

    def counting(shard, group, columns):
        for batch in batches(shard, group, columns):
            sizes.extend([batch.num_rows] if "audio" in columns else [])
            yield batch

    monkeypatch.setattr(parquet._Shard, "batches", counting)
    utterances = read_set(path)
    assert not sizes
    order = np.random.default_rng(0).permutation(200).tolist()
    assert list(ordered_map(number_of, [utterances[n] for n in order], 4)) == order
    assert (sum(sizes), max(sizes)) == (200, 16)


def test_a_class_label_is_its_name(tmp_path):
    features = {"gender": {"_type": "ClassLabel", "names": ["male", "female"]}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pa.Table.from_pylist([row(0) | {"gender": 1}]).replace_schema_metadata(about)
    pq.write_table(table, tmp_path / "a.parquet")
    assert read_set(tmp_path / "a.parquet")[0].columns["gender"] == "female"


def test_a_file_that_is_written_again_is_read_again(tmp_path):
    assert number_of(read_set(save(tmp_path / "a.parquet", [row(1)]))[0]) == 1
    assert number_of(read_set(save(tmp_path / "a.parquet", [row(900)]))[0]) == 900


def test_faults_name_the_file_and_the_row(tmp_path):
    path = save(tmp_path / "a.parquet", [row(0), {"audio": {"bytes": b"\0\1" * 99, "path": "b"}}])
    with pytest.raises(InputError, match=r"a\.parquet:2: is not in an audio format"):
        number_of(read_set(path)[1])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"a\.parquet: is damaged or cut"):
        read_set(path)
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        read_set(path)


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_damaged_rows_are_read_or_refused(tmp_path, suffix):
    """A Parquet file keeps its footer, since some damage there makes pyarrow end the process."""
    rows = [{"audio": {"bytes": b"sound", "path": f"u{n}.flac"}, "text": "go"} for n in range(4)]
    data, n_refused = save(tmp_path / f"a.{suffix}", rows).read_bytes(), 0
    end = -8 - int.from_bytes(data[-8:-4], "little") if suffix == "parquet" else len(data)
    for number, copy in enumerate(damaged_copies(data[:end], 60)):
        (path := tmp_path / f"{number}.{suffix}").write_bytes(copy + data[end:])
        try:
            [one.audio() for one in read_set(path) if not one.problem]
        except InputError as error:
            assert path.name in str(error)
            n_refused += 1
    assert n_refused > 10


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(tmp_path):
    text = pa.DictionaryArray.from_arrays(np.zeros(5000, "int32"), ["a " * 500_000])
    pq.write_table(pa.table({"path": text}), tmp_path / "a.parquet", compression="zstd")
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read_set(tmp_path / "a.parquet")


def test_without_pyarrow_the_extra_is_named(tmp_path, monkeypatch):
    path = save(tmp_path / "a.parquet", [row(0)])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingExtraError, match="'parquet' extra"):
        read_set(path)


def test_a_table_of_both_sides_is_scored(tmp_path, harpynet_cli):
    path = save(tmp_path / "a.parquet", [row(n) | {"prediction": "word 0"} for n in range(2)])
    assert json.loads(harpynet_cli("score", path, "--json").stdout)["wer"] == 0.25


@pytest.fixture(scope="module")
def toy_parquet(toy_data, tmp_path_factory):
    rows = [
        {"id": u.id, "audio": {"bytes": Path(u.path).read_bytes(), "path": None}, "text": u.text}
        for u in read_set(toy_data)
    ]
    return save(tmp_path_factory.mktemp("packed") / "dev.parquet", rows, row_group_size=7)


@pytest.fixture
def decode(harpynet_cli, toy_model):
    def results(data, *options):
        run = harpynet_cli("transcribe", data, "--model", toy_model, "-f", "json", *options)
        assert run.exit_code == 0, run.stderr
        records = [json.loads(line) for line in run.stdout.splitlines()]
        return [(one["id"], one["words"]) for one in records], run.stderr

    return results


@pytest.mark.slow
def test_it_decodes_as_its_files_do_and_resumes(toy_data, toy_parquet, decode, monkeypatch):
    expected, _ = decode(toy_data)
    with monkeypatch.context() as interrupted:
        interrupted.setattr("harpynet.batch.journal.Journal.close", lambda journal: None)
        assert decode(toy_parquet, "-j", 3)[0] == expected
    resumed, messages = decode(toy_parquet, "--resume")
    assert resumed == expected
    assert "30 of 30 are done" in messages


@pytest.mark.slow
def test_it_decodes_on_a_cluster(toy_data, toy_parquet, decode):
    distributed = pytest.importorskip("distributed", reason="needs the dask extra")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        results, _ = decode(toy_parquet, "--scheduler", cluster.scheduler_address)
    assert results == decode(toy_data)[0]


@pytest.mark.slow
def test_it_is_explained_and_aligned(toy_parquet, toy_model, harpynet_cli, tmp_path):
    for command in ["explain", "--html", tmp_path / "errors.html"], ["align"]:
        run = harpynet_cli(*command, toy_parquet.parent, "--split", "dev", "--model", toy_model)
        assert run.exit_code == 0, run.stderr
