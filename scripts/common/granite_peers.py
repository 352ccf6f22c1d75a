"""Transcribes a folder of recordings with another runtime of Granite, on one thread.

    granite_peers.py FOLDER transcribe.cpp FILE.gguf
    granite_peers.py FOLDER transformers float32|bfloat16

It prints a line for each recording: its name, then its text.
"""

import itertools
import sys
from pathlib import Path

import soundfile


def transcribe_cpp(gguf):
    import transcribe_cpp

    session = transcribe_cpp.Session(transcribe_cpp.Model(gguf, backend="cpu"), n_threads=1)
    return lambda samples: session.run(samples).text.replace("<|nospeech|>", "")


def transformers(precision):
    """Its own front end needs torchaudio, so it gets ours, which takes next to no time."""
    import torch
    from transformers import AutoModelForCTC, AutoTokenizer

    from harpynet.models.ctc.granite.checkpoint import PUBLISHED, Checkpoint
    from harpynet.models.ctc.granite.network import features

    torch.set_num_threads(1)
    folder, dtype = PUBLISHED.fetch(), getattr(torch, precision)
    network = AutoModelForCTC.from_pretrained(folder, dtype=dtype).eval()
    tokenizer, shape = AutoTokenizer.from_pretrained(folder), Checkpoint(folder).shape

    @torch.inference_mode()
    def transcribe(samples):
        inputs = torch.from_numpy(features(samples, shape))[None].to(dtype)
        best = network(input_features=inputs).logits[0].argmax(-1).tolist()
        labels = [label for label, _ in itertools.groupby(best)]
        return tokenizer.decode(labels, skip_special_tokens=True)

    return transcribe


if __name__ == "__main__":
    folder, peer, argument = sys.argv[1:]
    transcribe = {"transcribe.cpp": transcribe_cpp, "transformers": transformers}[peer](argument)
    for path in sorted(Path(folder).iterdir()):
        print(path.stem, transcribe(soundfile.read(path, dtype="float32")[0]))
