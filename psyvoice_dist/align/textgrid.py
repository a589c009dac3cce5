"""An alignment as a Praat TextGrid, which a user can correct and put beside the audio."""

from praatio.utilities.textgrid_io import getTextgridAsStr

from psyvoice_dist.align.records import Alignment
from psyvoice_dist.vocabulary.phonemes import PHONEMES


def to_textgrid(alignment: Alignment, duration_s: float) -> bytes:
    """Tiers `words` and `phones`, in which `SIL` is the patient's pause and a blank is not the patient's.

    An empty third tier, `psyvoice`, tells the study's reader so even where the patient never pauses.
    """
    phones = alignment.phones
    labels = [PHONEMES[phoneme] for phoneme in phones.phoneme]
    tiers = [
        ("words", "IntervalTier", [(word.start_s, word.end_s, word.text) for word in alignment.words]),
        (
            "phones",
            "IntervalTier",
            list(zip(phones.start_s.tolist(), phones.end_s.tolist(), labels, strict=True)),
        ),
        ("psyvoice", "TextTier", []),
    ]
    span = {"xmin": 0, "xmax": duration_s}
    grid = span | {
        "tiers": [span | {"name": name, "class": kind, "entries": rows} for name, kind, rows in tiers]
    }
    text: str = getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True)
    return text.encode()
