"""The HTTP routes: OpenAI's through its own client, and ours against the command line."""

import gc
import json
import logging
import multiprocessing
import shutil
import socket
import subprocess
import weakref

import numpy as np
import pytest
from neural_fakes import ToneWriter, tone_ctc, tones
from recordings import (
    COFFEE_GRAMMAR,
    DIGITS,
    DIGITS_GRAMMAR,
    DIGITS_TEXT,
    ORDER,
    ORDER_TEXT,
    hiss,
    recognizer,
    samples_of,
)
from serving import (
    LOOPBACK,
    PATIENCE,
    client_of,
    encoded,
    events_of,
    http,
    message_of,
    pcm,
    serving,
    transcribe,
    vosk_answers,
    wait_until,
)

import harpynet
from harpynet.output.writers import FORMATS
from harpynet.server.compiling import CompilerProcess
from harpynet.server.workers import divert_notices
from harpynet.storage.bundled import cache_folder

pytestmark = pytest.mark.slow

openai = pytest.importorskip("openai", reason="needs the test extra")
hypothesis = pytest.importorskip("hypothesis", reason="needs the test extra")
jsonschema = pytest.importorskip("jsonschema", reason="needs the test extra")
from_schema = pytest.importorskip("hypothesis_jsonschema").from_schema
strategies = hypothesis.strategies

TWO_ORDERS = encoded(np.concatenate([samples_of(ORDER), hiss(2), samples_of(ORDER)]))
CODE = "[Code]\n$digit{first} two (seven | eleven) one (0..9){last}"
# A sentence of 216,000 words, which takes about ten seconds to compile.
SLOW_GRAMMAR = (
    f"#JSGF V1.0; grammar g; <a> = {'(yes | no) ' * 60}; <b> = {'<a> ' * 60}; "
    f"public <c> = {'<b> ' * 60};"
)


def test_openai_formats_hold_what_the_command_line_prints(served, harpynet_cli):
    for format in "text", "srt", "vtt":
        printed = harpynet_cli("transcribe", ORDER, "--grammar", COFFEE_GRAMMAR, "-f", format)
        assert transcribe(served, ORDER, response_format=format) == printed.stdout
    plain = transcribe(served, ORDER, language="en-US", temperature=0.2, include=["logprobs"])
    assert plain.text == " ".join(entry.token for entry in plain.logprobs) == ORDER_TEXT
    assert len(client_of(served).models.list().data) == 1


def test_openai_segments_and_word_times(served):
    words = served.post(TWO_ORDERS).json()["words"]
    verbose = transcribe(
        served,
        TWO_ORDERS,
        response_format="verbose_json",
        timestamp_granularities=["word", "segment"],
    )
    assert [(word.word, word.start, word.end) for word in verbose.words] == [
        (word["word"], word["start"], word["end"]) for word in words
    ]
    spans = [(ORDER_TEXT, words[n]["start"], words[n + 8]["end"]) for n in (0, 9)]
    diarized = transcribe(served, TWO_ORDERS, response_format="diarized_json")
    for answer in verbose, diarized:
        assert [(part.text, part.start, part.end) for part in answer.segments] == spans
    assert verbose.language == "en"
    assert transcribe(served, encoded(hiss(1)), response_format="verbose_json").segments == []


def test_openai_stream(served):
    *deltas, done = transcribe(served, TWO_ORDERS, stream=True)
    assert [event.delta for event in deltas] == [ORDER_TEXT, f" {ORDER_TEXT}"]
    assert (done.type, done.text) == ("transcript.text.done", f"{ORDER_TEXT} {ORDER_TEXT}")


@pytest.mark.parametrize(
    ("audio", "fields", "cause"),
    [
        (b"", {}, "is empty"),
        (b"not audio", {"stream": True}, "is text, not audio"),
        (ORDER, {"response_format": "doc"}, "response_format: Input should be"),
        (ORDER, {"language": "de"}, "the model is for en, not 'de'"),
        (ORDER, {"languages": ["de", "fr"]}, "the model is for en, not 'de'"),
    ],
)
def test_openai_errors_are_not_tried_again(served, audio, fields, cause):
    with pytest.raises(openai.BadRequestError) as caught:
        transcribe(served, audio, **fields)
    assert cause in caught.value.body["message"]


def test_openai_clients_are_told_of_a_truncated_file(served):
    whole = encoded(np.tile(np.append(samples_of(ORDER), hiss(1)), 3), format="FLAC")
    cut = whole[: len(whole) * 2 // 5]
    create = client_of(served).audio.transcriptions.with_raw_response.create
    for format in "text", "srt", "vtt", "json", "verbose_json":
        answer = create(model="", file=cut, response_format=format)
        assert "truncated" in json.loads(answer.headers["Harpynet-Notices"])[0]
    *_, done = transcribe(served, cut, stream=True)
    for told in answer.parse(), done:
        assert told.text.startswith(ORDER_TEXT) and "truncated" in told.warnings[0]
    answer = create(model="", file=ORDER)
    assert "Harpynet-Notices" not in answer.headers and "warnings" not in answer.text


def test_our_stream_tells_of_each_utterance_and_ends_with_the_result(served):
    fields = {"formats": FORMATS, "paragraphs": True}
    start, *utterances, last = events_of(served.post(TWO_ORDERS, stream=True, **fields))
    result = served.post(TWO_ORDERS, **fields).json()
    assert start == {"type": "start", "duration": result["duration"], "model": "en-us"}
    assert [one["utterance"]["text"] for one in utterances] == [ORDER_TEXT] * 2
    assert last == {"type": "result", "result": result}
    assert [(one["text"], one["n_words"]) for one in result["paragraphs"]] == [(ORDER_TEXT, 9)] * 2
    assert {*result["formats"]} == {*served.get("/v1/info").json()["formats"]} == {*FORMATS}


def test_an_upload_gives_the_command_lines_result(served, harpynet_cli, monkeypatch, tmp_path):
    monkeypatch.chdir(DIGITS.parent)
    (grammar := tmp_path / "code.ini").write_text(CODE)
    (digits := tmp_path / "digits").write_text("six\nfour")
    (text := tmp_path / "text.txt").write_text(DIGITS_TEXT)
    lists = json.dumps({"digit": ["six", "four"]})
    for fields, (command, *arguments) in [
        ({}, ["transcribe", "--grammar", COFFEE_GRAMMAR]),
        (
            {"grammar": CODE, "lists": lists, "nbest": 3},
            ["transcribe", "--grammar", grammar, "--list", f"digit={digits}", "--nbest", 3],
        ),
        (
            {"keywords": ["Seven one\r\n\r\nhello world", "large latte"]},
            ["spot", *(f"--keyword={one}" for one in ("Seven one", "hello world", "large latte"))],
        ),
        ({"transcript": DIGITS_TEXT}, ["align", text]),
    ]:
        printed = harpynet_cli(command, DIGITS.name, *arguments, "-f", "json").stdout
        assert served.post(DIGITS, **fields).json() == json.loads(printed)


def test_a_grammar_may_come_as_a_file_saved_on_windows(served):
    saved = DIGITS_GRAMMAR.read_text("utf-8").replace("\n", "\r\n").encode("utf-16")
    answer = served.post(DIGITS, files={"grammar": ("digits.jsgf", saved)}, formats="srt").json()
    result = recognizer(grammar=DIGITS_GRAMMAR).transcribe(DIGITS)
    assert answer["formats"] == {"srt": harpynet.render(result, "srt")}
    refused = served.post(DIGITS, files={"grammar": ("a.txt", b"RIFF\0\0")})
    assert "is not UTF-8" in message_of(refused, 400)


def test_a_clients_words_are_told_to_it_and_neither_logged_nor_kept(served):
    before = set(cache_folder().glob("network-*"))
    logged, handler = [], logging.Handler()
    handler.emit = logged.append
    logging.getLogger("harpynet").addHandler(handler)
    try:
        divert_notices()
        answer = served.post(DIGITS, grammar=f"{DIGITS_TEXT}\nzorblatt", lists='{"spare": []}')
    finally:
        logging.getLogger("harpynet").removeHandler(handler)
    unused, guessed = json.loads(answer.headers["Harpynet-Notices"])
    assert (answer.json()["text"], logged) == (DIGITS_TEXT, [])
    assert "no list 'spare'" in unused and "guessed how to say zorblatt" in guessed
    new = set(cache_folder().glob("network-*")) - before
    assert not any(b"zorblatt" in path.read_bytes() for path in new)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"grammar": "#JSGF V1.0; grammar g; import <digits.*>; public <a> = x;"}, "only a file"),
        ({"grammar": "#JSGF V1.0; grammar g; public <a> = <digits.digits>;"}, "only a file"),
        ({"grammar": "[A]\n$digits.jsgf"}, "needs the list"),
        ({"grammar": "$a", "lists": json.dumps({"a": str(DIGITS_GRAMMAR)})}, "lists.a: Input"),
        ({"lists": json.dumps({"a": ["$another"]})}, "cannot name another list"),
        ({"lists": "room=rooms.txt"}, "lists: expected value"),
        ({"grammar": "yes", "transcript": "yes"}, "send no grammar"),
        ({"grammar": "yes", "keywords": "yes"}, "send no grammar"),
        ({"grammar": "#JSGF V1.0; grammar g;\npublic <a> = (yes;"}, "the grammar:2"),
        *(({name: "en-us"}, f"{name}: Extra") for name in ("lm", "network", "lexicon")),
        ({"model": "en-us-hybrid"}, "the server has en-us, and loads no other"),
    ],
)
def test_a_request_cannot_name_a_file(served, fields, cause):
    assert cause in message_of(served.post(DIGITS, **fields), 400)


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"grammar": "yes\n" * 300_000}, "1024KB"),
        ({"transcript": "yes " * 30_000}, "100000 characters"),
        ({"transcript": " ".join(map(str, range(8000)))}, "30,000 characters"),
        ({"keywords": "yes\n" * 101}, "100 phrases"),
        ({"nbest": 101}, "100"),
    ],
    ids=["grammar", "transcript", "words", "keywords", "nbest"],
)
def test_a_field_past_its_limit_is_refused(served, fields, limit):
    assert limit in message_of(served.post(DIGITS, **fields), 400)


def test_a_recogniser_that_is_no_longer_kept_is_freed(served):
    kept = served.server._service._chooser._kept
    gc.disable()  # as it all but is, by a few objects that hold much
    try:
        kept.clear()
        served.post(DIGITS, min_confidence=0.01)
        parts = weakref.ref(kept.popitem()[1].recognizer.parts)
        wait_until(lambda: served.post(DIGITS) and parts() is None)
    finally:
        gc.enable()


def test_a_path_is_only_text(served, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "phrases").write_text("seven one")
    assert served.post(DIGITS, keywords="phrases").json()["status"] == "no-match"
    assert served.post(DIGITS, grammar=str(DIGITS_GRAMMAR)).json()["status"] == "no-match"
    by_name = http().post(f"{served.url}/v1/recognize", data={"file": str(ORDER)})
    assert message_of(by_name, 400).startswith("file: ")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_ffmpeg_reads_an_upload_and_nothing_that_it_names(served, tmp_path):
    video = tmp_path / "order.ts"
    subprocess.run(["ffmpeg", "-v", "error", "-i", ORDER, video], check=True)
    assert served.post(video).json()["text"] == ORDER_TEXT
    with socket.create_server((LOOPBACK, 0)) as mock:
        for target in video, f"http://{LOOPBACK}:{mock.getsockname()[1]}/order.ts":
            for name, text in {
                "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{target}\n#EXT-X-ENDLIST",
                "a.ffconcat": f"ffconcat version 1.0\nfile '{target}'\n",
            }.items():
                (playlist := tmp_path / name).write_text(text)
                assert message_of(served.post(playlist), 400)
        mock.setblocking(False)
        with pytest.raises(BlockingIOError):
            mock.accept()


def test_lists_replace_the_servers_own_for_one_request(tmp_path):
    (grammar := tmp_path / "code.txt").write_text("$digit two seven $ending")
    lists = {"digit": ["hello world"], "ending": ["one nine"]}
    with serving({"model": tone_ctc(), "grammar": grammar, "lists": lists}) as served:
        audio = encoded(tones(0.5, DIGITS_TEXT, 0.5))
        assert served.post(audio, lists='{"digit": ["four"]}').json()["text"] == DIGITS_TEXT
        assert served.post(audio).json()["text"] != DIGITS_TEXT


def test_a_model_that_writes_text_gets_the_language_and_the_prompt():
    class Listening(ToneWriter):
        def encode(self, samples, hints):
            given.append(hints)
            return super().encode(samples, hints)

    given, samples = [], tones(0.5, "ola", 0.5)
    with serving({"model": Listening()}) as served:
        assert transcribe(served, encoded(samples), language="pt", prompt="Oi.").text == "Ola."
        assert (given[-1].language, given[-1].prompt) == ("pt", "Oi.")
        for languages, hint in (["es"], "es"), (["es", "pt"], "auto"):
            transcribe(served, encoded(samples), languages=languages)
            assert given[-1].language == hint
        transcribe(served, encoded(samples), keywords=["Anya", "Cape Wrath"])
        assert given[-1].prompt == "Anya, Cape Wrath."
        assert vosk_answers(served, [pcm(samples)], {"sample_rate": 16000})[-1]["text"] == "Ola."
        assert "network" in message_of(served.post(encoded(samples), grammar="ola"), 400)


@pytest.mark.parametrize("path", ["/v1/recognize", "/v1/audio/transcriptions"])
def test_whatever_is_sent_gets_an_answer_that_openapi_describes(served, path):
    described = served.get("/openapi.json").json()
    operation, parts = described["paths"][path]["post"], {"components": described["components"]}
    name = operation["requestBody"]["content"]["multipart/form-data"]["schema"]["$ref"]
    fields = described["components"]["schemas"][name.rpartition("/")[2]]["properties"]
    values = {name: from_schema(schema) for name, schema in fields.items() if name != "file"}
    sound = encoded(samples_of(DIGITS)[:12000])
    damaged = strategies.tuples(strategies.integers(0, 48), strategies.binary(max_size=4)).map(
        lambda change: sound[: change[0]] + change[1] + sound[change[0] + len(change[1]) :]
    )
    field = strategies.sampled_from(sorted(values)).flatmap(
        lambda name: strategies.tuples(strategies.just(name), values[name] | strategies.text())
    )

    @hypothesis.settings(
        max_examples=25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategies.just(sound) | damaged, strategies.lists(field, max_size=3))
    def check(audio, pairs):
        form = {name: json.dumps(v) if isinstance(v, dict) else v for name, v in pairs}
        answer = http().post(served.url + path, files={"file": audio}, data=form)
        assert answer.status_code < 500
        reply = operation["responses"]["200" if answer.is_success else "4XX"]
        kind = answer.headers["content-type"].partition(";")[0]
        schema = reply["content"][kind].get("schema", {})
        if kind == "application/json":
            jsonschema.Draft202012Validator({**schema, **parts}).validate(answer.json())

    check()


def test_a_slow_grammar_is_stopped_at_the_limit_or_when_its_client_goes(served, monkeypatch):
    """It comes last, since the next grammar would have to wait for a new process."""

    def answer_within(self, pipe):
        monkeypatch.setattr(self, "_time_limit", time_limits.pop())
        processes.append(self._running[0].pid)
        return answer_of(self, pipe)

    def is_running(pid):
        return pid in [child.pid for child in multiprocessing.active_children()]

    time_limits, processes, answer_of = [0.1, 10 * PATIENCE], [], CompilerProcess._answer
    monkeypatch.setattr(CompilerProcess, "_answer", answer_within)
    monkeypatch.setattr("harpynet.server.compiling._GRACE_SECONDS", 0)
    with served.websocket() as connection:
        connection.send(json.dumps({"config": {"grammar": SLOW_GRAMMAR}}))
        connection.send(TWO_ORDERS)
        wait_until(lambda: processes)
        assert is_running(processes[0])
    served.wait_for(streams=0)
    assert "0.1 s (--max-compile-time)" in message_of(
        served.post(TWO_ORDERS, grammar=SLOW_GRAMMAR), 413
    )
    assert len(set(processes)) == 2 and not any(map(is_running, processes))
