"""Counting errors, explaining them, tuning them away, and tracing the search."""
