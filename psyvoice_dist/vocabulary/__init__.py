"""The fixed vocabulary of a study: symptoms and phonemes."""
