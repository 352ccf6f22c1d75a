"""The parts of measure_accuracy.py."""
