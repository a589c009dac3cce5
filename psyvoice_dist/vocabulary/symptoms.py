"""The 66 symptoms of the paper's Table 1."""

import csv
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class Symptom:
    """A rated item. One that a user adds has no scale, no known range and no finding in the paper."""

    code: str
    name: str
    scale: str = ""
    lowest: float | None = None
    highest: float | None = None
    highest_in_paper: float | None = None
    predictable_in_paper: bool | None = None


SYMPTOMS = {
    row["code"]: Symptom(
        row["code"],
        row["name"],
        row["scale"],
        float(row["lowest"]),
        float(row["highest"]),
        float(row["highest_in_paper"]),
        row["predictable_in_paper"] == "yes",
    )
    for row in csv.DictReader((files(__package__) / "scales.csv").read_text("utf-8").splitlines())
}
