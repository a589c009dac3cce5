"""Burg's maximum-entropy estimate of an autoregressive model, in two forms that give the same model."""

import numpy as np

from psyvoice_dist.arrays import Floats
from psyvoice_dist.jit import inline
from psyvoice_dist.lanes import full, load, store, total

ORDER = 128
LAGS = 32  # summed side by side
PADDING = ORDER + LAGS  # zeros that must follow a signal
WORK_SHAPE = (7, ORDER + LAGS)
# The fast form is kept while its estimate of its own relative rounding error is below this.
TOLERANCE = 1e-4
EPSILON = float(np.finfo(np.float64).eps)
# A signal that is predicted to this share of its energy (-200 dB) has only rounding error left to model.
EXHAUSTED = 1e-20


@inline
def dot(x: Floats, y: Floats, n: int) -> float:
    """The inner product of the first `n` values."""
    sums, whole = full(8, 0.0), n & -8
    for i in range(0, whole, 8):
        sums += load(x, i, 8) * load(y, i, 8)
    rest = 0.0
    for i in range(whole, n):
        rest += x[i] * y[i]
    return rest + total(sums)  # type: ignore[no-any-return]


@inline
def _reflect(values: Floats, last: int, k: float) -> None:
    """Levinson's step: add `k` times the mirror image of `values[: last + 1]`."""
    for i in range(last // 2 + 1):
        low, high = values[i], values[last - i]
        values[i], values[last - i] = low + k * high, high + k * low


@inline
def burg(x: Floats, n: int, a: Floats, work: Floats, spare: Floats) -> float:
    """Fit the `n` samples of `x`. Write the polynomial (leading 1) to `a`; return the prediction error's power.

    `x` is overwritten. `spare` is as long as `x`.
    """
    power = _from_autocorrelation(x, n, a, work)
    return power if power > 0 else _from_lattice(x, n, a, spare)


@inline
def _from_autocorrelation(x: Floats, n: int, a: Floats, work: Floats) -> float:
    """Vos's form ("A fast implementation of Burg's method", 2013), or 0 where rounding would spoil it.

    It reads the signal once. With R the matrix of summed forward and backward products, a·Ra is the
    prediction error's energy, and each order changes R only by the samples that leave at either end.
    """
    lagged, gradient, last_row, mirrored, head, tail = work[0], work[1], work[2], work[3], work[4], work[5]
    energy = lagged[0] = dot(x, x, n)
    for lag in range(1, ORDER + 1, LAGS):
        sums = full(LAGS, 0.0)
        for i in range(n - lag):
            sums += load(x, i + lag, LAGS) * x[i]
        store(lagged, lag, sums)
    for i in range(ORDER + 1):
        a[i] = 0.0
        head[i], tail[i] = x[ORDER - i], x[n - 1 - ORDER + i]
    a[0], power = 1.0, energy / n
    gradient[0] = last_row[0] = 2 * energy
    for m in range(1, ORDER + 1):
        first, last = head[ORDER + 1 - m :], tail[ORDER + 1 - m :]
        first_error, last_error = dot(first, a, m), dot(last, a, m)
        for i in range(m):
            gradient[i] -= first[i] * first_error + last[i] * last_error
            last_row[i] -= first[i] * first[0] + last[i] * last[0]
        last_row[m] = 2 * lagged[m]
        for i in range(m + 1):
            mirrored[i] = a[m - i]
        gradient[m] = dot(last_row, mirrored, m + 1)
        error, cross = dot(a, gradient, m), dot(mirrored, gradient, m + 1)
        if not (error - abs(cross)) * TOLERANCE > EPSILON * energy * dot(a, a, m):
            return 0.0
        k = -cross / error
        _reflect(a, m, k)
        _reflect(gradient, m, k)
        power *= 1 - k * k
    return power


@inline
def _from_lattice(forward: Floats, n: int, a: Floats, backward: Floats) -> float:
    """Burg's own recursion on the forward and backward errors, which stays accurate for any signal."""
    for i in range(n):
        backward[i] = forward[i]
    for i in range(ORDER + 1):
        a[i] = 0.0
    energy = dot(forward, forward, n)
    a[0], power = 1.0, energy / n
    for m in range(1, ORDER + 1):
        ahead, count = forward[m:], n - m
        error = dot(ahead, ahead, count) + dot(backward, backward, count)
        if error <= EXHAUSTED * energy:
            break
        k = -2 * dot(ahead, backward, count) / error
        for i in range(count):
            ahead[i], backward[i] = ahead[i] + k * backward[i], backward[i] + k * ahead[i]
        _reflect(a, m, k)
        power *= max(1 - k * k, EPSILON)
    return power
