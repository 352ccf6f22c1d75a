"""Makes users' text safe to show on a terminal."""

import sys
import unicodedata


def printable(line: str) -> str:
    """A transcript must not be able to drive the terminal, nor overflow its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    line = line.encode(encoding, errors="replace").decode(encoding)
    if line.isprintable():
        return line
    return "".join("?" if unicodedata.category(c) == "Cc" else c for c in line)
