"""Draws what `explain` finds, as HTML and SVG."""
