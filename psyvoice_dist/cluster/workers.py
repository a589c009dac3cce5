"""Where plain functions run. This module does not import Ray, so that a run without work never does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from psyvoice_dist.storage import Location

if TYPE_CHECKING:
    from psyvoice_dist.cluster.tasks import RayWorkers

T = TypeVar("T")
Calls = Sequence[tuple[Any, ...]]


class Workers:
    """Runs each call in this process, for work too small to be worth starting Ray."""

    def map(self, stage: str, function: Callable[..., T], calls: Calls) -> list[T]:
        """The result of `function(*arguments)` for each of `calls`, in order."""
        return [function(*arguments) for arguments in calls]

    def scatter(
        self, stage: str, function: Callable[..., tuple[Any, T]], calls: Calls
    ) -> list[tuple[Any, T]]:
        """As `map`, but the first of each pair stays where it was made, and serves only as an argument."""
        return self.map(stage, function, calls)

    def share(self, value: object) -> Any:
        """Stands for a large `value` as an argument of many calls."""
        return value


@contextmanager
def ray_workers(address: str | None, cap: int | None, paths: Sequence[Location]) -> "Iterator[RayWorkers]":
    """Workers on Ray, at most `cap` at a time, once every node has shown that it sees `paths`."""
    from psyvoice_dist.cluster.connect import connected
    from psyvoice_dist.cluster.tasks import RayWorkers, plain_failures

    with connected(address, cap) as embedded, plain_failures():
        workers = RayWorkers(cap, tuple(paths), can_grow=not embedded)
        if not embedded:
            workers.check_nodes()
        yield workers
