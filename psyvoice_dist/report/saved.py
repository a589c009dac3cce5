"""A folder's tables and run.json, arranged for drawing."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from psyvoice_dist.report import wording
from psyvoice_dist.report.wording import Row
from psyvoice_dist.results.record import read_record
from psyvoice_dist.results.table_files import read_table
from psyvoice_dist.storage import Location


def grouped(rows: Iterable[Row], *columns: str) -> dict[Any, list[Row]]:
    """Rows by their value in one column, or their values in several. An absent key has no rows."""
    groups = defaultdict(list)
    for row in rows:
        key = tuple(row[column] for column in columns)
        groups[key if len(key) > 1 else key[0]].append(row)
    return groups


class Saved:
    """`phonemes`, `categories`, `spectra` and `passed` are keyed by symptom."""

    def __init__(self, folder: Location) -> None:
        self.run = read_record(folder)
        (self.overview,), self.symptoms, self.covariates, self.sweep, phonemes, categories, spectra = (
            read_table(folder, stem).to_pylist()
            for stem in ("overview", "symptoms", "covariates", "sweep", "phonemes", "categories", "spectra")
        )
        self.phonemes, self.categories, self.spectra = (
            grouped(rows, "symptom") for rows in (phonemes, categories, spectra)
        )
        self.passed = wording.passed(phonemes, "p_patient", "p_forest")
        self.passed_within = wording.passed(phonemes, "p_within")
        self.ranked = wording.ranked(self.symptoms, "verdict", "p")
        self.has_visits = any(row["patients_within"] for row in self.symptoms)
        # The one table that grows with the study stays in Arrow.
        self._visits = read_table(folder, "visits")

    def visits(self, symptom: str) -> pa.Table:
        """The symptom's rated visits that have a prediction."""
        from pyarrow.compute import field

        return self._visits.filter((field("symptom") == symptom) & field("prediction").is_valid())

    def has_passed(self, phoneme: Row) -> bool:
        """Whether a row of phonemes.csv has patient-level evidence."""
        return phoneme in self.passed[phoneme["symptom"]]
