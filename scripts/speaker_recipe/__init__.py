"""The parts of train_speakers.py."""
