"""Progress on standard error: a bar on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

LINE_EVERY_S = 10.0
_BAR = "{desc:<10}{percentage:3.0f}% |{bar:40}| {elapsed} gone, {remaining} left"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(stage: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that adds finished work, in the units of `total`."""
    bar = tqdm(desc=stage, total=1.0, bar_format=_BAR, smoothing=0, disable=None)
    started = last_line = time.monotonic()
    share = 0.0

    def advance(amount: float) -> None:
        nonlocal share, last_line
        share = min(1.0, share + amount / total)
        now = time.monotonic()
        if not bar.disable:
            bar.update(share - bar.n)
        elif now - last_line >= LINE_EVERY_S and 0 < share < 1:
            last_line = now
            say(f"{stage}: {share:.0%}, {tqdm.format_interval((now - started) * (1 / share - 1))} left")

    with bar:
        yield advance
        if bar.disable:
            say(f"{stage}: done in {time.monotonic() - started:.1f} s")
        else:
            bar.update(1.0 - bar.n)
