"""PocketSphinx, as the benchmarks run it. Run this file on WAV files to transcribe those."""

import sys
import warnings
import wave

import pocketsphinx

warnings.filterwarnings("ignore", "start_stream")  # deprecated, but it resets the noise estimate

FAST = {"maxhmmpf": 3000, "fwdflat": False}


def decoder(**settings):
    return pocketsphinx.Decoder(loglevel="FATAL", **settings)


def grammar_decoder(path):
    """Its lattice pass makes grammars slower and less accurate, so it is off."""
    return decoder(jsgf=str(path), bestpath=False)


def transcribe(decoder, pcm):
    if not pcm:
        return ""
    decoder.start_stream()
    decoder.start_utt()
    decoder.process_raw(pcm, full_utt=True)
    decoder.end_utt()
    best = decoder.hyp()
    return best.hypstr if best else ""


def endpointed(pcm):
    endpointer = pocketsphinx.Endpointer()
    size = endpointer.frame_bytes
    *frames, last = (pcm[start : start + size] for start in range(0, len(pcm), size))
    speech = [*map(endpointer.process, frames), endpointer.end_stream(last)]
    return b"".join(filter(None, speech))


if __name__ == "__main__":
    paths = [argument for argument in sys.argv[1:] if argument != "fast"]
    loaded = decoder(**FAST) if "fast" in sys.argv[1:] else decoder()
    for path in paths:
        with wave.open(path) as file:
            print(transcribe(loaded, file.readframes(file.getnframes())))
