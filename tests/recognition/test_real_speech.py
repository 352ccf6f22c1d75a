"""Accuracy on public test sets must not slip. docs/accuracy.md has the figures themselves."""

import json

import pytest
from recordings import RATE, samples_of

from harpynet import Recognizer

pytestmark = pytest.mark.slow

AN4 = "--lm grammars/an4.arpa"
AN4_MODEL = f"{AN4} --lexicon grammars/an4.dic --model sphinx-models"


@pytest.fixture
def evaluate(harpynet_cli, shared, monkeypatch):
    monkeypatch.chdir(shared)
    return lambda arguments: json.loads(
        harpynet_cli("evaluate", "--json", *arguments.split()).stdout
    )


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        ("speech/libri-dev", 0.31),
        (f"speech/an4-test {AN4}", 0.23),
        (f"speech/an4-test {AN4_MODEL}/an4_ci_cont", 0.40),  # PocketSphinx has 0.388
        (f"speech/an4-test {AN4_MODEL}/hub4wsj_sc_8k", 0.31),  # and 0.301
        ("speech/commands-dev --grammar grammars/commands.jsgf --min-confidence 0", 0.09),
        ("speech/digits-test --grammar grammars/digit.jsgf --min-confidence 0", 0.24),
    ],
)
def test_word_error_rate(evaluate, arguments, limit):
    assert evaluate(arguments)["wer"] <= limit


def test_coffee_orders_and_rejection(evaluate):
    coffee = "--grammar grammars/coffee.jsgf"
    forced = evaluate(f"speech/coffee-dev {coffee} --min-confidence 0")["slot_accuracy"]
    assert forced >= 0.96
    assert evaluate(f"speech/coffee-dev {coffee}")["slot_accuracy"] >= forced - 0.02
    assert evaluate(f"speech/commands-dev {coffee}")["statuses"].get("ok", 0) <= 0.02 * 400


def test_a_murmur_after_an_order_is_no_second_order(shared):
    orders = Recognizer(grammar=shared / "grammars" / "coffee.jsgf")
    (path,) = (shared / "speech" / "coffee-dev").rglob("75f7e24e*")
    assert orders.transcribe(path).text == "can i have an iced mocha with a bit of sugar"


def test_kitchen_noise_is_seldom_a_command(shared):
    commands = Recognizer(grammar=shared / "grammars" / "commands.jsgf")
    clips = samples_of(shared / "speech" / "kitchen-noise.flac")[: 120 * RATE].reshape(30, -1)
    assert sum(bool(commands.transcribe(clip, RATE).words) for clip in clips) <= 1
