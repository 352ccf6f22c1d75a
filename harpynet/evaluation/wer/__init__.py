"""Error counts: alignments, rates, their uncertainty, and slot accuracy."""
