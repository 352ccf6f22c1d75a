import contextlib
from pathlib import Path

import numpy as np
import pytest
from neural_fakes import LABELS, spikes
from slow_decoder import random_task

from harpynet import CtcDecoder
from harpynet.errors import InputError
from harpynet.network.storage import read_network, write_network
from harpynet.search.decoder import Decoder
from harpynet.storage.archive import pack_strings, read_arrays, unpack_strings, write_arrays

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("seed", range(10))
def test_a_stored_network_decodes_as_the_original_does(tmp_path, seed):
    task = random_task(seed, n_frames=30)
    decoder = task.decoder()
    write_network(decoder.network, tmp_path / "net")
    again = Decoder(read_network(tmp_path / "net"), task.objective).decode(task.costs)
    best = decoder.decode(task.costs)
    assert (again.words, again.cost) == (best.words, best.cost)


@pytest.mark.slow
def test_no_index_out_of_range_reaches_a_kernel(tmp_path):
    """It bites hardest with NUMBA_BOUNDSCHECK=1, as CI runs it."""
    task, path, rng = random_task(1, n_frames=20), tmp_path / "net", np.random.default_rng(0)
    write_network(task.decoder().network, path)
    original, refused = read_arrays(path), 0
    for _ in range(400):
        name = rng.choice(list(original))
        damaged = original[name].copy()
        raw = damaged.reshape(-1).view(np.uint8)
        if len(raw) and rng.random() < 0.9:
            raw[rng.integers(len(raw))] = rng.choice([0, 1, 2, 5, 128, 255])
        else:
            damaged = damaged[:-1]
        write_arrays(path, {**original, name: damaged})
        try:
            network = read_network(path)
        except InputError as error:
            assert str(path) in str(error)
            refused += 1
        else:
            with contextlib.suppress(InputError):  # its columns may no longer be the model's
                Decoder(network).decode(task.costs)
    assert refused > 100


def test_a_network_of_letters_in_format_1_keeps_equal_letters_apart():
    decoder = CtcDecoder(LABELS, network=STORED / "letters-1.net", min_confidence=0)
    scores = spikes("three two")
    assert decoder.decode(scores).text == "three two"
    merged = np.delete(scores, 7, axis=0)  # the blank between the two e's
    assert decoder.decode(merged).cost > decoder.decode(scores).cost + 10


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    write_network(random_task(1).decoder().network, tmp_path / "net")
    arrays = read_arrays(tmp_path / "net")
    header = unpack_strings(arrays["header"])[0].replace('"version": 2', '"version": 99')
    write_arrays(tmp_path / "net", {**arrays, "header": pack_strings([header])})
    with pytest.raises(InputError, match="version 99; upgrade"):
        read_network(tmp_path / "net")


@pytest.mark.parametrize("content", [b"", b"#JSGF V1.0;", b"PK\x03\x04 and then nothing"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "net").write_bytes(content)
    with pytest.raises(InputError, match="not written by harpynet"):
        read_network(tmp_path / "net")
