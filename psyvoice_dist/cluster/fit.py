"""A pool of actors that works through the schedule, grows with the cluster and outlives its nodes."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayError

from psyvoice_dist.cluster.extract import Dataset
from psyvoice_dist.cluster.grid import Design, fit
from psyvoice_dist.cluster.schedule import Block, Effort, Schedule
from psyvoice_dist.cluster.supply import TokenSupply
from psyvoice_dist.cluster.tasks import MAX_ATTEMPTS, RayWorkers, finished, prepare
from psyvoice_dist.errors import RunError
from psyvoice_dist.progress import progress, say
from psyvoice_dist.results.checkpoints import Checkpoints, SavedFits
from psyvoice_dist.results.tokens import Tokens
from psyvoice_dist.storage import Location

_LOST = (RayActorError, OutOfMemoryError)


class Fitter:
    def start(self, paths: tuple[Location, ...], design: Design, checkpoints: Checkpoints) -> None:
        prepare(paths)
        self.design, self.checkpoints = design, checkpoints

    def fit(self, batch: Sequence[Block], *tokens: Tokens) -> tuple[list[SavedFits], float]:
        """The checkpoint of each block, and the seconds that they took."""
        started = time.perf_counter()
        saved = []
        for block, rows in zip(batch, tokens, strict=True):
            try:
                saved.append(fit(block, rows, self.design, self.checkpoints))
            except OSError:
                raise
            except Exception as error:
                raise RunError(f"{_name(block)} failed with {type(error).__name__}: {error}") from error
        return saved, time.perf_counter() - started


def _name(block: Block) -> str:
    return f"The {block.model} fit of {block.phoneme}, fold {block.fold + 1},"


@dataclass
class Pool:
    workers: RayWorkers
    datasets: Mapping[str, Dataset]
    design: Design
    checkpoints: Checkpoints
    effort: Effort = field(default_factory=Effort)

    def __post_init__(self) -> None:
        # A lost actor is replaced rather than restarted: its node may be gone for good.
        self._fitter: Any = ray.remote(num_cpus=1, max_restarts=0)(Fitter)
        self._shared_design = self.workers.share(self.design)
        self._starting: dict[Any, Any] = {}  # by the reference of the call that is awaited
        self._busy: dict[Any, tuple[Any, list[Block]]] = {}
        self._idle: list[Any] = []
        self._failed_starts = 0

    def run(self, blocks: Sequence[Block]) -> Iterator[tuple[Block, SavedFits]]:
        """Fit every block, and yield its parts as they are saved."""
        schedule, tokens = Schedule(blocks), TokenSupply(self.workers, self.datasets, blocks)
        try:
            with progress("fit", schedule.cost_s) as advance:
                while schedule or self._busy:
                    self._hand_out(schedule, tokens)
                    for reference in finished([*self._busy, *self._starting]):
                        if reference in self._starting:
                            self._welcome(reference)
                        else:
                            yield from self._collect(reference, schedule, advance)
        finally:
            for actor in (
                *self._idle,
                *self._starting.values(),
                *(actor for actor, _ in self._busy.values()),
            ):
                ray.kill(actor)

    def _hand_out(self, schedule: Schedule, tokens: TokenSupply) -> None:
        n_cpus = self.workers.n_cpus()
        wanted = schedule.actors_wanted(len(self._busy), n_cpus, can_grow=self.workers.can_grow)
        wanted = min(wanted, self.workers.cap or wanted)

        n_actors = max(min(wanted, n_cpus), len(self._busy) + len(self._idle))
        while schedule and self._idle:
            actor, batch = self._idle.pop(), schedule.next_batch(n_actors)
            self._busy[actor.fit.remote(batch, *map(tokens.of, batch))] = actor, batch
        self.effort.most_actors = max(self.effort.most_actors, len(self._busy))

        # An actor that is let go frees its core, and in time its machine.
        while self._idle:
            ray.kill(self._idle.pop())
        while self._starting and (not schedule or len(self._busy) + len(self._starting) > wanted):
            ray.kill(self._starting.popitem()[1])
        while schedule and len(self._busy) + len(self._starting) < wanted:
            actor = self._fitter.remote()
            self._starting[actor.start.remote(self.workers.paths, self._shared_design, self.checkpoints)] = (
                actor
            )

    def _welcome(self, reference: Any) -> None:
        actor = self._starting.pop(reference)
        try:
            ray.get(reference)
        except _LOST as error:
            self._failed_starts += 1
            if self._failed_starts >= MAX_ATTEMPTS * max(self.workers.n_cpus(), 1):
                raise RunError(f"Actors keep dying as they start: {error}") from error
        else:
            self._idle.append(actor)
            self._failed_starts = 0

    def _collect(
        self, reference: Any, schedule: Schedule, advance: Callable[[float], None]
    ) -> Iterator[tuple[Block, SavedFits]]:
        actor, batch = self._busy.pop(reference)
        self._idle.append(actor)
        try:
            saved, busy_s = ray.get(reference)
        except _LOST as error:
            ray.kill(self._idle.pop())
            self._hand_back(batch, error, schedule)
            return
        self.effort.busy_s += busy_s
        self.effort.fits += sum(len(block.columns) for block in batch)
        advance(sum(block.cost_s for block in batch))
        yield from zip(batch, saved, strict=True)

    def _hand_back(self, batch: Sequence[Block], error: RayError, schedule: Schedule) -> None:
        self.effort.lost_batches += 1
        for block in batch:
            if block.crashes + 1 >= MAX_ATTEMPTS:
                raise RunError(f"{_name(block)} lost its actor {MAX_ATTEMPTS} times. The last time: {error}")
            schedule.add(replace(block, crashes=block.crashes + 1))
        say("fit: an actor was lost; its work is handed out again")
