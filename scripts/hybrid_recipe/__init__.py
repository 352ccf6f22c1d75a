"""What train_hybrid.py reads its speech with."""
