import random

import pytest
from text_files import write_files

from harpynet.corpus.sets import gather_inputs
from harpynet.corpus.utterance import ids_for_paths, made_distinct


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("paths", "ids"),
    [
        (["x/order.wav", "y/café au lait.v2.mp3"], ["order", "café au lait.v2"]),
        (["p/x/a.wav", "p/y/a.wav", "p/y/b.wav"], ["x/a", "y/a", "b"]),
        (["p/x/a.wav", "q/x/a.wav"], ["p/x/a", "q/x/a"]),
        (["a.wav", "a.flac"], ["a.wav", "a.flac"]),
        (["a.wav", "b.wav", "./a.wav", "a-2.wav"], ["a", "b", "a-3", "a-2"]),
    ],
)
def test_ids_keep_as_much_of_the_path_as_they_need(tmp_path, paths, ids):
    write_files(tmp_path, dict.fromkeys(paths, ""))
    assert [(one.id, one.path) for one in gather_inputs(paths)] == list(
        zip(ids, paths, strict=True)
    )


def test_ids_are_always_distinct():
    rng = random.Random(0)
    for _ in range(200):
        names = ["a", "a.wav", "a-2", "a.wav.wav"]
        paths = ["/" + "/".join(rng.choices(names, k=rng.randint(1, 3))) for _ in range(8)]
        assert len(set(made_distinct(ids_for_paths(paths)))) == len(paths)


def test_folders_are_searched_in_a_stable_order(tmp_path):
    names = ["in/z.WAV", "in/b/a.flac", "in/a.mp3", "in/a.txt", "in/._z.WAV", "in/.git/x.wav"]
    write_files(tmp_path, dict.fromkeys(names, ""))
    (tmp_path / "in/b/loop").symlink_to(tmp_path / "in")
    assert [(one.id, one.path) for one in gather_inputs(["in"])] == [
        ("in/a", "in/a.mp3"),
        ("b/a", "in/b/a.flac"),
        ("z", "in/z.WAV"),
    ]


def test_sets_keep_their_ids_and_bad_arguments_keep_their_place(tmp_path):
    files = {"set/wav.scp": "u1 a.wav\n", "m.csv": "id,path\nu2,a.wav\n", "bad.csv": "?\n"}
    write_files(tmp_path, files | {"empty/notes.txt": ""})
    found = gather_inputs(["set", "gone.wav", "m.csv", "-", "bad.csv", "empty", "-", "", "n" * 999])
    assert [one.id for one in found[:6]] == ["u1", "gone", "u2", "stdin", "bad", "empty"]
    assert [n for n, one in enumerate(found) if not one.problem] == [0, 2, 3]
    assert found[1].problem.startswith("gone.wav: no such file")
    assert found[3].path == "-"
