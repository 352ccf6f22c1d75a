"""data/compressed.ark was written by kaldi_native_io 1.23, and data/expanded.ark is its reading."""

import os
import random
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harpynet.corpus import kaldi
from harpynet.corpus.kaldi import read_matrix, write_matrix
from harpynet.corpus.sets import gather_inputs
from harpynet.errors import InputError

DATA = Path(__file__).parent / "data"
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3) / 4


def matrices(*arguments):
    return {one.id: read_matrix(one.path, one.offset) for one in gather_inputs(arguments)}


def written(path, entries):
    with path.open("wb") as file:
        return [write_matrix(file, key, matrix) for key, matrix in entries.items()]


def test_all_three_compressions_are_expanded_as_kaldi_does():
    ours, theirs = matrices(DATA / "compressed.ark"), matrices(DATA / "expanded.ark")
    assert list(ours) == list(theirs) == ["quartiles", "two-bytes", "one-byte"]
    for key, matrix in ours.items():
        assert matrix.shape == (20, 5)
        np.testing.assert_allclose(matrix, theirs[key], atol=1e-4)


def test_what_we_write_is_read_back_here_and_by_kaldi_io(tmp_path):
    written(tmp_path / "a.ark", {"one": MATRIX, "größe 2": -MATRIX, "none": MATRIX[:0]})
    ours = matrices(tmp_path / "a.ark")
    assert list(ours) == ["one", "größe%202", "none"]
    with (tmp_path / "a.ark").open("rb") as file:
        theirs = [matrix for _, matrix in kaldi._kaldi_io().read_mat_ark(file)]
    for found in list(ours.values()), theirs:
        assert [matrix.tolist() for matrix in found] == [MATRIX.tolist(), (-MATRIX).tolist(), []]


def test_doubles_and_an_empty_compressed_matrix_are_read(tmp_path):
    doubles = b"d \0BDM " + struct.pack("<bibi", 4, 2, 4, 3) + MATRIX.astype("<f8").tobytes()
    (tmp_path / "a.ark").write_bytes(b"empty \0BCM " + bytes(20) + doubles)
    found = matrices(tmp_path / "a.ark")
    assert (found["empty"].size, found["d"].tolist()) == (0, MATRIX.tolist())


@pytest.mark.parametrize(
    "text",
    [
        "a  [\n  0 0.25 0.5\n  0.75 1 1.25 ]\n",
        "\ufeffa  [\r\n  0 0.25 0.5\r\n  0.75 1 1.25 ]\r\n\r\n",
        "a\t[ 0\t.25 5e-1\n\n0.75 1 1.25]",
    ],
)
def test_text_archives_are_read_however_they_were_saved(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert matrices(f"ark,t:{tmp_path}/a.txt")["a"].tolist() == MATRIX.tolist()


def test_a_script_gives_its_own_order_and_the_speakers_beside_it(tmp_path):
    first, second = written(tmp_path / "a.ark", {"x": MATRIX, "y": -MATRIX})
    (tmp_path / "feats.scp").write_text(f"two a.ark:{second}\r\none {tmp_path}/a.ark:{first}\r\n")
    (tmp_path / "utt2spk").write_text("one ann\ntwo bob\n")
    for argument in tmp_path / "feats.scp", tmp_path, f"scp:{tmp_path}/feats.scp":
        assert [one.speaker for one in gather_inputs([argument])] == ["bob", "ann"]
        assert matrices(argument)["two"].tolist() == (-MATRIX).tolist()


def test_commands_and_ranges_in_a_script_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "a.ark", {"x": MATRIX})
    Path("feats.scp").write_text("a a.ark:2\nb touch ran |\nc a.ark:2[0:0]\n")
    good, *bad = gather_inputs(["feats.scp", "ark:touch ran |"])
    assert good.problem is None
    assert ["copy-feats" in one.problem for one in bad] == [True, True, False]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        (b"b \0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "cut short"),
        (b"b \0BFM " + struct.pack("<bibi", 4, -1, 4, -1), "not a Kaldi matrix"),
        (b"b \0BFV \4\1\0\0\0\0\0\0\0", "not a Kaldi matrix"),
        (b"b [ 1 2\n", "cut short"),
        (b"b", "not a Kaldi matrix"),
    ],
)
def test_entries_before_the_damage_are_kept(tmp_path, tail, cause):
    written(path := tmp_path / "a.ark", {"a": MATRIX})
    path.write_bytes(path.read_bytes() + tail)
    good, bad = gather_inputs([path])
    assert (good.id, good.problem) == ("a", None)
    assert bad.problem.startswith(f"{path}: the entry after 'a' is {cause}")


def test_kaldi_io_neither_prints_nor_changes_the_environment():
    program = (
        "import io, os, numpy; from harpynet.corpus.kaldi import write_matrix;"
        "before = dict(os.environ); write_matrix(io.BytesIO(), 'a', numpy.ones((1, 1), 'f'));"
        "assert before == os.environ"
    )
    environment = {name: value for name, value in os.environ.items() if name != "KALDI_ROOT"}
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, env=environment)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_damaged_archives_give_matrices_or_input_errors(tmp_path):
    written(path := tmp_path / "a.ark", {"a": MATRIX, "b": MATRIX})
    originals = [
        path.read_bytes(),
        *(file.read_bytes()[:700] for file in sorted(DATA.glob("*.ark"))),
    ]
    chance, outcomes = random.Random(0), set()
    for _ in range(1000):
        content = bytearray(chance.choice(originals))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(chance.choice([40, len(content)]))
            content[at : at + chance.choice([0, 1, 1, 1, 9])] = chance.randbytes(1)
        path.write_bytes(content)
        for one in gather_inputs([path]):
            try:
                outcomes.add(one.problem is None and read_matrix(path, one.offset).ndim)
            except InputError:
                outcomes.add("refused")
    assert outcomes >= {False, 2}
