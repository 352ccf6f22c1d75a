import dataclasses
import json
import shutil

import numpy as np
import pytest

from harpynet.acoustic.hybrid.encoder import Encoder
from harpynet.acoustic.hybrid.folder import (
    BUNDLED_FOLDER,
    read_hybrid,
    write_hybrid,
    write_self_contained,
)
from harpynet.archive import read_arrays, write_arrays
from harpynet.errors import InputError


def edit_description(folder, **changes):
    path = folder / "hybrid.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def hub(folder, mock_hub):
    """Moves the model's encoder to the hub."""
    mock_hub.files["model.safetensors"] = (folder / "encoder.safetensors").read_bytes()
    (folder / "encoder.safetensors").unlink()
    return mock_hub


def test_format_1_opens(folder):
    hybrid = read_hybrid(folder)
    assert hybrid.units.phones == ("SIL", "A", "B")
    assert (hybrid.lexicon_path, hybrid.ngram_path) == (folder / "lexicon.dict", None)
    assert hybrid.read_weights()["output.weight"].shape[0] == len(hybrid.log_priors) == 9


def test_the_bundled_model_is_small_and_names_its_encoder():
    hybrid = read_hybrid(BUNDLED_FOLDER)
    assert sum(path.stat().st_size for path in BUNDLED_FOLDER.iterdir()) < 10_000_000
    assert (hybrid.encoder.source, hybrid.units.n_columns) == ("openai/whisper-tiny", 5126)
    assert hybrid.encoder.revision and hybrid.lexicon_path.is_file() and hybrid.ngram_path.is_file()


def test_what_is_written_is_read_back(folder, tmp_path):
    old, ngram = read_hybrid(folder), tmp_path / "words.arpa.gz"
    ngram.write_bytes(b"an n-gram")
    weights = old.read_weights()
    weights["layers.0.fc1.weight"] += np.linspace(0, 0.01, weights["layers.0.fc1.weight"].shape[1])
    moved = dataclasses.replace(old, folder=tmp_path / "new", ngram_path=ngram)
    write_hybrid(moved, weights, old.fetch_encoder())
    (tmp_path / "new" / "encoder.safetensors").write_bytes(old.fetch_encoder().read_bytes())
    new = read_hybrid(tmp_path / "new")
    assert (new.encoder, new.units.digest) == (old.encoder, old.units.digest)
    assert new.ngram_path.parent == new.folder and new.ngram_path.read_bytes() == b"an n-gram"
    assert all(np.allclose(a, weights[name], atol=1e-3) for name, a in new.read_weights().items())


def test_the_encoder_is_downloaded_once(folder, hub):
    hybrid = read_hybrid(folder)
    assert hybrid.fetch_encoder() == hybrid.fetch_encoder()
    assert hub.requests == [("HEAD", "model.safetensors"), ("GET", "model.safetensors")]


def test_with_no_network_the_message_says_how_to_bring_the_model(folder, hub, tmp_path):
    hub.fault = 503
    with pytest.raises(InputError, match=r"harpynet models get .* -o FOLDER.*--model FOLDER"):
        read_hybrid(folder).read_weights()


def test_a_self_contained_copy_needs_no_hub(folder, hub, tmp_path):
    write_self_contained(read_hybrid(folder), tmp_path / "copy")
    shutil.rmtree(hub.cache)
    hub.fault = 503
    assert "output.bias" in read_hybrid(tmp_path / "copy").read_weights()


def test_another_encoder_is_refused(folder):
    with (folder / "encoder.safetensors").open("ab") as file:
        file.write(b" ")
    with pytest.raises(InputError, match="SHA-256"):
        read_hybrid(folder).read_weights()


def test_what_is_not_whisper_is_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match="does not describe a Whisper"):
        Encoder.find(tmp_path)
    with pytest.raises(InputError, match="neither"):
        Encoder.find(tmp_path / "absent")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"lexicon": "../words"}, "file in the folder"),
        ({"ngram": 3}, "file in the folder"),
        ({"phones": ["SIL", "A", "A"]}, "distinct"),
        ({"phones": ["SIL", "A"]}, "do not fit"),
        ({"silence": "Z"}, "malformed"),
        ({"encoder": "openai/whisper-tiny"}, "malformed"),
        ({"encoder": {"source": "a", "revision": None, "sha256": "0", "n_heads": 2}}, "encoder"),
    ],
)
def test_a_faulty_description_is_refused(folder, changes, message):
    edit_description(folder, **changes)
    with pytest.raises(InputError, match=message):
        read_hybrid(folder)


@pytest.mark.parametrize("name", ["hybrid.json", "units.npz", "weights.npz"])
def test_a_cut_or_missing_file_is_named(folder, name):
    path = folder / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=name):
        read_hybrid(folder).read_weights()
    path.unlink()
    with pytest.raises(InputError, match=name):
        read_hybrid(folder).read_weights()


@pytest.mark.parametrize("name", ["units.npz", "weights.npz"])
@pytest.mark.parametrize(
    "damage",
    [lambda a: a[..., None], lambda a: a.astype(str), lambda a: a * np.float32("nan"), None],
)
def test_every_array_is_checked(folder, name, damage):
    arrays = read_arrays(folder / name)
    for key in sorted(arrays)[:12]:
        others = {other: array for other, array in arrays.items() if other != key}
        write_arrays(folder / name, others | ({key: damage(arrays[key])} if damage else {}))
        with pytest.raises(InputError):
            read_hybrid(folder).read_weights()
