import json
from xml.etree import ElementTree

import pytest
from recordings import (
    COFFEE_GRAMMAR,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
)
from small_sets import write_set

pytestmark = pytest.mark.slow


@pytest.fixture
def tune(harpynet_cli, tmp_path):
    """Gives the saved settings and what was printed."""

    def run(data, *options, status=0):
        result = harpynet_cli("tune", data, "-o", tmp_path / "tuned.json", *options)
        assert result.exit_code == status
        return json.loads((tmp_path / "tuned.json").read_text()), " ".join(result.stdout.split())

    return run


def test_evaluate_repeats_the_figure_and_bad_weights_are_mended(
    harpynet_cli, tune, shared, tmp_path
):
    folder, lm = shared / "speech" / "an4-test", ("--lm", shared / "grammars" / "an4.arpa")
    for name in "wav.scp", "text":
        lines = (folder / name).read_text().splitlines(keepends=True)[::12]
        (tmp_path / name).write_text("".join(lines).replace(" audio/", f" {folder}/audio/"))
    (tmp_path / "start.json").write_text('{"lm_weight": 7, "word_penalty": -25}')
    plot = tmp_path / "beams.svg"
    saved, printed = tune(tmp_path, *lm, "--settings", tmp_path / "start.json", "--plot", plot)

    before, after = (
        json.loads(harpynet_cli("evaluate", tmp_path, *lm, "--json", "--settings", path).stdout)
        for path in (tmp_path / "start.json", tmp_path / "tuned.json")
    )
    assert f"Word errors {before['wer']:.2%} {after['wer']:.2%}" in printed
    assert after["wer"] < before["wer"]
    assert (saved["lm_weight"], saved["word_penalty"]) != (7, -25)
    text = " ".join(ElementTree.parse(plot).getroot().itertext())
    assert f"Ringed: --beam {saved['beam']:g} --max-active {saved['max_active']}," in text
    assert all(title in text for title in ("Word errors", "search error", "Search time"))


def test_the_threshold_comes_to_lie_between_commands_and_other_speech(harpynet_cli, tune, tmp_path):
    data = write_set(tmp_path, (ORDER, ORDER_TEXT), (DIGITS, DIGITS_TEXT))
    (tmp_path / "start.json").write_text('{"min_confidence": 0}')
    options = "--grammar", COFFEE_GRAMMAR, "--settings"
    saved, printed = tune(data, *options, tmp_path / "start.json", "--beam", 200, "--max-active", 0)
    assert "outside the grammar: 1" in printed
    assert (saved["beam"], saved["max_active"]) == (200, 0)
    heard = harpynet_cli("transcribe", data, *options, tmp_path / "tuned.json", "-f", "json").stdout
    assert [json.loads(line)["status"] for line in heard.splitlines()] == ["ok", "no-match"]


def test_slots_will_do_and_a_bad_file_is_left_out(tune, tmp_path):
    slots = {"size": "large", "drink": "latte", "milk": "soy"}
    data = write_set(tmp_path, (ORDER, slots), (tmp_path / "gone.wav", slots))
    plot = "--plot", tmp_path / "k.svg"
    saved, printed = tune(data, "--grammar", COFFEE_GRAMMAR, "--beam", "inf", *plot, status=1)
    assert "Wrong slots 0.00% 0.00%" in printed
    assert "min-confidence was left alone" in printed
    assert "too few errors" in printed
    assert saved["beam"] == "inf"
    assert saved["max_active"] < 1000


@pytest.mark.parametrize(
    ("wanted", "options", "status", "message"),
    [
        ("zebra", (), 1, "accepts none of the references"),
        ("four", ("--loss", "nan"), 2, "--loss must be"),
        ("four", ("--plot", "beams.png"), 2, "SVG"),
        ("four", ("-o", "no/such/folder/tuned.json"), 1, "cannot be written"),
    ],
)
def test_refusals(harpynet_cli, tmp_path, wanted, options, status, message):
    data, output = write_set(tmp_path, (DIGITS, wanted)), tmp_path / "tuned.json"
    result = harpynet_cli("tune", data, "--grammar", DIGITS_GRAMMAR, "-o", output, *options)
    assert (result.exit_code, result.stdout, output.exists()) == (status, "", False)
    assert message in result.stderr
