"""One run at a time in an output folder. A run that was killed holds nothing."""

import fcntl
import itertools
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from psyvoice_dist.errors import InputError
from psyvoice_dist.storage import Location

RENEW_S = 1.0
EXPIRE_S = 10.0


def locked(folder: Location) -> AbstractContextManager[None]:
    return (_file_lock if folder.is_local else _lease)(folder / ".lock")


def _in_use(lock: Location) -> InputError:
    return InputError(f"Another run is writing to {lock.parent}. Wait for it, or choose another --out.")


@contextmanager
def _file_lock(lock: Location) -> Iterator[None]:
    Path(lock.parent.path).mkdir(parents=True, exist_ok=True)
    with Path(lock.path).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _in_use(lock) from None
        yield


@contextmanager
def _lease(lock: Location) -> Iterator[None]:
    """An object store has no locks: the holder keeps changing an object, so no clocks need agree."""

    def current() -> bytes | None:
        with suppress(FileNotFoundError):
            return lock.read_bytes()
        return None

    first, deadline = current(), time.monotonic() + EXPIRE_S
    while (seen := current()) is not None and time.monotonic() < deadline:
        if seen != first:
            raise _in_use(lock)
        time.sleep(RENEW_S / 2)

    holder = uuid.uuid4().hex.encode()
    lock.write_bytes(holder)
    time.sleep(RENEW_S)  # of two runs that start together, the later writer wins
    if current() != holder:
        raise _in_use(lock)

    released = threading.Event()

    def renew() -> None:
        for beat in itertools.count():
            with suppress(OSError):
                lock.write_bytes(b"%s %d" % (holder, beat))
            if released.wait(RENEW_S):
                return

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        released.set()
        renewing.join()
        lock.delete()
