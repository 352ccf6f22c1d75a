"""Synthesise the recordings in samples/ with Piper's LJ Speech voice.

    pip install piper-tts huggingface_hub
    python scripts/make_sample.py

Piper's output varies from run to run. So that the samples are clear speech by a measure other
than our own, the first rendering that PocketSphinx transcribes correctly is the one kept.
"""

import numpy as np
import pocketsphinx
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

from common import CLONE
from common.options import script_parser

SAMPLES = CLONE / "samples"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCES = {
    "dictation": "we are going to the market this afternoon",
    "synthetic": "the quick brown fox jumps over the lazy dog",
    "digits": "four two seven one nine",
    "order": "can I have a large latte with soy milk",
}
# Dictation would write "to" for "two", so digits are checked under a grammar.
DIGITS = "zero | one | two | three | four | five | six | seven | eight | nine"
GRAMMARS = {"digits": f"#JSGF V1.0; grammar digits; public <digits> = ({DIGITS})+;"}
RATE = 16000
MARGIN_SECONDS = 0.3
NOISE_LEVEL = 3e-4  # -70 dB: real recordings have no digital silence
TRIES = 30


def render(voice, sentence):
    chunks = voice.synthesize(sentence + ".", SynthesisConfig(length_scale=1.15))
    speech = np.concatenate([chunk.audio_float_array for chunk in chunks])
    speech = soxr.resample(speech, voice.config.sample_rate, RATE)
    samples = np.pad(0.5 * speech / np.abs(speech).max(), round(MARGIN_SECONDS * RATE))
    samples += np.random.default_rng(0).normal(0, NOISE_LEVEL, len(samples))
    return np.round(samples * 32768).astype(np.int16)


def heard(samples, grammar):
    decoder = pocketsphinx.Decoder(loglevel="FATAL", bestpath=grammar is None)
    if grammar:
        decoder.add_jsgf_string("grammar", grammar)
        decoder.activate_search("grammar")
    decoder.start_utt()
    decoder.process_raw(samples.tobytes(), full_utt=True)
    decoder.end_utt()
    return decoder.hyp().hypstr if decoder.hyp() else ""


def main():
    script_parser(__doc__).parse_args()
    files = [hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, VOICE + ".json")]
    voice = PiperVoice.load(*files)
    for name, sentence in SENTENCES.items():
        for _ in range(TRIES):
            samples = render(voice, sentence)
            words = heard(samples, GRAMMARS.get(name))
            print(f"{name}: {words}", flush=True)
            if words == sentence.lower():
                soundfile.write(SAMPLES / f"{name}.wav", samples, RATE)
                break
        else:
            raise SystemExit(f"{name}: no rendering was heard correctly; choose another sentence")


if __name__ == "__main__":
    main()
