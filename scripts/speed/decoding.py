"""The parts of benchmark.py that time decoding alone: one core, loaded models, audio in memory.
`processes` alone counts the start-up too.

Decoders take turns on each utterance, so that a change in the machine's speed hits them alike.
"""

import collections
import compileall
import contextlib
import dataclasses
import json
import time
from pathlib import Path

import numpy as np
import soundfile

import harpynet
from common import pocketsphinx_peer as peer
from common import speech_sets as sets
from common import whisper_peer
from harpynet.language.ngram.model import ngram_automaton
from harpynet.language.ngram.reader import read_ngram
from harpynet.network.storage import write_network
from speed.processes import HARPYNET, PYTHON, run

HYBRID = "en-us-hybrid"


class Stopwatch(collections.Counter):
    """Processor seconds, by name."""

    @contextlib.contextmanager
    def __call__(self, name):
        began = time.process_time()
        yield
        self[name] += time.process_time() - began


def ours(**options):
    recognizer = harpynet.Recognizer(jobs=1, **options)
    return lambda pcm: recognizer.transcribe(np.frombuffer(pcm, "<i2"), sets.RATE).text


def theirs(**settings):
    decoder = peer.decoder(**settings)
    return lambda pcm: peer.transcribe(decoder, pcm)


def race(clips, decoders):
    """Each decoder's texts, and its time as a fraction of real time."""
    texts, watch = collections.defaultdict(list), Stopwatch()
    for decode in decoders.values():
        decode(sets.pcm(clips[-1].samples)[: 4 * sets.RATE])
    for pcm in (sets.pcm(clip.samples) for clip in clips):
        for name, decode in decoders.items():
            with watch(name):
                texts[name].append(decode(pcm))
    return texts, {name: seconds / sets.seconds(clips) for name, seconds in watch.items()}


def dictation(data, step=1):
    clips = sets.load(data, "libri-dev", step)
    decoders = {"en-us": ours(), HYBRID: ours(model=HYBRID), "PocketSphinx": theirs(**peer.FAST)}
    yield from _dictation_race(clips, decoders, "PocketSphinx")


def processes(data, scratch, step=1):
    """Whole processes, on the same WAV files. Ours runs before the peer and after it."""
    clips = sets.load(data, "libri-dev", step)
    paths = [scratch / f"utterance-{index}.wav" for index in range(len(clips))]
    for path, clip in zip(paths, clips, strict=True):
        soundfile.write(path, clip.samples, sets.RATE)
    compileall.compile_dir(Path(harpynet.__file__).parent, quiet=1)  # as pip does
    transcribe = [*HARPYNET, "transcribe", "-j", 1, "--model", "en-us", "-f", "json"]
    run(*transcribe, paths[0])  # fills the cache
    before, rival = run(*transcribe, *paths), run(*PYTHON, peer.__file__, "fast", *paths)
    seconds = (before.cpu + run(*transcribe, *paths).cpu) / 2
    texts = [json.loads(line)["text"] for line in before.output.splitlines()]
    yield f"PocketSphinx: WER {sets.wer(clips, rival.output.splitlines()):.1%}, {rival.cpu:.1f} s"
    yield (
        f"en-us: WER {sets.wer(clips, texts):.1%}, {seconds:.1f} s, "
        f"{rival.cpu / seconds:.2f} times as fast, start-up included"
    )


def whisper(data, scratch, step=1):
    decoders = {HYBRID: ours(model=HYBRID), "faster-whisper": whisper_peer.transcriber(scratch)}
    yield from _dictation_race(sets.load(data, "libri-dev", 2 * step), decoders, "faster-whisper")


def ctc(data, step=1):
    # Imported late, so that the limit of one thread spares PyTorch, whose work is not timed here.
    from speed.ctc import public_speed

    yield from public_speed(data, step)


def _dictation_race(clips, decoders, rival):
    texts, times = race(clips, decoders)
    for name in texts:
        yield (
            f"{name}: WER {sets.wer(clips, texts[name]):.1%}, {times[name]:.4f} of real time, "
            f"{times[rival] / times[name]:.2f} times as fast as {rival}"
        )


def commands(data, step=1):
    clips, path = sets.load(data, "coffee-dev", step), data / "grammars" / "coffee.jsgf"
    decoder, grammar = peer.grammar_decoder(path), harpynet.read_grammar(path)
    decoders = {
        "en-us": ours(grammar=path),
        HYBRID: ours(model=HYBRID, grammar=path),
        "PocketSphinx": lambda pcm: peer.transcribe(decoder, peer.endpointed(pcm)),
    }
    texts, times = race(clips, decoders)

    def is_right(clip, text):
        tags = grammar.tags(text.split()) if grammar.accepts(text) else ()
        return sets.is_right(clip, text, {tag.name: tag.value for tag in tags})

    for name in texts:
        right = np.mean(list(map(is_right, clips, texts[name])))
        ratio = times["PocketSphinx"] / times[name]
        fraction = f"{times[name]:.4f} of real time"
        yield f"{name}: {right:.1%} right, {fraction}, {ratio:.2f} times as fast"


def vocabulary(data, scratch, step=1):
    """The bundled trigram, with all but its likeliest words left out."""
    clips, model = sets.load(data, "libri-dev", 5 * step), harpynet.load_model("en-us")
    ngram = read_ngram(model.ngram_path)
    automaton = ngram_automaton(ngram)
    spoken = model.pronouncer().pronounce(automaton.words).pronunciations
    words = sorted(spoken, key=ngram.cost_of)
    for size in 10, 100, 1000, 10_000, len(words):
        kept = {word: spoken[word] for word in words[:size]}
        network = harpynet.compile_network(automaton, kept, model.units)
        write_network(dataclasses.replace(network, left_out=()), scratch / "network")
        texts, times = race(clips, {size: ours(network=scratch / "network")})
        yield (
            f"{size:,} words: {len(network.tables.arcs):,} arcs, {len(network.columns):,} senones, "
            f"WER {sets.wer(clips, texts[size]):.1%}, {times[size]:.4f} of real time"
        )
