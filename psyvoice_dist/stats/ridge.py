"""Ridge regression of a rating on mean spectra: as a test statistic, and as a held-out error."""

from collections.abc import Iterator

import numpy as np

from psyvoice_dist.arrays import Floats, Ints
from psyvoice_dist.stats.design import NEGLIGIBLE, Design, members, shuffle_within

PENALTY = 3.0  # for rows of about unit length
_CELLS_AT_ONCE = 1 << 21
SCHEME = "raw"


def standardise(deviations: Floats) -> Floats:
    """Features, (n_rows, n_features), on one scale, then rows of unit length.

    The rows' scaling keeps a patient who says little, whose mean is noisy, from standing out.
    """
    spread = np.sqrt((deviations**2).mean(0))
    z = deviations / np.where(spread > 1e-6, spread, np.inf)
    length = np.linalg.norm(z, axis=1, keepdims=True)
    unit: Floats = z / np.where(length > 1e-6, length, np.inf)
    return unit


def hat_factor(z: Floats, penalty: float = PENALTY) -> Floats:
    """F, (n_rows, min(n_rows, n_features)), such that F Fᵀ is the ridge's hat matrix."""
    wide = z.shape[0] < z.shape[1]
    power, directions = np.linalg.eigh(z @ z.T if wide else z.T @ z)
    power = np.maximum(power, 0)
    factor: Floats = (directions * np.sqrt(power) if wide else z @ directions) / np.sqrt(power + penalty)
    return factor


class Agreement:
    """How far patients agree on which way the spectrum moves with the rating, in each of some views.

    A patient's evidence is the vector u = Σ rating × F over their rows, and the statistic is |Σ u|² / Σ |u|².
    Its numerator is what the ridge explains. Its denominator makes it a studentised statistic, whose shuffles
    stay a fair yardstick when some patients are noisier than others or a patient's visits hang together.
    """

    def __init__(self, factors: Floats, design: Design) -> None:
        """`factors` is (n_views, n_rows, rank), in float32."""
        self._design = design
        self._factors = factors
        self._own = self._pairs(members(design.patient))
        # With few rows, the hat matrix is smaller than its factor, and one product does all the work.
        self._all = self._pairs([np.arange(design.n_rows)]) if design.n_rows <= 128 else None

    def of_shuffles(self, rating: Floats, n: int, rng: np.random.Generator) -> Floats:
        """The statistic of `rating`, (n_rows,), and then of `n` shuffles of it: (1 + n, n_views)."""
        return np.concatenate([self._of(ratings) for ratings in self._shuffles(rating, n, rng)])

    def _shuffles(self, rating: Floats, n: int, rng: np.random.Generator) -> Iterator[Floats]:
        design = self._design
        if SCHEME == "fl":
            rating = design.residuals(rating[:, None])[:, 0]
        rating = rating - (np.bincount(design.stratum, rating) / np.bincount(design.stratum))[design.stratum]
        rating /= np.abs(rating).max()
        step = max(64, _CELLS_AT_ONCE // len((self._all or self._own)[0]))
        for start in range(0, n + 1, step):
            ratings = rating[shuffle_within(design.stratum, min(step, n + 1 - start), rng)]
            if start == 0:
                ratings[0] = rating
            ratings -= (ratings @ design.basis) @ design.basis.T
            yield np.ascontiguousarray(ratings.T, dtype=np.float32)

    def _of(self, ratings: Floats) -> Floats:
        """(n_rows, n) to (n, n_views)."""
        if self._all:
            together = _quadratic(ratings, *self._all)
        else:
            together = np.stack([((factor.T @ ratings) ** 2).sum(0) for factor in self._factors], axis=1)
        return together / (_quadratic(ratings, *self._own) + np.float32(NEGLIGIBLE))

    def _pairs(self, groups: list[Ints]) -> tuple[Ints, Ints, Floats]:
        """Each pair of rows within a group, and its weight in every view's quadratic form."""
        first, second, weights = [], [], []
        for rows in groups:
            i, j = np.triu_indices(len(rows))
            factors = self._factors[:, rows]
            hat = factors @ factors.transpose(0, 2, 1)
            first.append(rows[i])
            second.append(rows[j])
            weights.append((hat[:, i, j] * np.where(i == j, 1, 2).astype(np.float32)).T)
        return np.concatenate(first), np.concatenate(second), np.concatenate(weights)


def _quadratic(ratings: Floats, first: Ints, second: Ints, weights: Floats) -> Floats:
    return (ratings[first] * ratings[second]).T @ weights


class HeldOut:
    """The ridge's error on each patient when it is fitted, covariates included, to all the others."""

    def __init__(self, z: Floats, design: Design) -> None:
        self._design = design
        self._factor = hat_factor(design.residuals(z))
        # Holding a patient out divides their residuals by their block of I − H.
        fitted = np.hstack([design.basis, self._factor])
        share = 1 / np.bincount(design.stratum)[design.stratum]
        self._blocks = []
        patients = members(design.patient)
        for size in {len(rows) for rows in patients}:
            rows = np.stack([rows for rows in patients if len(rows) == size])
            block = np.eye(size) - share[rows][:, None] - fitted[rows] @ fitted[rows].transpose(0, 2, 1)
            values, vectors = np.linalg.eigh(block)
            # What the others cannot speak to, such as the level of a stratum of one, counts for nothing.
            inverse = 1 / np.where(values > 1e-6, values, np.inf)
            self._blocks.append((rows, (vectors * inverse[:, None]) @ vectors.transpose(0, 2, 1)))

    def error(self, rating: Floats) -> float:
        """The root mean square, in points of `rating`, (n_rows,)."""
        left = self._design.residuals(rating[:, None])
        left -= self._factor @ (self._factor.T @ left)
        squares = sum(((inverse @ left[rows]) ** 2).sum() for rows, inverse in self._blocks)
        return float(np.sqrt(squares / len(rating)))
