"""Reading a stretch of a recording at the rate that all analysis uses."""

from math import gcd

import numpy as np
import soundfile
from scipy.signal import resample_poly

from psyvoice_dist.arrays import Floats
from psyvoice_dist.study.records import Audio

RATE_HZ = 16_000


def read_samples(audio: Audio, start: int, stop: int) -> Floats:
    """Samples `start:stop` of the whole recording at 16 kHz, as float32, with zeros beyond either end.

    Only that stretch is read, and a sample's value does not depend on the stretch that it is read in.
    """
    common = gcd(RATE_HZ, audio.sample_rate_hz)
    up, down = RATE_HZ // common, audio.sample_rate_hz // common
    # Both rates share an instant every `down` samples of the file: cut there, past the filter's reach.
    margin = 0 if up == down else 10 // min(up, down) + 1
    first, last = start // up - margin, -(-stop // up) + margin
    native = np.zeros((last - first) * down, np.float32)
    skipped = max(0, -first * down)
    with audio.file.open() as file, soundfile.SoundFile(file) as sound:
        sound.seek(min(max(0, first * down), sound.frames))
        frames = sound.read(max(0, len(native) - skipped), dtype="float32", always_2d=True)
    mono = frames.mean(axis=1) if audio.channel is None else frames[:, audio.channel]
    native[skipped : skipped + len(mono)] = mono
    samples: Floats = native if up == down else resample_poly(native, up, down)
    return samples[start - first * up : stop - first * up]
