import librosa
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from psyvoice_dist.features.dimensions import frequencies_hz
from psyvoice_dist.features.mfcc import mean_mfccs
from psyvoice_dist.features.spectra import ar_spectra
from tests.features.reference import response_db, textbook_spectrum

FORMANTS = np.poly(
    [r * np.exp(s * 2j * np.pi * hz / 16_000) for hz, r in [(700, 0.95), (2500, 0.9)] for s in (1, -1)]
)


def voice(n, seed=0):
    return 0.003 * signal.lfilter([1], FORMANTS.real, np.random.default_rng(seed).normal(size=n))


def to_16_bits(x):
    return np.round(x * 32768) / 32768


def largest_difference(samples, starts, stops, max_hz=6400.0):
    samples = samples.astype(np.float32)
    upsampled = signal.resample_poly(samples.astype(float), 2, 1)
    expected = [
        textbook_spectrum(upsampled[2 * a : 2 * b], max_hz) for a, b in zip(starts, stops, strict=True)
    ]
    return np.abs(ar_spectra(samples, starts, stops, max_hz) - expected).max()


CONDITIONS = {
    "clean": lambda x: x,
    "nearly silent": lambda x: to_16_bits(x / 200 + np.random.default_rng(0).normal(0, 1e-5, len(x))),
    "offset": lambda x: to_16_bits(x / 10 + 0.2),
    "clipped": lambda x: np.clip(50 * x, -1, 1),
    "telephone": lambda x: signal.resample_poly(to_16_bits(signal.resample_poly(x, 1, 2)), 2, 1),
    "steeply filtered": lambda x: signal.sosfilt(signal.butter(12, 3400, fs=16_000, output="sos"), x),
}
every_condition = pytest.mark.parametrize("condition", CONDITIONS)


@every_condition
def test_matches_the_textbook_recursion(condition):
    starts = np.array([0, 500, 1000, 3000])
    assert (
        largest_difference(
            CONDITIONS[condition](voice(11_000)), starts, starts + np.array([160, 333, 1601, 8000])
        )
        < 0.01
    )


@every_condition
def test_matches_the_textbook_recursion_on_real_speech(condition, public_data):
    samples, _ = soundfile.read(public_data / "speechocean" / "study" / "s0036.flac", 64_000)
    starts = np.arange(2000, 62_000, 2000)
    assert largest_difference(CONDITIONS[condition](samples), starts, starts + 1300) < 0.01


def test_matches_librosa():
    samples = voice(3000).astype(np.float32)
    polynomial = librosa.lpc(signal.resample_poly(samples.astype(float), 2, 1)[1000:5000], order=128)
    difference = ar_spectra(samples, np.array([500]), np.array([2500]))[0] - response_db(polynomial)
    assert np.ptp(difference) < 0.01  # librosa gives no gain


def test_recovers_a_known_filter_and_its_level():
    _, response = signal.freqz([0.003], FORMANTS.real, frequencies_hz(), fs=16_000)
    starts = np.arange(20) * 8000
    mean = ar_spectra(voice(160_000), starts, starts + 8000).mean(axis=0)
    # At twice the rate, the same power lies in half of the band.
    np.testing.assert_allclose(mean, 10 * np.log10(2 * np.abs(response) ** 2), atol=0.6)


@given(
    st.lists(st.integers(-2, 2), min_size=1, max_size=12),
    st.integers(160, 900),
    st.sampled_from([1e-30, 1, 1e30]),
)
def test_perfectly_predictable_signals_stay_finite(pattern, n, gain):
    samples = gain * np.resize([1, *pattern], n + 40)
    for analyse in (ar_spectra, mean_mfccs):
        assert np.isfinite(analyse(samples, np.array([20]), np.array([20 + n]))).all()


def test_a_lone_click_stays_finite():
    samples = np.zeros(1000)
    samples[500] = 1
    for analyse in (ar_spectra, mean_mfccs):
        assert np.isfinite(analyse(samples, np.array([0, 300, 500]), np.array([501, 700, 999]))).all()


@pytest.mark.parametrize(("start", "stop"), [(-1, 200), (900, 1001), (100, 164)])
def test_a_token_outside_the_samples_or_too_short_is_refused(start, stop):
    with pytest.raises(ValueError, match="within the samples"):
        ar_spectra(voice(1000), np.array([start]), np.array([stop]))


def test_mfccs_match_librosa():
    samples = voice(400 + 9 * 160)
    window = np.hamming(400) / np.linalg.norm(np.hamming(400))
    mel = {"n_mels": 40, "fmin": 20, "fmax": 6400, "htk": True, "norm": None}
    bands = librosa.feature.melspectrogram(
        y=np.pad(samples, 56),
        sr=16_000,
        n_fft=512,
        win_length=400,
        hop_length=160,
        window=window,
        center=False,
        **mel,
    )
    expected = librosa.feature.mfcc(S=10 * np.log10(bands), n_mfcc=13, norm=None).mean(axis=1) / 80
    np.testing.assert_allclose(
        mean_mfccs(samples, np.array([0]), np.array([len(samples)]))[0], expected, atol=1e-4
    )
