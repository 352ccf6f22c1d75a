"""Measures the figures in docs/performance.md, beside the peers, in one run.

    python scripts/benchmark.py DATA [PART...] [--step N]

Run it in a clone, on an idle machine. With no PART, it runs those of the page's first table.
`--step N` takes every Nth utterance: at 6, that table takes about a quarter of an hour.
`whisper`, `ctc` and `beams` need the `neural` extra, and `cores` and `dask` the `dask` extra.
The peers come from:

    pip install faster-whisper matplotlib kenlm pygtrie && pip install --no-deps pyctcdecode
"""

import argparse
import tempfile
import time
from pathlib import Path

import benchmark_cores as cores
import benchmark_decoding as decoding
import benchmark_live as live
import benchmark_processes as processes
import benchmark_stages as stages
from threadpoolctl import threadpool_limits

HEADLINES = (
    decoding.dictation,
    decoding.whisper,
    decoding.commands,
    decoding.ctc,
    processes.first,
    live.partial,
    live.feed,
    cores.cores,
    cores.dask,
)
OTHERS = (
    stages.stages,
    decoding.vocabulary,
    decoding.beams,
    live.live,
    processes.start,
    processes.length,
)
PARTS = {part.__name__: part for part in HEADLINES + OTHERS}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"Parts: {', '.join(PARTS)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("data", type=Path, help="laid out as in docs/accuracy.md")
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--step", type=int, default=1)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for part in [PARTS[name] for name in arguments.parts] or HEADLINES:
            print(f"\n{part.__name__}", flush=True)
            began = time.perf_counter()
            try:
                for line in part(arguments.data.resolve(), arguments.step, Path(scratch)):
                    print(f"  {line}", flush=True)
            except ModuleNotFoundError as error:
                print(f"  not measured: {error}; see --help")
            print(f"  (took {time.perf_counter() - began:.0f} s)")


if __name__ == "__main__":
    main()
