"""Marks for tests that some machines cannot run."""

import platform
import sys

import pytest

# By the machine and not by the import, so that a broken text2num elsewhere fails.
needs_text2num = pytest.mark.skipif(
    (sys.platform, platform.machine()) == ("darwin", "x86_64"),
    reason="text2num 3 has no wheel for Intel Macs",
)
