"""The recogniser that users hold: its options, its pipeline, tasks and live streams."""
