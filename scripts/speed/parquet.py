"""Evaluates a Parquet set and one ten times its size, in row groups as Hugging Face writes them."""

import io
import itertools
import json

import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

import harpynet
from common.parts import CheckFailedError
from speed.processes import HARPYNET, run

SIZES, ROW_GROUP = (100, 1000), 100


def as_row(number, utterance):
    samples, rate = soundfile.read(utterance.path, dtype="int16")
    samples[0] = number  # Parquet would store equal clips once
    soundfile.write(file := io.BytesIO(), samples, rate, format="WAV")
    return {"id": str(number), "audio": {"bytes": file.getvalue()}, "text": utterance.text}


def growth(data, scratch):
    clips, measured = harpynet.read_set(data / "speech/an4-test")[: SIZES[0]], []
    options = "--lm", data / "grammars/an4.arpa", "--jobs", 1, "--json"
    for size in 1, *SIZES:  # the first fills the caches
        rows = map(as_row, range(size), itertools.cycle(clips))
        path = scratch / f"{size}.parquet"
        pq.write_table(pa.Table.from_pylist(list(rows)), path, ROW_GROUP)
        done = run(*HARPYNET, "evaluate", path, *options)
        seconds = json.loads(done.output)["decode_seconds"]
        measured.append((seconds, done.megabytes))
        yield f"{size:4} rows: {seconds:.1f} s of decoding, {done.megabytes:.0f} MB"
    time, memory = (large / small for small, large in zip(*measured[1:], strict=True))
    yield f"ten times the rows take {time:.1f} times the time, and {memory:.2f} times the memory"
    if time > 13 or memory > 1.1:
        raise CheckFailedError("that is over the limit of 13, or of 1.1")
