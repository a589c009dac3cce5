"""What a command works on: a study's files as they were at the start, and the folder for its results."""

from psyvoice_dist.errors import InputError
from psyvoice_dist.results.folder import OutputFolder
from psyvoice_dist.results.inputs import Inputs
from psyvoice_dist.results.record import read_record
from psyvoice_dist.settings import Reading
from psyvoice_dist.storage import Location
from psyvoice_dist.study.folder import input_files, read_study
from psyvoice_dist.study.records import Study


class Plan:
    """Making one only looks. The files are stamped before they are read, so a change in between shows."""

    def __init__(self, folder: Location, reading: Reading, out: OutputFolder) -> None:
        self.folder, self.reading, self.out = folder, reading, out
        self.inputs = Inputs(input_files(folder, reading), out.checkpoints / "digests.json")

    def read_study(self, *, need_ratings: bool = True) -> Study:
        study = read_study(self.folder, self.reading, need_ratings=need_ratings)
        self._require_same_study()
        return study

    def _require_same_study(self) -> None:
        """A study may move, or its files may change, but another study never replaces its results."""
        try:
            earlier = read_record(self.out.location)
        except InputError:
            return
        shares_files = not set(earlier["inputs"].values()).isdisjoint(self.inputs.digests.values())
        if (source := earlier["study"]["folder"]) != str(self.folder) and not shares_files:
            raise InputError(
                f"--out {self.out.location} holds the results of another study, {source}. "
                "Choose a new folder."
            )
