"""Which psychiatric symptoms does each phoneme of a patient's speech predict? Start at `psyvoice_dist.api`."""
