"""The terminal: whether to show progress there, and how to make users' text safe for it."""

import logging
import sys
import unicodedata


def shows_progress() -> bool:
    """On a terminal, unless -q has turned warnings off."""
    return sys.stderr.isatty() and logging.getLogger("harpynet").isEnabledFor(logging.WARNING)


def printable(line: str) -> str:
    """A transcript must not be able to drive the terminal, nor overflow its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    line = line.encode(encoding, errors="replace").decode(encoding)
    if line.isprintable():
        return line
    return "".join("?" if unicodedata.category(c) == "Cc" else c for c in line)
