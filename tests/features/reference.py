"""Burg's recursion as a textbook gives it, in the widest float there is."""

import numpy as np

from psyvoice_dist.features.dimensions import frequencies_hz


def response_db(polynomial, max_hz=6400.0):
    basis = np.exp(
        -2j * np.pi * np.outer(np.arange(np.shape(polynomial)[-1]), frequencies_hz(max_hz)) / 32_000
    )
    return -20 * np.log10(np.abs(polynomial @ basis))


def textbook_spectrum(upsampled, max_hz=6400.0):
    forward = backward = upsampled.astype(np.longdouble)
    polynomial, power = np.ones(1, np.longdouble), np.mean(forward**2)
    for _ in range(128):
        forward, backward = forward[1:], backward[:-1]
        k = -2 * (forward @ backward) / (forward @ forward + backward @ backward)
        forward, backward = forward + k * backward, backward + k * forward
        polynomial = np.append(polynomial, 0) + k * np.append(0, polynomial[::-1])
        power *= 1 - k * k
    return 10 * np.log10(float(power)) + response_db(polynomial.astype(float), max_hz)
