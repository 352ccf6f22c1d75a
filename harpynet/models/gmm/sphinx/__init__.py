"""Readers of CMU Sphinx model folders."""
