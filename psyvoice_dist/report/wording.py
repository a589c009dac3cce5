"""The words that the report shares with the terminal's summary."""

from psyvoice_dist.results import summary
from psyvoice_dist.results.summary import Row as Row
from psyvoice_dist.results.text import count

FOUND = summary._FOUND
cell, covariates, label, meanings = summary._cell, summary._covariates, summary._label, summary._meanings
p, paper_rule, passed, power = summary._p, summary._paper_rule, summary._passed, summary._power
ranked, speech, tally = summary._ranked, summary._speech, summary._tally


def cell_rows(sweep: list[Row], overview: Row) -> list[list[str]]:
    cells: dict[str, list[Row]] = {}
    for row in sweep:
        if (row["min_r"], row["max_p"]) == (overview["min_r"], overview["max_p"]):
            cells.setdefault(cell(row), []).append(row)
    return [
        [
            name,
            str(sum(row["verdict"] == "confirmed" for row in rows)) if rows[0]["verdict"] else "-",
            count(sum(row["paper_phonemes"] > 0 for row in rows), "symptom"),
            summary._mean(rows, "best_r"),
            summary._mean(rows, "mae"),
        ]
        for name, rows in cells.items()
    ]
