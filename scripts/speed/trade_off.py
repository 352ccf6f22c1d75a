"""The part of benchmark.py that draws errors against time, for every model and peer."""

import numpy as np

import harpynet
from common import CLONE, granite_peers, whisper_peer
from common import pocketsphinx_peer as peer
from common import speech_sets as sets
from speed.decoding import HYBRID, ours, race, theirs
from speed.granite import quickest_precision

PLOT = CLONE / "docs" / "trade-off.svg"
NARROWER = {"en-us": (80, 1500), HYBRID: (60, 1000)}  # a beam, and the most active paths
MODELS = ["granite", "granite-fast", HYBRID, "en-us"]
MODELS += ["nvidia/parakeet-ctc-0.6b", "facebook/wav2vec2-base-960h", "openai/whisper-tiny"]


def trade_off(data, scratch, step=3, gguf=None):
    """On home recordings. The peers' names end in a star."""
    clips, decoders = sets.load(data, "voice-dev", step), {}
    for model in MODELS:
        decoders[model.rpartition("/")[2]] = ours(model=model)
    for model, (beam, k) in NARROWER.items():
        decoders[f"{model}, Δ {beam}"] = ours(model=model, beam=beam, max_active=k)
    if gguf:
        decoders["transcribe.cpp*"] = _on_pcm(granite_peers.transcribe_cpp(gguf))
    decoders["transformers*"] = _on_pcm(granite_peers.transformers(quickest_precision()))
    decoders["faster-whisper*"] = whisper_peer.transcriber(scratch)
    decoders["PocketSphinx, fast*"], decoders["PocketSphinx*"] = theirs(**peer.FAST), theirs()

    texts, times = race(clips, decoders)
    references = [clip.utterance.text for clip in clips]
    points = {
        name: (times[name], 100 * harpynet.score(references, texts[name], normaliser="english").wer)
        for name in decoders
    }
    yield "| Recogniser | WER | Time over real time |"
    for name, (fraction, wer) in points.items():
        yield f"| {name} | {wer:.1f}% | {fraction:.4f} |"
    _plot(points)


def _on_pcm(transcribe):
    return lambda pcm: transcribe(np.frombuffer(pcm, "<i2") / np.float32(32768))


def _plot(points):
    from matplotlib import pyplot, ticker

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(8, 4.5), layout="constrained")
    for label, marker, is_peer in ("harpynet", "o", False), ("peers", "s", True):
        own = [(at, name) for name, at in points.items() if name.endswith("*") == is_peer]
        axes.plot(*zip(*(at for at, _ in own), strict=True), marker, label=label)
        for at, name in own:
            # A quicker setting lies just left of its default, so its name goes on that side.
            offset, side = (-6, "right") if "," in name else (6, "left")
            style = {"textcoords": "offset points", "fontsize": 8, "ha": side}
            axes.annotate(name.removesuffix("*"), at, (offset, -3), **style)
    axes.set(xscale="log", xlabel="Time on one core, over real time")
    axes.set(yscale="log", ylabel="WER (%)")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
    axes.margins(0.22, 0.12)
    axes.grid(alpha=0.3, which="both")
    axes.legend(loc="lower left")
    figure.savefig(PLOT, metadata={"Date": None})
