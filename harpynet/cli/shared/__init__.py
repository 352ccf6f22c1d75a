"""The options, progress and reports that several commands share."""
