"""Who speaks when: from an embedding of each word's voice to a speaker for each word."""
