import dataclasses
import json
import shutil

import numpy as np
import pytest

from harpynet.errors import InputError
from harpynet.models.hybrid.encoder import Encoder
from harpynet.models.hybrid.folder import (
    BUNDLED_FOLDER,
    dithered,
    read_hybrid,
    write_hybrid,
    write_self_contained,
)
from harpynet.models.hybrid.sessions import build_graphs
from harpynet.models.quantising import quantised
from harpynet.storage.archive import read_arrays, write_arrays

UNHASHED = {"source": "a", "revision": None, "sha256": "0", "n_heads": 2}

each_version = pytest.mark.parametrize("folder", [1, 2], indirect=True)
version_1 = pytest.mark.parametrize("folder", [1], indirect=True)


def edit_description(folder, **changes):
    path = folder / "hybrid.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def hub(folder, mock_hub):
    """Moves the model's encoder to the hub."""
    mock_hub.files["model.safetensors"] = (folder / "encoder.safetensors").read_bytes()
    (folder / "encoder.safetensors").unlink()
    return mock_hub


@each_version
def test_each_format_opens(folder):
    hybrid = read_hybrid(folder)
    assert hybrid.units.phones == ("SIL", "A", "B")
    assert (hybrid.lexicon_path, hybrid.ngram_path) == (folder / "lexicon.dict", None)
    assert hybrid.read_weights()["output.weight"].shape[0] == len(hybrid.log_priors) == 9


def test_the_bundled_model_is_small_and_whole_and_credits_whisper():
    hybrid = read_hybrid(BUNDLED_FOLDER)
    assert sum(path.stat().st_size for path in BUNDLED_FOLDER.iterdir()) < 10_000_000
    assert (hybrid.base, hybrid.units.n_columns) == (None, 5126)
    assert hybrid.lexicon_path.is_file() and hybrid.ngram_path.is_file()
    assert "Copyright (c) 2022 OpenAI" in hybrid.licence_path.read_text()


@pytest.mark.slow
@each_version
def test_what_is_written_is_read_back(folder, tmp_path):
    (folder / "LICENSE").write_text("its terms")
    old, ngram = read_hybrid(folder), tmp_path / "words.arpa.gz"
    ngram.write_bytes(b"an n-gram")
    weights = old.read_weights()
    weights["layers.0.fc1.weight"] += np.linspace(0, 0.01, weights["layers.0.fc1.weight"].shape[1])
    write_hybrid(dataclasses.replace(old, folder=tmp_path / "new", ngram_path=ngram), weights)
    new = read_hybrid(tmp_path / "new")
    assert (new.base, new.n_heads, new.units.digest) == (None, old.n_heads, old.units.digest)
    assert new.ngram_path.parent == new.folder and new.ngram_path.read_bytes() == b"an n-gram"
    assert (new.folder / "LICENSE").read_text() == "its terms"
    assert all(np.allclose(new.read_weights()[name], a, 1e-3, 1e-6) for name, a in weights.items())


@each_version
def test_a_copy_has_the_very_same_graphs(folder, tmp_path):
    write_self_contained(read_hybrid(folder), tmp_path / "copy")
    old, new = (build_graphs(read_hybrid(f).read_weights(), 2) for f in (folder, tmp_path / "copy"))
    assert all(np.array_equal(old[name], new[name]) for name in old)


def test_a_change_of_less_than_half_a_step_survives_rounding():
    random = np.random.default_rng(0)
    free = random.normal(0, 0.1, (200, 500)).astype(np.float32)
    whole, steps = quantised(free)
    start = {"rounded": whole * steps, "free": free}
    change = np.float32(0.2) * steps * random.choice([-1, 1], free.shape) * (abs(whole) < 64)
    trained = {name: (array + change).astype(np.float32) for name, array in start.items()}

    def share_kept(weights):
        kept = np.multiply(*quantised(weights["rounded"])) - start["rounded"]
        return np.sum(kept * change) / np.sum(change**2)

    assert share_kept(trained) == 0
    assert share_kept(dithered(trained, start, 0)) == pytest.approx(1, abs=0.05)
    assert np.array_equal(dithered(trained, start, 0)["free"], trained["free"])


@version_1
def test_the_encoder_is_downloaded_once(folder, hub):
    hybrid = read_hybrid(folder)
    assert hybrid.read_weights().keys() == hybrid.read_weights().keys()
    assert hub.requests == [("HEAD", "model.safetensors"), ("GET", "model.safetensors")]


@version_1
def test_with_no_network_the_message_says_how_to_bring_the_model(folder, hub, tmp_path):
    hub.fault = 503
    with pytest.raises(InputError, match=r"harpynet models get .* -o FOLDER.*--model FOLDER"):
        read_hybrid(folder).read_weights()


@version_1
def test_a_self_contained_copy_needs_no_hub(folder, hub, tmp_path):
    write_self_contained(read_hybrid(folder), tmp_path / "copy")
    shutil.rmtree(hub.cache)
    hub.fault = 503
    assert "output.bias" in read_hybrid(tmp_path / "copy").read_weights()


@version_1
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
        ({"version": 3}, "upgrade"),
        ({"lexicon": "../words"}, "file in the folder"),
        ({"ngram": 3}, "file in the folder"),
        ({"phones": ["SIL", "A", "A"]}, "distinct"),
        ({"phones": ["SIL", "A"]}, "do not fit"),
        ({"silence": "Z"}, "malformed"),
        ({"n_heads": 0}, "n_heads"),
        ({"n_heads": "2"}, "n_heads"),
        ({"n_heads": 7}, "n_heads"),
        ({"version": 1, "encoder": "openai/whisper-tiny"}, "malformed"),
        ({"version": 1, "encoder": UNHASHED}, "encoder"),
    ],
)
def test_a_faulty_description_is_refused(folder, changes, message):
    edit_description(folder, **changes)
    with pytest.raises(InputError, match=message):
        read_hybrid(folder).read_weights()


@pytest.mark.parametrize("name", ["hybrid.json", "units.npz", "weights.npz"])
def test_a_cut_or_missing_file_is_named(folder, name):
    path = folder / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=name):
        read_hybrid(folder).read_weights()
    path.unlink()
    with pytest.raises(InputError, match=name):
        read_hybrid(folder).read_weights()


@pytest.mark.slow
@each_version
@pytest.mark.parametrize("name", ["units.npz", "weights.npz"])
@pytest.mark.parametrize(
    "damage",
    [lambda a: a[..., None], lambda a: a.astype(str), lambda a: a * np.float32("nan"), None],
)
def test_every_array_is_checked(folder, name, damage):
    arrays = read_arrays(folder / name)
    for key in sorted(arrays)[::2]:
        others = {other: array for other, array in arrays.items() if other != key}
        write_arrays(folder / name, others | ({key: damage(arrays[key])} if damage else {}))
        with pytest.raises(InputError):
            read_hybrid(folder).read_weights()


@version_1
def test_training_finds_its_encoder_on_the_hub_and_then_in_the_cache(folder, hub):
    hub.files["config.json"] = b'{"encoder_attention_heads": 2}'
    found = Encoder.find("example/whisper-toy")
    assert found == read_hybrid(folder).base
    hub.requests.clear()
    assert Encoder.find("example/whisper-toy") == found and not hub.requests
    found.fetch().write_bytes(b"damaged")
    assert found.fetch().read_bytes() == hub.files["model.safetensors"]
