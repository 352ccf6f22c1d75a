"""Encoder-decoder models such as Whisper, and their label-synchronous beam search."""
