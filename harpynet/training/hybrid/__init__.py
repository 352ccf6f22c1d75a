"""Trains hybrid models. All but `examples` and `noises` need torch."""
