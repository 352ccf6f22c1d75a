"""The search, frame by frame, for people to read."""
