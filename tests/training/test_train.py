import json
import shutil
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
import soundfile
from toy_language import share_right, write_set

from harpynet import load_model, train
from harpynet.corpus.sets import read_set
from harpynet.storage.archive import read_arrays
from harpynet.training.gmm import shards

pytestmark = pytest.mark.slow


def is_same_model(one, other):
    ours, theirs = (read_arrays(folder / "arrays.npz") for folder in (one, other))
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[k], theirs[k]) for k in ours)


def test_a_model_of_a_new_language_needs_nothing_but_its_folder(toy_model, tmp_path):
    names = sorted(path.name for path in toy_model.iterdir())
    assert names == [
        "arrays.npz",
        "calibration.json",
        "lexicon.dict",
        "model.json",
        "transcripts.arpa",
    ]
    moved = shutil.copytree(toy_model, tmp_path / "elsewhere")
    assert share_right(moved, write_set(tmp_path / "test", 20, seed=1)) >= 0.95


def test_narrow_band_recordings_make_an_8_khz_model_and_are_perturbed(tmp_path, monkeypatch):
    speeds, at_speed = set(), shards._at_speed
    monkeypatch.setattr(shards, "_at_speed", lambda *a: speeds.add(a[1]) or at_speed(*a))
    data = write_set(tmp_path / "train", 15, rate=8000)
    report = train(data, data / "words.dict", tmp_path / "model", jobs=1)
    assert (report.model.front_end.sample_rate, report.n_utterances) == (8000, 15)
    assert speeds == {0.9, 1.1}
    assert share_right(tmp_path / "model", write_set(tmp_path / "test", 20, 1, 8000)) >= 0.95


def test_a_killed_run_resumes_to_the_same_model(toy_data, toy_model, tmp_path, harpynet_cli):
    output = tmp_path / "model"
    arguments = [
        "train",
        toy_data,
        "--lexicon",
        toy_data / "words.dict",
        "-o",
        output,
        "--no-perturb",
    ]
    running = subprocess.Popen([sys.executable, "-m", "harpynet", *arguments])
    while running.poll() is None and not any(output.glob(".unfinished/*/features-2-*")):
        time.sleep(0.002)
    running.kill()
    running.wait()
    assert not (output / "model.json").exists()
    resumed = harpynet_cli(*arguments)
    assert (resumed.exit_code, "resuming" in resumed.stderr) == (0, True)
    assert is_same_model(output, toy_model)


def test_threads_and_interruptions_change_nothing(toy_data, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_FRAMES", 1000)

    def run(name, **options):
        train(toy_data, toy_data / "words.dict", tmp_path / name, perturb=False, **options)

    run("whole", jobs=1)
    for limit in 0.1, 0.5, 0.95:

        def interrupt(stage, share, limit=limit):
            if share > limit:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            run("pieces", jobs=2, progress=interrupt)
    run("pieces", jobs=2)
    assert is_same_model(tmp_path / "whole", tmp_path / "pieces")


def test_memory_does_not_grow_with_the_audio(toy_data, toy_model, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_FRAMES", 2000)
    once, held = read_set(toy_data), []

    def note(stage, share):
        if stage != "reading":
            held[-1] = tracemalloc.get_traced_memory()[1]
            if share > 0.2:  # features, an alignment and an estimate have been made
                raise KeyboardInterrupt

    for copies in 1, 8:
        held.append(0)
        tracemalloc.start()
        with pytest.raises(KeyboardInterrupt):
            options = {"perturb": False, "jobs": 1, "progress": note}
            train(once * copies, toy_data / "words.dict", tmp_path / f"{copies}", **options)
        tracemalloc.stop()
    more_features = 7 * 30 * 170 * 39 * 4
    assert held[1] - held[0] < more_features / 3


def test_utterances_that_cannot_be_used_are_named(toy_data, tmp_path, harpynet_cli):
    toy_data = shutil.copytree(toy_data, tmp_path / "data")
    (toy_data / "u001.wav").write_text("not audio")
    soundfile.write(toy_data / "u002.wav", np.zeros(16000), 16000)
    lines = (toy_data / "text").read_text(encoding="utf-8").splitlines()
    lines[3], lines[4], lines[5] = "u003" + " ninä" * 40, "u004 iu iu iu iu iu iu iu iu", "u005 字"
    lines[6] = lines[6].upper().replace("U006", "u006 [noise]") + "!"
    (toy_data / "text").write_text("\r\n".join(lines), encoding="utf-8-sig")
    options = ["--lexicon", toy_data / "words.dict", "-o", tmp_path / "m", "--no-perturb"]
    result = harpynet_cli("train", toy_data, *options)
    left_out = [line.split("left out ")[1] for line in result.stderr.splitlines() if "left" in line]
    assert [line[:4] for line in left_out] == ["u001", "u002", "u005", "u003", "u004"]
    assert "too long" in left_out[3] and "does not fit" in left_out[4]
    assert (result.exit_code, "from 25 utterances; 5 left out" in result.stdout) == (1, True)
    assert load_model(tmp_path / "m").units.phones == ("N", "SIL", "i", "u", "ä", "ʃ")


def test_wrong_calls_lose_nothing(toy_data, toy_model, tmp_path, harpynet_cli):
    def refusal(toy_data, output, lexicon=toy_data / "words.dict"):
        result = harpynet_cli("train", toy_data, "--lexicon", lexicon, "-o", output)
        return result.exit_code, result.stderr.splitlines()[-1]

    before = sorted(toy_data.iterdir())
    assert refusal(toy_data, toy_data) == (
        2,
        f"harpynet: error: {toy_data}: holds files that are not such a model's; name a new folder",
    )
    assert sorted(toy_data.iterdir()) == before
    assert "cannot be made a folder" in refusal(toy_data, toy_data / "text")[1]
    assert "has no transcripts" in refusal(toy_data / "u000.wav", tmp_path / "m")[1]
    (tmp_path / "empty.dict").write_text("")
    assert "has 0 phones" in refusal(toy_data, tmp_path / "m", tmp_path / "empty.dict")[1]

    (tmp_path / "set.jsonl").write_text(json.dumps({"audio": "missing.wav", "text": "iu"}))
    old = shutil.copytree(toy_model, tmp_path / "old")
    for output in tmp_path / "m", old:
        assert "none of the utterances" in refusal(tmp_path / "set.jsonl", output)[1]
    assert not (tmp_path / "m").exists()
    assert is_same_model(old, toy_model) and len(list(old.iterdir())) == 5


def test_a_second_run_in_a_folder_is_refused(toy_data, toy_model, tmp_path, harpynet_cli):
    folder, lexicon, refusals = tmp_path / "model", toy_data / "words.dict", []

    def start_others(stage, share):
        if not refusals:
            for other in ("train", "--lexicon", lexicon), ("adapt", "--model", toy_model):
                run = harpynet_cli(*other, toy_data, "-o", folder)
                refusals.append((run.exit_code, "another run" in run.stderr))

    train(toy_data, lexicon, folder, perturb=False, jobs=1, progress=start_others)
    assert refusals == [(2, True)] * 2
    assert (folder / "arrays.npz").read_bytes() == (toy_model / "arrays.npz").read_bytes()
