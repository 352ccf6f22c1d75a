"""What the measurements and the recipes share."""

from pathlib import Path

CLONE = Path(__file__).resolve().parents[2]
