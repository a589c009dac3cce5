"""The features that PocketSphinx's English model was trained on, as its `feat.params` sets them.

PocketSphinx does not hand out its own, and they would depend on the gain and on what it heard before.
"""

import numpy as np
from numba import float32, float64
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from psyvoice_dist.arrays import Bools, Floats
from psyvoice_dist.jit import kernel, writes
from psyvoice_dist.study.audio import RATE_HZ, read_samples
from psyvoice_dist.study.records import Audio

FRAMES_PER_S = 100
HOP = RATE_HZ // FRAMES_PER_S
N_CEPSTRA = 13
_WINDOW, _N_FFT, _N_BANDS = 410, 512, 25
_BLOCK_FRAMES = 3000
_DITHER = 1e-7  # of the power of loud speech


def read_cepstra(audio: Audio) -> Floats:
    """(n_frames, 13) for the whole recording. Frame `t` is centred on the 10 ms that start at `t / 100` s."""
    n_frames = int(audio.duration_s * FRAMES_PER_S)
    bands = np.empty((n_frames, _N_BANDS), np.float32)
    filters = _mel_filters()
    for first in range(0, n_frames, _BLOCK_FRAMES):
        block = bands[first : first + _BLOCK_FRAMES]
        start = first * HOP - (_WINDOW - HOP) // 2
        samples = read_samples(audio, start - 1, start + (len(block) - 1) * HOP + _WINDOW)
        block[:] = power_spectra(samples, _WINDOW, HOP, _N_FFT) @ filters
    loudness = bands.sum(axis=1)
    if loudness.any():
        bands /= np.quantile(loudness[loudness > 0], 0.95)
    # Digital silence has no logarithm, and the model has never met a band that stands still.
    bands += _DITHER / _N_BANDS * np.random.default_rng(0).standard_gamma(4, bands.shape, np.float32) / 4
    _suppress_noise(bands, np.outer([1, 1 / 20, 1 / 20, 0, 0], bands[0]))
    lifter = 1 + 11 * np.sin(np.pi * np.arange(N_CEPSTRA, dtype=np.float32) / 22)
    cepstra: Floats = fft.dct(np.log(bands, out=bands), norm="ortho")[:, :N_CEPSTRA] * lifter
    return cepstra


def power_spectra(samples: Floats, window: int, hop: int, n_fft: int) -> Floats:
    """(n_frames, n_fft // 2 + 1), after a pre-emphasis that uses up the first sample."""
    frames = sliding_window_view(samples[1:] - 0.97 * samples[:-1], window)[::hop]
    frames = (frames - frames.mean(axis=1, keepdims=True)) * np.hamming(window).astype(np.float32)
    power: Floats = np.abs(fft.rfft(frames, n_fft)) ** 2
    return power


def near_speech(cepstra: Floats) -> Bools:
    """The loud frames and their surroundings: a mix like the trimmed sentences that the model learnt from."""
    quiet, loud = np.quantile(cepstra[:, 0], [0.05, 0.98])
    near: Bools = ndimage.maximum_filter1d(cepstra[:, 0] >= max((quiet + loud) / 2, loud - 20), 31)
    return near


def with_deltas(cepstra: Floats) -> Floats:
    """(3, n_frames, 13): the model's three streams, which are the cepstra, their slope and their curvature."""
    padded = np.pad(cepstra, ((3, 3), (0, 0)), mode="edge")
    slope = padded[4:] - padded[:-4]
    return np.stack([cepstra, slope[1:-1], slope[2:] - slope[:-2]])


def _mel_filters() -> Floats:
    """(n_bins, n_bands): triangles of unit area from 130 to 6800 Hz, with their corners on bins."""
    corners_hz = np.geomspace(700 + 130, 700 + 6800, _N_BANDS + 2) - 700
    corners = sliding_window_view(np.round(corners_hz * _N_FFT / RATE_HZ), 3)
    bins = np.arange(_N_FFT // 2 + 1)
    triangles = [np.interp(bins, three, [0, 2 / (three[2] - three[0]), 0]) for three in corners]
    return np.array(triangles, np.float32).T


@kernel(writes(float32, 2), writes(float64, 2))
def _suppress_noise(bands: Floats, state: Floats) -> None:
    """Asymmetric noise suppression with temporal masking (Kim and Stern's PNCC, 2012), in place."""
    n_bands = bands.shape[1]
    power, noise, floor, peak, gain = state[0], state[1], state[2], state[3], state[4]
    for frame in bands:
        for band in range(n_bands):
            power[band] += 0.3 * (frame[band] - power[band])
            noise[band] += (0.005 if power[band] >= noise[band] else 0.5) * (power[band] - noise[band])
            speech = max(power[band] - noise[band], 1e-20)
            floor[band] += (0.005 if speech >= floor[band] else 0.5) * (speech - floor[band])
            peak[band] *= 0.85
            heard = speech if speech >= 0.85 * peak[band] else 0.2 * peak[band]
            peak[band] = max(peak[band], speech)
            gain[band] = min(max(max(heard, floor[band]) / power[band], 1 / 20), 20)
        for band in range(n_bands):
            frame[band] *= gain[max(band - 4, 0) : band + 5].mean()
