"""The evidence that a word or a command is right, and the chance that it gives."""
