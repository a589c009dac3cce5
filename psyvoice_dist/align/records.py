"""What the aligner finds in one recording."""

import json
import zlib
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from psyvoice_dist.study.records import Phones

FORMAT = 1


class SpokenWord(NamedTuple):
    text: str
    start_s: float
    end_s: float


class Utterance(NamedTuple):
    """A stretch of the patient's transcript, or the place where one that was not found should be."""

    start_s: float
    end_s: float
    n_words: int
    confidence: float  # from 0 to 1
    kept: bool


@dataclass(frozen=True)
class Alignment:
    """The patient's tokens and words, in order of time. `left_out` counts tokens by reason."""

    phones: Phones
    words: tuple[SpokenWord, ...]
    utterances: tuple[Utterance, ...]
    left_out: Counter[str]

    def to_bytes(self) -> bytes:
        phones = [column.tolist() for column in (self.phones.phoneme, self.phones.start_s, self.phones.end_s)]
        return zlib.compress(json.dumps({"format": FORMAT, **vars(self), "phones": phones}).encode())

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Raises ValueError for anything but what `to_bytes` writes."""
        try:
            stored = json.loads(zlib.decompress(content))
        except zlib.error as error:
            raise ValueError("The stored alignment is damaged.") from error
        if stored["format"] != FORMAT:
            raise ValueError(f"The stored alignment has format {stored['format']}, not {FORMAT}.")
        phoneme, start_s, end_s = stored["phones"]
        return cls(
            Phones(np.array(phoneme, np.intp), np.array(start_s, float), np.array(end_s, float)),
            tuple(map(SpokenWord._make, stored["words"])),
            tuple(map(Utterance._make, stored["utterances"])),
            Counter(stored["left_out"]),
        )
