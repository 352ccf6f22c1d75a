"""CTC models: letters or word pieces as HMM units, and spelling in place of a lexicon."""
