"""From a statistic's shuffles to p-values, and from p-values to q-values."""

import numpy as np

from psyvoice_dist.arrays import Floats

# Shuffles that give the same ratings must count as ties, whatever the rounding.
_TIE = 1e-3


def z_scores(statistic: Floats) -> Floats:
    """Each column on one scale; zero where it never varies or is NaN.

    Row 0 is the study and the others are its shuffles. All rows set the scale, which keeps the test exact.
    """
    known = np.isfinite(statistic)
    count = np.maximum(known.sum(0), 1)
    mean = (statistic.sum(0, where=known, dtype=np.float64) / count).astype(statistic.dtype)
    centred = np.where(known, statistic - mean, 0)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / count).astype(statistic.dtype)
    z: Floats = centred / np.where(spread > 1e-4, spread, np.inf)
    return z


def corrected_p(z: Floats) -> Floats:
    """Each column's p, corrected for looking at them all: how often a row's maximum reaches the study's value.

    This is Westfall and Young's single-step procedure. `z` is (1 + n_shuffles, n_columns).
    """
    maxima = np.sort(z.max(1, initial=-np.inf))
    return (len(z) - np.searchsorted(maxima, z[0] - _TIE)) / len(z)


def q_values(p: Floats) -> Floats:
    """Benjamini and Hochberg's adjustment over the values that are not NaN."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return q
