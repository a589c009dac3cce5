"""The `--out` folder: ours or empty, written by one run at a time, and never losing a user's file."""

import json
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from psyvoice_dist.errors import InputError, RunError
from psyvoice_dist.progress import say
from psyvoice_dist.results.inputs import file_digest
from psyvoice_dist.results.lock import locked
from psyvoice_dist.storage import PARTIAL_SUFFIX, Location

CONTENTS = "psyvoice.json"
CONTENTS_FORMAT = 1
JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # set for a driver that `ray job submit` starts


def require_lasting(out: Location) -> None:
    """Refuse a place in a job's working copy, which Ray deletes."""
    if JOB_VARIABLE in os.environ and out.is_local and "/runtime_resources/" in out.path:
        raise InputError(
            f"--out is {out}, inside the job's working copy, which Ray deletes when the job ends. "
            "Give an absolute path on a disk that all nodes share, or a URI such as s3://bucket/results."
        )


def _fingerprint(file: Location) -> str | None:
    info = file.info()
    if not info.is_file:
        return None
    # Parquet files are large, and nobody edits one by hand.
    return str(info.size) if file.suffix == ".parquet" else file_digest(file)


class OutputFolder:
    """Making one only looks. `kind` says what the folder is for, such as "study results"."""

    def __init__(self, location: Location, kind: str) -> None:
        require_lasting(location)
        self.location, self.kind = location, kind
        self.checkpoints = location / "checkpoints"
        self.stage = self.checkpoints / "stage" / uuid.uuid4().hex
        self._contents = self._read_contents()

    def _read_contents(self) -> dict[str, Any]:
        taken = f"--out {self.location} holds something other than {self.kind}. Choose a new or empty folder."
        if self.location.is_file():
            raise InputError(taken)
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            contents: dict[str, Any] = json.loads((self.location / CONTENTS).read_bytes())
            if contents["format"] > CONTENTS_FORMAT:
                raise InputError(f"{self.location} was written by a newer psyvoice. Upgrade to write there.")
            if contents["kind"] == self.kind:
                return contents
        if any(not entry.name.startswith(".") for entry in self.location.entries()):
            raise InputError(taken)
        return {"format": CONTENTS_FORMAT, "kind": self.kind, "key": None, "files": {}}

    def _write_contents(self, **changes: object) -> None:
        self._contents |= changes
        (self.location / CONTENTS).write_bytes(json.dumps(self._contents, indent=1).encode())

    @property
    def finished_key(self) -> str | None:
        """The key that the last results were published under, if they are all still as written."""
        files = self._contents["files"].items()
        intact = all(_fingerprint(self.location / name) in known for name, known in files)
        return self._contents["key"] if intact else None

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the folder. Write results under `stage`, and `publish` them before leaving."""
        try:
            with locked(self.location):
                self._contents = self._read_contents()
                self._write_contents()
                self._clear_stages()
                for entry in self.checkpoints.entries(recursive=True):
                    if entry.suffix == PARTIAL_SUFFIX:
                        entry.delete()
                try:
                    yield
                finally:
                    self._clear_stages()
        except OSError as error:
            # From a task, Ray's wrapper would print its whole traceback.
            cause = getattr(error, "cause", error)
            raise RunError(
                f"The run in {self.location} stopped: {cause}\n"
                "Finished work is kept. Mend that, and run the same command to resume."
            ) from error

    def _clear_stages(self) -> None:
        # A task of a run that has ended may still be writing there. The next run tries again.
        with suppress(OSError):
            self.stage.parent.delete()

    def publish(self, key: str | None = None, *, keep_edits: bool = False) -> None:
        """Replace the last results with what `stage` holds.

        A file in the way that we did not write, or that was edited since, is moved to `set-aside/`;
        with `keep_edits` it stays, in place of the new one.
        """
        staged = {
            file.path.removeprefix(self.stage.path + "/"): _fingerprint(file)
            for file, info in self.stage.entries(recursive=True).items()
            if info.is_file and not file.name.startswith(".")
        }
        known = self._contents["files"]
        # Until the last step, a file of either run counts as ours, and the folder as unfinished.
        either = {name: [*known.get(name, []), staged.get(name)] for name in known | staged}
        self._write_contents(key=None, files=either)

        aside = self.location / "set-aside" / time.strftime("%Y-%m-%d-%H%M%S")
        edited = {name for name in either if _fingerprint(self.location / name) not in (None, *either[name])}
        # run.json goes first and comes last, so it never describes a mixture of two runs.
        for name in sorted(either, key=lambda name: name != "run.json"):
            if name not in edited:
                (self.location / name).delete()
            elif keep_edits:
                say(f"{name} has been edited, and is left as it is.")
            else:
                (self.location / name).move(aside / name)
                say(f"{name} has been edited, and is kept in {aside}.")
        for name in sorted(staged, key=lambda name: name == "run.json"):
            if not (keep_edits and name in edited):
                (self.stage / name).move(self.location / name)
        self._write_contents(key=key, files={name: [value] for name, value in staged.items()})
