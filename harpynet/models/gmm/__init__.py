"""GMM/HMM models: their features, scorers, files and speaker adaptation."""
