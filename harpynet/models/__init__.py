"""The kinds of model, the protocols that they meet, and finding one by its name."""
