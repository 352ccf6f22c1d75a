"""faster-whisper, as the benchmarks run it: whisper-tiny in int8, greedy, on one thread."""

import numpy as np

MODEL = "openai/whisper-tiny"


def transcriber(scratch):
    """A function from 16-bit PCM to text. The model is converted into a scratch folder."""
    import ctranslate2
    import faster_whisper

    folder = scratch / "faster-whisper"
    converter = ctranslate2.converters.TransformersConverter(MODEL, copy_files=["tokenizer.json"])
    converter.convert(str(folder), quantization="int8", force=True)
    model = faster_whisper.WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=1)

    def transcribe(pcm):
        samples = np.frombuffer(pcm, "<i2").astype(np.float32) / 32768
        options = {"beam_size": 1, "temperature": 0, "without_timestamps": True}
        segments, _ = model.transcribe(samples, language="en", **options)
        return "".join(segment.text for segment in segments)

    return transcribe
