"""With no model named, the job chooses. The hub is a mock, and a toy takes Granite's place."""

import dataclasses
import json
import shutil

import pytest
from neural_fakes import tone_pieces, tones
from recordings import (
    COFFEE_GRAMMAR,
    DICTATION,
    DICTATION_TEXT,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    ORDER,
    RATE,
    ROOT,
    samples_of,
)
from small_sets import write_set

from harpynet import InputError, OptionError, Recognizer, load_model, trace
from harpynet.batch.run import for_batch, run_batch, unfinished
from harpynet.corpus.sets import gather_inputs
from harpynet.models.ctc.granite import model as granite
from harpynet.models.transfer import File
from harpynet.network.storage import write_network
from harpynet.results.result import Result
from harpynet.storage.bundled import bundled_ngram_path

STORED, HYBRID = ROOT / "tests" / "stored", "en-us-hybrid"
TONES = tones(0.3, "the cat", 0.3)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_model_named", "hub")]


@pytest.fixture
def hub(mock_hub, monkeypatch):
    """It refuses, and Granite is pinned to files that no cache has prepared."""
    files = {name: File("0" * 64, 1) for name in granite.PUBLISHED.files}
    monkeypatch.setattr(granite, "PUBLISHED", dataclasses.replace(granite.PUBLISHED, files=files))
    mock_hub.fault = 503
    return mock_hub


def offer_toy(monkeypatch):
    """Returns a list that grows each time that the toy is loaded."""
    loads = []

    def load(*arguments):
        loads.append(toy := tone_pieces())
        object.__setattr__(toy, "languages", granite.GraniteModel.languages)
        return toy

    monkeypatch.setattr(granite, "load_granite", load)
    return loads


@pytest.fixture
def loads(monkeypatch):
    return offer_toy(monkeypatch)


def model_of(run):
    assert run.exit_code == 0, run.stderr
    return json.loads(run.stdout.splitlines()[-1])["model"]


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({}, "granite"),
        ({"hotwords": ["Anya"], "language": "English"}, "granite"),
        ({"lm": STORED / "model-1" / "transcripts.arpa"}, "granite"),
        ({"grammar": DIGITS_GRAMMAR, "language": "pt-BR"}, "granite"),
        ({"grammar": DIGITS_GRAMMAR, "language": "en_GB"}, HYBRID),
        ({"keywords": ["seven one"]}, HYBRID),
        ({"wake": ["lazy dog"]}, HYBRID),
        ({"lexicon": ROOT / "models" / "an4" / "lexicon.dict"}, HYBRID),
        ({"pause_cost": 0}, HYBRID),
        ({"lm": bundled_ngram_path().with_name("en-us-phone.lm.bin")}, HYBRID),
        ({"grammar": DIGITS_GRAMMAR, "adapt": True}, "en-us"),
        ({"network": STORED / "digits-1.net"}, "en-us"),
        ({"network": STORED / "hybrid-2.net"}, HYBRID),
        ({"grammar": DIGITS_GRAMMAR, "settings": STORED / "settings-1.json"}, "en-us"),
        ({"settings": STORED / "settings-2.json"}, HYBRID),
    ],
)
def test_the_rule(options, model, loads, monkeypatch):
    if model == "granite":  # whose networks would be compiled for nothing
        monkeypatch.setattr("harpynet.recognition.parts.Parts.check", lambda self: None)
    assert Recognizer(**options).parts.model_name == model
    assert len(loads) == (model == "granite")


def test_granite_is_loaded_once_and_only_to_dictate(loads):
    recognizer = Recognizer()
    commands = recognizer.with_options(grammar=DIGITS_GRAMMAR)
    assert recognizer.align(DIGITS, DIGITS_TEXT).model == HYBRID
    assert trace(recognizer, samples_of(DIGITS)[:8000], RATE).result.model == HYBRID
    assert commands.model is recognizer.for_job("align").model
    assert not loads
    assert commands.with_options(grammar=None).transcribe(TONES, RATE).model == "granite"
    assert [recognizer.model, recognizer.with_options(nbest=2).model] == 2 * loads
    assert recognizer.align(DIGITS, DIGITS_TEXT).model == HYBRID


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lm": ROOT / "README.md"}, InputError, "README.md"),
        ({"grammar": "missing.jsgf", "language": "de"}, InputError, "missing.jsgf"),
        ({"network": ROOT / "README.md"}, InputError, "is damaged"),
        ({"network": STORED / "letters-1.net"}, InputError, "another model"),
        ({"prompt": "Hello."}, OptionError, "goes with Whisper"),
        ({"device": "gpu"}, OptionError, "try cpu or cuda"),
        ({"language": "zh"}, OptionError, "knows en, de, es, fr, it, ja, pt, and not 'zh'"),
        ({"language": "zh", "model": "granite"}, OptionError, "knows en, de"),
        ({"language": "de", "model": HYBRID}, OptionError, "use --model granite"),
        ({"language": "de", "pause_cost": 3}, OptionError, "--pause-cost"),
    ],
)
def test_a_fault_is_reported_at_once_with_no_download(options, error, message, hub):
    with pytest.raises(error, match=message):
        Recognizer(**options)
    assert not hub.requests


def test_a_mistyped_recording_starts_no_download(harpynet_cli, hub):
    run = harpynet_cli("transcribe", "missing.wav")
    assert (run.exit_code, run.stderr.count("\n"), hub.requests) == (1, 1, [])


@pytest.mark.parametrize("name", ["de", "DE", "German", "Deutsch", "de-AT", "de_DE.UTF-8"])
def test_a_language_is_a_code_a_name_or_a_locale(name):
    assert Recognizer(language=name).options.language_code == "de"


def test_the_environment_names_a_model_in_python_too(monkeypatch):
    monkeypatch.setenv("HARPYNET_MODEL", "en-us")
    assert Recognizer(grammar=DIGITS_GRAMMAR).parts.model_name == "en-us"
    assert Recognizer(load_model()).parts.model_name == "en-us"
    assert Recognizer(HYBRID).parts.model_name == HYBRID
    monkeypatch.setenv("HARPYNET_MODEL", "")
    assert Recognizer(grammar=DIGITS_GRAMMAR).parts.model_name == HYBRID


def test_commands_that_do_not_dictate_never_ask_for_granite(harpynet_cli, hub, tmp_path):
    (text := tmp_path / "said.txt").write_text(DIGITS_TEXT)
    archive, grammar = tmp_path / "digits.ark", ("--grammar", DIGITS_GRAMMAR)
    for command in ["lexicon", "tomato"], ["grammar", "check", DIGITS_GRAMMAR]:
        assert harpynet_cli(*command).exit_code == 0
    assert harpynet_cli("features", DIGITS, "-o", archive).exit_code == 0
    assert model_of(harpynet_cli("transcribe", archive, "-f", "json")) == "en-us"
    assert model_of(harpynet_cli("transcribe", archive, *grammar, "-f", "json")) == "en-us"
    assert model_of(harpynet_cli("align", DIGITS, text, "-f", "json")) == HYBRID
    assert model_of(harpynet_cli("spot", DIGITS, "--keyword", "seven one", "-f", "json")) == HYBRID
    assert model_of(harpynet_cli("trace", DIGITS, "--end", 0.5, "--paths", 1, "--json")) == HYBRID
    assert not hub.requests


def test_the_hybrid_stands_in_and_one_line_says_why(harpynet_cli):
    run = harpynet_cli("transcribe", DICTATION, DICTATION, "-f", "json")
    results = [json.loads(line) for line in run.stdout.splitlines()]
    assert {(one["model"], one["text"]) for one in results} == {(HYBRID, DICTATION_TEXT)}
    (line,) = run.stderr.splitlines()
    assert "Granite Speech: cannot be downloaded" in line
    assert "status 503); using en-us-hybrid" in line


def test_the_hub_is_asked_once(hub, caplog):
    recognizer = Recognizer()
    assert recognizer.model is recognizer.with_options(hotwords=["Anya"]).model
    assert (len(hub.requests), caplog.text.count("using en-us-hybrid")) == (1, 1)
    assert Recognizer(load_model()).parts.model_name == HYBRID


def test_only_a_default_for_english_gives_way(harpynet_cli, tmp_path, monkeypatch):
    (settings := tmp_path / "tuned.json").write_text('{"version": 2, "model": "granite"}')

    def error(*options):
        run = harpynet_cli("transcribe", DICTATION, *options)
        assert (run.exit_code, run.stdout, "status 503" in run.stderr) == (1, "", True)
        return run.stderr

    assert "--language de needs it" in error("--language", "German")
    assert "harpynet models get granite -o FOLDER" in error("-m", "granite")
    error("--settings", settings)
    monkeypatch.setenv("HARPYNET_MODEL", "granite-fast")
    error()


def test_a_batch_is_not_resumed_with_another_model(tmp_path, monkeypatch):
    monkeypatch.setattr("harpynet.batch.journal.cache_folder", lambda: tmp_path)
    utterances = gather_inputs([DICTATION, DIGITS])
    batch = run_batch(Recognizer(jobs=1), utterances)
    assert next(batch).model == HYBRID
    batch.close()
    assert "dictation" not in unfinished(Recognizer(), utterances, "transcribe")
    offer_toy(monkeypatch)
    assert unfinished(Recognizer(), utterances, "transcribe") == ["dictation", "digits"]


def test_workers_are_told_the_model_that_the_client_settled_on(tmp_path, monkeypatch):
    utterances = gather_inputs([DICTATION])
    assert for_batch(Recognizer(), utterances, "transcribe").parts.portable()["model"] == HYBRID
    offer_toy(monkeypatch)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "granite").mkdir()
    settled = for_batch(Recognizer(), utterances, "transcribe")
    assert settled.parts.portable()["model"] == "granite"


def test_what_is_stored_names_its_model(harpynet_cli, tmp_path):
    network, settings = tmp_path / "digits.net", tmp_path / "tuned.json"
    data, grammar = write_set(tmp_path, (samples_of(DIGITS), DIGITS_TEXT)), DIGITS_GRAMMAR
    harpynet_cli("compile", "--grammar", grammar, "-o", network)
    held = "--beam", 90, "--max-active", 500, "--lm-weight", 1, "--word-penalty", 0
    tuned = harpynet_cli("tune", data, "--grammar", grammar, *held, "-o", settings, "--json")
    assert model_of(tuned) == json.loads(settings.read_text())["model"] == HYBRID
    assert model_of(harpynet_cli("evaluate", data, "--network", network, "--json")) == HYBRID
    other = harpynet_cli("transcribe", DIGITS, "--settings", settings, "-m", "en-us")
    assert "was tuned for en-us-hybrid" in other.stderr


def test_an_older_network_is_known_by_its_units(tmp_path):
    write_network(Recognizer(HYBRID, grammar=DIGITS_GRAMMAR).network, tmp_path / "old.net")
    assert Recognizer(network=tmp_path / "old.net").transcribe(DIGITS).model == HYBRID


def test_a_network_and_its_model_s_folder_move_together(harpynet_cli, tmp_path, monkeypatch, hub):
    shutil.copytree(STORED / "model-1", tmp_path / "old" / "toy")
    monkeypatch.chdir(tmp_path / "old")
    assert harpynet_cli("compile", "-m", "toy", "-o", "toy.net").exit_code == 0
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").rename("new")
    result = Recognizer(network="new/toy.net").transcribe(STORED / "toy.flac")
    assert (result.status, result.model.replace("\\", "/")) == ("ok", "new/toy")
    shutil.rmtree("new/toy")
    with pytest.raises(InputError, match="toy, which is not here; give --model"):
        Recognizer(network="new/toy.net")
    assert not hub.requests


def test_every_result_names_its_model():
    recognizer, samples = Recognizer(grammar=COFFEE_GRAMMAR), samples_of(ORDER)
    with recognizer.stream(RATE) as stream:
        results = [stream.feed(samples), final := stream.finish(), *final.utterances]
    results += [whole := recognizer.transcribe(ORDER), *whole.utterances]
    results.append(recognizer.transcribe(ORDER, channel="each"))
    results.append(Result.from_dict(whole.to_dict()))
    results += run_batch(recognizer, gather_inputs([ORDER, "missing.wav"]))
    assert {result.model for result in results} == {HYBRID}
    assert Recognizer(tone_pieces()).transcribe(TONES, RATE).model is None


def test_a_server_keeps_the_model_that_it_started_with(loads):
    from serving import encoded, message_of, serving

    with serving({"model": None}) as served:
        assert served.get("/v1/models").json()["data"][0]["id"] == "granite"
        heard = served.post(encoded(TONES), grammar="the cat\nthe dog", language="German").json()
        assert (heard["model"], heard["text"], len(loads)) == ("granite", "the cat", 1)
        number = "#JSGF V1.0; grammar g; public <n> = (1..9) {n};"
        heard = served.post(encoded(tones(0.3, "drei", 0.3)), grammar=number, language="de").json()
        assert heard["values"] == {"n": 3}
        assert "is for en, de" in message_of(served.post(encoded(TONES), language="zh"), 400)
