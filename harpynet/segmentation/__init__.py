"""Cutting audio at its pauses into the segments that are decoded."""
