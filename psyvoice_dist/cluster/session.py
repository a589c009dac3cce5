"""A study on its way through the stages: plan, align, extract, fit, reduce."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

import pyarrow as pa

from psyvoice_dist.cluster.extract import Dataset, extract
from psyvoice_dist.cluster.grid import Design, grid, still_to_fit
from psyvoice_dist.cluster.reduce import Reduced, reduce, weigh_evidence
from psyvoice_dist.cluster.workers import Workers, ray_workers
from psyvoice_dist.plan import Plan
from psyvoice_dist.progress import say
from psyvoice_dist.results.checkpoints import Checkpoints
from psyvoice_dist.results.record import describe_run, write_record
from psyvoice_dist.results.table_files import write_tables
from psyvoice_dist.results.tables import tabulate
from psyvoice_dist.settings import Placement, Settings
from psyvoice_dist.study.records import Study

if TYPE_CHECKING:
    from psyvoice_dist.align.records import Alignment


@dataclass(frozen=True)
class Analysis:
    datasets: dict[str, Dataset]  # by features
    design: Design
    reduced: Reduced
    tables: dict[str, pa.Table]  # by file stem
    effort: dict[str, float]  # of this run's fitting, without what the checkpoints held


@dataclass
class Session:
    plan: Plan
    study: Study
    workers: Workers
    timings_s: dict[str, float] = field(default_factory=dict)
    alignments: "dict[str, Alignment]" = field(default_factory=dict)

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.plan.out.checkpoints)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.timings_s[stage] = round(self.timings_s.get(stage, 0) + time.perf_counter() - started, 3)

    def align(self, adapt: bool | None) -> None:
        """Give every recording of `study` its phones, and keep the alignments that this took."""
        if any(recording.phones is None for recording in self.study.recordings):
            from psyvoice_dist.cluster.align import align_transcripts

            with self.timed("align"):
                aligned = align_transcripts(
                    self.workers, self.study, self.plan.inputs, self.checkpoints, adapt
                )
            self.study, self.alignments = aligned

    def extract(self, features: str) -> Dataset:
        with self.timed("extract"):
            return extract(self.workers, self.study, self.plan.inputs, self.checkpoints, features)

    def analyse(self, settings: Settings) -> Analysis:
        """The whole study, once it is aligned. Writes `tokens/` and `predictions/` to the folder's stage."""
        from psyvoice_dist.cluster.fit import Pool
        from psyvoice_dist.cluster.tasks import RayWorkers

        assert isinstance(self.workers, RayWorkers)
        ratings = self.study.ratings
        datasets = {features: self.extract(features) for features in settings.features}
        design = Design.of(self.study, settings)
        blocks = list(grid(design, datasets, settings))
        saved = self.checkpoints.saved_fits({block.key for block in blocks})
        missing = [part for block in blocks for part in still_to_fit(block, design, saved[block.key])]
        n_fits, n_missing = (sum(len(block.columns) for block in each) for each in (blocks, missing))
        cost_minutes = sum(block.cost_s for block in missing) / 60
        say(f"fit: {n_missing:,} of {n_fits:,} fits to do, about {cost_minutes:,.1f} core-minutes")

        pool = Pool(self.workers, datasets, design, self.checkpoints)
        with self.timed("fit"):
            for block, fits in pool.run(missing) if missing else ():
                saved[block.key].append(fits)
        with self.timed("reduce"):
            fitted = [(block, saved[block.key]) for block in blocks]
            reduced = reduce(
                self.workers, self.study, settings, design, datasets, fitted, self.plan.out.stage
            )
        with self.timed("verdict"):
            n_tasks = max(1, self.workers.cap or self.workers.n_cpus())
            evidence = weigh_evidence(self.workers, reduced.means, ratings, settings, n_tasks)
            tables = tabulate(
                ratings,
                settings,
                reduced.means,
                evidence,
                reduced.scores,
                reduced.shuffled,
                max_hz=self.study.max_hz,
            )
        return Analysis(datasets, design, reduced, tables, asdict(pool.effort))

    def write_account(self, settings: Settings, dataset: Dataset | None = None, **more: object) -> None:
        """Stage run.json, with `more` in it, and review.csv if anything was aligned."""
        stage = self.plan.out.stage
        if self.alignments:
            from psyvoice_dist.align.review import review_table

            write_tables({"review": review_table(self.alignments, settings.seed)}, stage)
        record = describe_run(
            self.plan.folder,
            self.study,
            self.plan.reading,
            settings,
            not_extracted=dataset.left_out if dataset else (),
            digests=self.plan.inputs.digests,
        )
        write_record(stage, record | {"timings_s": self.timings_s, "note": ""} | more)


@contextmanager
def open_session(plan: Plan, study: Study, placement: Placement | None) -> Iterator[Session]:
    """Claim the folder and start Ray. With no `placement`, the work is done in this process."""
    with plan.out.claim(), ExitStack() as stack:
        session = Session(plan, study, Workers())
        with session.timed("digest"):
            plan.inputs.remember()
        if placement:
            # A file of this run's own shows that a node sees this very folder, and not an old copy.
            beacon = plan.out.stage / ".beacon"
            beacon.write_bytes(b"")
            one_in_each_folder = {each.audio.file.parent: each.audio.file for each in study.recordings}
            paths = [beacon, *list(one_in_each_folder.values())[:20]]
            with session.timed("connect"):
                session.workers = stack.enter_context(
                    ray_workers(placement.address, placement.workers, paths)
                )
        yield session
