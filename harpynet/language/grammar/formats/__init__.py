"""A reader for each format in which grammars are written."""
