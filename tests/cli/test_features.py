"""`harpynet features`, and `transcribe` on what it writes."""

import json
import random
import struct

import numpy as np
import pytest
import soundfile
from recordings import DIGITS, DIGITS_GRAMMAR, DIGITS_TEXT, ORDER, RATE, hiss, samples_of

from harpynet.corpus.kaldi import read_matrix, write_matrix
from harpynet.corpus.sets import gather_inputs

GRAMMAR = ["--grammar", DIGITS_GRAMMAR]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """One clip; several utterances with pauses and digital silence between them; and nothing."""
    folder, digits = tmp_path_factory.mktemp("audio"), samples_of(DIGITS)
    long = [np.zeros(RATE), digits, hiss(2), digits, np.zeros(2 * RATE), digits, hiss(2), digits]
    for name, samples in ("clip", digits), ("long", np.concatenate(long)), ("none", digits[:0]):
        soundfile.write(folder / f"{name}.wav", samples, RATE)
    return folder


def heard(harpynet_cli, *arguments):
    lines = harpynet_cli("transcribe", "-f", "json", *arguments).stdout.splitlines()
    records = map(json.loads, lines)
    return [[one.get(key) for key in ("id", "status", "text", "words", "cost")] for one in records]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("writing", "decoding"),
    [
        ([], GRAMMAR),
        ([], [*GRAMMAR, "--adapt"]),
        (["--loglikes", "--for-grammar"], GRAMMAR),
        ([], []),
        (["--loglikes"], []),
    ],
)
def test_an_archive_decodes_as_its_audio_does(
    recordings, tmp_path, harpynet_cli, writing, decoding
):
    assert harpynet_cli("features", recordings, "-o", tmp_path / "a.ark", *writing).exit_code == 0
    from_audio = heard(harpynet_cli, recordings, *decoding)
    assert [status for _, status, *_ in from_audio] == ["ok", "ok", "no-speech"]
    assert heard(harpynet_cli, tmp_path / "a.ark", *decoding) == from_audio


def test_a_compressed_copy_is_decoded_without_the_pauses_file(tmp_path, harpynet_cli):
    harpynet_cli("features", DIGITS, "-o", path := tmp_path / "a.ark")
    matrix = read_matrix(path, len("digits "))
    header = struct.pack("<ffii", matrix.min(), np.ptp(matrix), *matrix.shape)
    codes = np.round((matrix - matrix.min()) / np.ptp(matrix) * 255).astype(np.uint8)
    path.write_bytes(b"digits \0BCM3 " + header + codes.tobytes())
    assert harpynet_cli("transcribe", path, *GRAMMAR).stdout.endswith(f"{DIGITS_TEXT}\n")


def test_one_bad_input_is_named_and_the_rest_are_written(tmp_path, harpynet_cli):
    inputs = DIGITS, tmp_path / "missing.wav", ORDER
    for jobs in 1, 2:
        result = harpynet_cli("features", *inputs, "-o", tmp_path / f"{jobs}.ark", "-j", jobs)
        assert (result.exit_code, "missing.wav: no such file" in result.stderr) == (1, True)
    assert [one.id for one in gather_inputs([tmp_path / "1.ark"])] == ["digits", "order"]
    assert (tmp_path / "1.ark").read_bytes() == (tmp_path / "2.ark").read_bytes()


def test_wrong_calls_overwrite_nothing(tmp_path, harpynet_cli):
    harpynet_cli("features", DIGITS, "--loglikes", "-o", archive := tmp_path / "a.ark")
    before = archive.read_bytes()
    for arguments, status, cause in [
        (["features", archive, "-o", archive], 2, "is an input"),
        (["features", tmp_path / "missing.wav", "-o", archive], 1, "no input could be read"),
        (["features", DIGITS, "-o", tmp_path / "a.txt"], 2, "end the name in .ark"),
        (["features", DIGITS, "-o", tmp_path / "a.wav"], 2, "named like a recording"),
        (["features", DIGITS, "-o", archive, "--for-grammar"], 2, "goes with --loglikes"),
        (["transcribe", archive, *GRAMMAR, "--adapt"], 2, "--adapt needs features"),
    ]:
        result = harpynet_cli(*arguments)
        assert (result.exit_code, cause in result.stderr) == (status, True)
    assert archive.read_bytes() == before


def test_matrices_that_do_not_fit_the_model_are_named(tmp_path, harpynet_cli):
    entries = {"wide": (9, 40, 0), "nan": (9, 13, np.nan), "inf": (9, 5126, np.inf)}
    with (tmp_path / "a.ark").open("wb") as file:
        for key, (*shape, value) in entries.items():
            write_matrix(file, key, np.full(shape, value, np.float32))
    result = harpynet_cli("transcribe", tmp_path / "a.ark", *GRAMMAR)
    assert result.exit_code == 1
    for cause in "'wide' has 40 columns", "'nan' holds values that no", "'inf' holds values that":
        assert cause in result.stderr


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [[], ["--adapt"]])
def test_odd_values_give_a_result_or_an_error(tmp_path, harpynet_cli, options):
    chance, values = random.Random(0), [0, 1e4, -1e4, 3e38, -3e38, -np.inf, np.nan]
    with (tmp_path / "a.ark").open("wb") as file:
        for number in range(40):
            width = 13 if options else chance.choice([13, 5126])
            matrix = np.zeros((chance.choice([1, 2, 30, 600 if options else 70]), width), "f")
            matrix.flat[:: chance.choice([1, 2, 13, 1000])] = chance.choice(values)
            write_matrix(file, f"u{number}", matrix)
    found = heard(harpynet_cli, tmp_path / "a.ark", *GRAMMAR, *options)
    assert len(found) == 40 and 0 < [one[1] for one in found].count("error") < 40


def test_a_damaged_pauses_file_is_named(tmp_path, harpynet_cli):
    harpynet_cli("features", DIGITS, "-o", tmp_path / "a.ark")
    (tmp_path / "a.ark.pauses").write_bytes((tmp_path / "a.ark.pauses").read_bytes()[:-30])
    result = harpynet_cli("transcribe", tmp_path / "a.ark", *GRAMMAR)
    assert (result.exit_code, "a.ark.pauses: is damaged" in result.stderr) == (1, True)


def test_cepstra_from_another_front_end_are_refused(tmp_path, harpynet_cli, toy_model):
    harpynet_cli("features", DIGITS, "--model", "en-us", "-o", tmp_path / "a.ark")
    result = harpynet_cli("transcribe", tmp_path / "a.ark", "--model", toy_model)
    assert (result.exit_code, "another front end" in result.stderr) == (1, True)
