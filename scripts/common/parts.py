"""Lists and runs the parts of benchmark.py and measure_accuracy.py.

A part is a function that yields lines. Its parameters name the options that it takes, and their
defaults are its own. `scratch` is a folder that the parts of one run share. A part's module is
imported only if it is chosen, so it needs no other part's extras, nor carries their memory.
"""

import argparse
import contextlib
import inspect
import itertools
import os
import pkgutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from common.options import add_model, add_step, data_parser


class Part(NamedTuple):
    name: str
    function: str  # as module:name
    summary: str
    one_thread: bool = False  # holds numerical libraries to one


Groups = Mapping[str, Sequence[Part]]  # by heading; the first runs if no part is named


class CheckFailedError(Exception):
    """A part has measured something that must not happen. The other parts still run."""


def parts_parser(description: str, groups: Groups) -> argparse.ArgumentParser:
    """Further options must default to None, which leaves each part its own default."""
    listing = "\n\n".join(
        "\n".join([f"{heading}:", *(f"  {part.name:18}{part.summary}" for part in parts)])
        for heading, parts in groups.items()
    )
    parser = data_parser(description, listing)
    parser.add_argument("parts", nargs="*", default=[], metavar="PART", help="listed below")
    add_model(parser, None)
    add_step(parser, None)
    return parser


def run_parts(parser: argparse.ArgumentParser, groups: Groups) -> None:
    """The exit status is 1 if a check fails, or a named part lacks a package."""
    given = {k: v for k, v in vars(parser.parse_intermixed_args()).items() if v is not None}
    data, names = given.pop("data"), given.pop("parts")
    known = {part.name: part for parts in groups.values() for part in parts}
    if unknown := [name for name in names if name not in known]:
        parser.error(f"there is no part {', '.join(unknown)}; choose from {', '.join(known)}")
    if not data.is_dir():
        parser.error(f"{data} is not a folder; DATA comes before the parts")
    os.environ["HARPYNET_MODEL"] = "en-us"  # for a part that names none, and its processes
    chosen, failed = [known[name] for name in names] or next(iter(groups.values())), False
    with tempfile.TemporaryDirectory() as scratch:
        places = {"data": data, "scratch": Path(scratch)}
        for one_thread, (*parts,) in itertools.groupby(chosen, lambda part: part.one_thread):
            with _one_thread(parts) if one_thread else contextlib.nullcontext():
                for part in parts:
                    print(f"\n{part.name}", flush=True)
                    began = time.perf_counter()
                    try:
                        _run(part, places, given)
                    except ModuleNotFoundError as error:
                        print(f"  not measured: {error}; see --help")
                        failed |= bool(names)
                    except CheckFailedError as error:
                        print(f"  {error}")
                        failed = True
                    print(f"  (took {time.perf_counter() - began:.0f} s)", flush=True)
    sys.exit(int(failed))


def _one_thread(parts: Sequence[Part]) -> threadpool_limits:
    """The limit reaches only the libraries that are already loaded."""
    for part in parts:
        with contextlib.suppress(ModuleNotFoundError):  # reported when the part's turn comes
            pkgutil.resolve_name(part.function)
    return threadpool_limits(1)


def _run(part: Part, places: Mapping[str, Path], given: Mapping[str, Any]) -> None:
    function = pkgutil.resolve_name(part.function)
    taken = inspect.signature(function).parameters
    for name in given:
        if name not in taken:
            print(f"  (--{name.replace('_', '-')} does not apply to this part)")
    for line in function(**{k: v for k, v in {**places, **given}.items() if k in taken}):
        print(f"  {line}", flush=True)
