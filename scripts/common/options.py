"""The arguments that several scripts take."""

import argparse
from pathlib import Path


def script_parser(description: str, epilog: str | None = None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def data_parser(description: str, epilog: str | None = None) -> argparse.ArgumentParser:
    parser = script_parser(description, epilog)
    parser.add_argument(
        "data",
        type=lambda text: Path(text).resolve(),
        metavar="DATA",
        help="the folder of test sets, laid out as in docs/accuracy.md",
    )
    return parser


def add_model(parser: argparse.ArgumentParser, default: str | None = "en-us") -> None:
    shown = default or "each part has its own"
    parser.add_argument("--model", default=default, metavar="NAME", help=f"default: {shown}")


def add_step(parser: argparse.ArgumentParser, default: int | None = 1) -> None:
    parser.add_argument(
        "--step", type=positive, default=default, metavar="N", help="take every Nth utterance"
    )


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number
