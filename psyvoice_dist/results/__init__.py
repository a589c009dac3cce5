"""The output folder: result tables, which are the user's data, and checkpoints, which are a cache."""
