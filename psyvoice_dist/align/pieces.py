"""Cutting a recording and its transcript into pieces that are short enough to search in full."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from psyvoice_dist.align.anchors import Anchor, find_anchors
from psyvoice_dist.align.cepstra import FRAMES_PER_S
from psyvoice_dist.align.words import Word, words_of
from psyvoice_dist.arrays import Floats
from psyvoice_dist.study.records import Turn

_SLACK = 1 * FRAMES_PER_S  # by which a turn's times may be off
_SHORT, _USUAL, _LONG, _LONGEST = (seconds * FRAMES_PER_S for seconds in (3, 15, 30, 120))
_MOST_WORDS = 300
_CLEAR_PAUSE = 15


@dataclass(frozen=True)
class Piece:
    """Words, and the frames in which to look for them: none if the search for them has been given up."""

    words: Sequence[Word]
    frames: range
    turn: range  # the frames in which they are expected
    is_timed: bool  # whether the transcript gives that time to the patient

    def part(self, first: Anchor, last: Anchor) -> "Piece":
        start, stop = (min(max(self.turn.start, anchor.frame), self.turn.stop) for anchor in (first, last))
        words = self.words[first.word : last.word]
        return Piece(words, range(first.frame, last.frame), range(start, stop), self.is_timed)


def cut(turns: Sequence[Turn], cepstra: Floats) -> list[Piece]:
    """Pieces that hold each of the patient's words once, in order."""
    return [piece for passage in _passages(turns, len(cepstra)) for piece in _shorten(passage, cepstra, 2)]


def turn_frames(turns: Sequence[Turn], n_frames: int) -> list[range]:
    """Each turn's frames. Where it gives no time, it may reach to the nearest turn that does."""
    starts, stops = [], []
    latest = 0.0
    for turn in turns:
        starts.append(latest if turn.start_s is None else turn.start_s)
        latest = starts[-1] if turn.end_s is None else turn.end_s
    earliest = n_frames / FRAMES_PER_S
    for turn in reversed(turns):
        stops.append(earliest if turn.end_s is None else turn.end_s)
        earliest = stops[-1] if turn.start_s is None else turn.start_s
    return [
        range(*(min(max(round(time_s * FRAMES_PER_S), 0), n_frames) for time_s in sorted(times_s)))
        for times_s in zip(starts, reversed(stops), strict=True)
    ]


def _passages(turns: Sequence[Turn], n_frames: int) -> Iterator[Piece]:
    """Each run of untimed turns, whoever speaks them, and each short run of the patient's timed ones."""
    runs: list[tuple[list[Word], range, bool]] = []
    placed = zip(turns, turn_frames(turns, n_frames), strict=True)
    for (is_timed, is_wanted), group in groupby(placed, lambda pair: _kind(pair[0])):
        for index, (turn, frames) in enumerate(group if is_wanted else ()):
            words, span, _ = runs[-1] if index else ([], frames, is_timed)
            is_near = frames.start - span.stop <= _SLACK and frames.stop - span.start <= _USUAL
            if index and (is_near or not is_timed):
                words += words_of(turn)
                runs[-1] = (
                    words,
                    range(min(span.start, frames.start), max(span.stop, frames.stop)),
                    is_timed,
                )
            else:
                runs.append((words_of(turn), frames, is_timed))
    for words, span, is_timed in runs:
        yield Piece(
            words, range(max(span.start - _SLACK, 0), min(span.stop + _SLACK, n_frames)), span, is_timed
        )


def _kind(turn: Turn) -> tuple[bool, bool]:
    is_timed = turn.start_s is not None
    return is_timed, turn.is_patient or not is_timed


def _shorten(piece: Piece, cepstra: Floats, tries: int) -> Iterator[Piece]:
    """Cut at anchors. A second try hears more, because it listens only for the words that are left."""
    if not any(word.is_patient for word in piece.words):
        return
    if len(piece.frames) <= _LONG and len(piece.words) <= _MOST_WORDS:
        yield piece
        return
    first, last = Anchor(0, piece.frames.start, 0), Anchor(len(piece.words), piece.frames.stop, 0)
    if tries and (cuts := _choose(find_anchors(piece.words, cepstra, piece.frames), piece)):
        for ends in pairwise([first, *cuts, last]):
            yield from _shorten(piece.part(*ends), cepstra, tries - 1)
    elif len(piece.frames) <= _LONGEST and len(piece.words) <= _MOST_WORDS:
        yield piece
    else:
        # Sound and text have parted here. What they still share lies next to the anchors on either side.
        half = len(piece.words) // 2
        parting = min(
            (at for at, word in enumerate(piece.words) if word.opens),
            key=lambda at: abs(at - half),
            default=half,
        )
        n_frames = min(len(piece.frames), _LONGEST) // 2
        head = Anchor(min(parting, _MOST_WORDS // 2), first.frame + n_frames, 0)
        tail = Anchor(max(parting, last.word - _MOST_WORDS // 2), last.frame - n_frames, 0)
        middle = piece.part(head, tail)
        yield piece.part(first, head)
        yield Piece(middle.words, range(0), middle.turn, piece.is_timed)
        yield piece.part(tail, last)


def _choose(anchors: list[Anchor], piece: Piece) -> list[Anchor]:
    """Cut where the speaker changes and in pauses, and between any two words only if a piece grows long."""
    cuts: list[Anchor] = []
    for anchor in anchors:
        length = anchor.frame - (cuts[-1].frame if cuts else piece.frames.start)
        changes = piece.words[anchor.word - 1].is_patient != piece.words[anchor.word].is_patient
        if length >= (_USUAL if anchor.pause < _CLEAR_PAUSE else 0 if changes else _SHORT):
            cuts.append(anchor)
    return cuts
