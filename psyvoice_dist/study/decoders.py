"""Audio files as seekable frames: through libsndfile, or FFmpeg for the MP4 family."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import soundfile

from psyvoice_dist.arrays import Floats
from psyvoice_dist.errors import InputError
from psyvoice_dist.storage import Location

# A lossy frame leans on those before it (MP3's bit reservoir, AAC's overlap), so decoding starts early.
_RUN_UP_FRAMES = 16_384
_UNKNOWN_LENGTH = 2**31 - 2**16  # and above: what a recorder writes in a header before it knows


@dataclass(frozen=True)
class Decoder:
    """`read(start, stop)` gives float32 (n, n_channels), with fewer frames only at the file's end."""

    sample_rate_hz: int
    n_frames: int
    n_channels: int
    is_lossy: bool
    read: Callable[[int, int], Floats]
    is_cut_short: bool = False  # the header promises more than there is


@contextmanager
def open_decoder(file: Location) -> Iterator[Decoder]:
    """Damage met within the block becomes an InputError that names the file."""
    with ExitStack() as stack:
        stream = stack.enter_context(file.open())
        is_mp4 = stream.read(8)[4:] in (b"ftyp", b"moov", b"wide")
        stream.seek(0)
        yield stack.enter_context(_mp4(file, stream) if is_mp4 else _sound_file(file, stream))


def damaged(file: Location, cause: str) -> InputError:
    return InputError(f"{file}: {cause}. Copy it again from its source, convert it to WAV or FLAC, or remove it.")


@contextmanager
def _sound_file(file: Location, stream: BinaryIO) -> Iterator[Decoder]:
    try:
        # Given a path, libsndfile reads without calling back into Python, and so without the GIL.
        with _Sequential(os.fsencode(file.path) if file.is_local else stream) as sound:
            is_lossy = sound.format in ("MP3", "OGG")

            def read(start: int, stop: int) -> Floats:
                first = max(0, start - is_lossy * _RUN_UP_FRAMES)
                sound.seek(first)
                frames: Floats = sound.read(stop - first, dtype="float32", always_2d=True)
                return frames[start - first :]

            sizes = re.search(r"(?:data|SSND) *: (\d+) \(should be (\d+)", sound.extra_info)
            is_cut_short = bool(sizes and int(sizes[2]) + 4096 < int(sizes[1]) < _UNKNOWN_LENGTH)
            yield Decoder(sound.samplerate, sound.frames, sound.channels, is_lossy, read, is_cut_short)
    except soundfile.LibsndfileError as error:
        raise damaged(file, f"is damaged, or not audio ({error.error_string.rstrip('. ')})") from None


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after every read, which is slow in FLAC and upsets MP3's decoder."""
        return False


@contextmanager
def _mp4(file: Location, stream: BinaryIO) -> Iterator[Decoder]:
    import av

    try:
        # The format is named, so that FFmpeg never takes a file for a playlist and fetches what it lists.
        with av.open(stream, "r", format="mp4", metadata_errors="ignore") as container:
            tracks = [track for track in container.streams.audio if track.codec_context]
            if len(tracks) != 1:
                raise InputError(f"{file}: has {len(tracks)} sound tracks. Save the patient's alone, as WAV or M4A.")
            track: Any = tracks[0]
            rate_hz, first_tick = track.sample_rate, track.start_time or 0
            frames_per_tick = track.time_base * rate_hz

            def read(start: int, stop: int) -> Floats:
                # A new codec, since AAC's noise generator outlives a seek.
                codec: Any = av.CodecContext.create(track.codec_context.name, "r")
                codec.extradata, codec.sample_rate = track.codec_context.extradata, rate_hz
                codec.layout = track.layout
                to_floats = av.AudioResampler("fltp")
                container.seek(first_tick + int((start - _RUN_UP_FRAMES) / frames_per_tick), stream=track)
                pieces, reached = [np.zeros((track.channels, 0), np.float32)], None
                for frame in (frame for packet in container.demux(track) for frame in codec.decode(packet)):
                    if reached is None:
                        reached = round((frame.pts - first_tick) * frames_per_tick)
                    if reached + frame.samples > start:
                        skipped = max(0, start - reached)
                        pieces += [part.to_ndarray()[:, skipped:] for part in to_floats.resample(frame)]
                    if (reached := reached + frame.samples) >= stop:
                        break
                return np.concatenate(pieces, axis=1).T[: stop - start]

            yield Decoder(rate_hz, round((track.duration or 0) * frames_per_tick), track.channels, True, read)
    except (av.FFmpegError, ValueError, TypeError, ZeroDivisionError) as error:
        raise damaged(file, f"is damaged or cut short ({getattr(error, 'strerror', error)})") from None
