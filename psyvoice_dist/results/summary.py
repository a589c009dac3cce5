"""The terminal's account of a finished run, from its saved tables alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean, median
from typing import Any

from psyvoice_dist.results.record import read_record
from psyvoice_dist.results.table_files import read_table
from psyvoice_dist.results.text import count, grid, wrap
from psyvoice_dist.storage import Location

Row = dict[str, Any]

_VERDICTS = ("confirmed", "suggestive", "confounded", "no evidence", "not testable")
_FOUND = _VERDICTS[:3]
_LIST_ALL_UP_TO = 12


def summarise(folder: Location) -> str:
    """The verdict first, with the paper's rule beside it, in lines of at most 100 characters."""
    run = read_record(folder)
    (overview,), symptoms, phonemes, covariates, sweep = (
        read_table(folder, stem).to_pylist()
        for stem in ("overview", "symptoms", "phonemes", "covariates", "sweep")
    )
    sections = [
        wrap(*run.get("note", "").splitlines()),
        _verdicts(symptoms, phonemes),
        _within(symptoms, phonemes),
        _sweep(sweep, overview),
        wrap(*_meanings(symptoms, overview), _paper_rule(symptoms, overview)),
        wrap(_power(symptoms), _speech(symptoms), _covariates(covariates), _data(run)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _verdicts(symptoms: list[Row], phonemes: list[Row]) -> list[str]:
    lines = wrap(f"Verdict, with the patient as the unit: {_tally(symptoms, 'verdict')}.")
    shown = _ranked(symptoms, "verdict", "p")
    if len(symptoms) > _LIST_ALL_UP_TO:
        shown = [row for row in shown if row["verdict"] in _FOUND]
    passed = _passed(phonemes, "p_patient", "p_forest")
    rows = [
        [
            _label(row),
            row["verdict"],
            _p(row["p"]),
            _p(row["q"]),
            _phonemes(passed[row["symptom"]] if row["verdict"] in _FOUND else []),
            count(row["paper_phonemes"], "phoneme") if row["paper_phonemes"] else "none",
        ]
        for row in shown
    ]
    return lines + grid(["symptom", "verdict", "p", "q", "phonemes (r)", "paper's rule"], rows)


def _within(symptoms: list[Row], phonemes: list[Row]) -> list[str]:
    if not any(row["patients_within"] for row in symptoms):
        return []
    passed = _passed(phonemes, "p_within")
    rows = [
        [
            _label(row),
            row["verdict_within"],
            _p(row["p_within"]),
            _p(row["q_within"]),
            " ".join(phoneme["phoneme"] for phoneme in passed[row["symptom"]][:4]),
        ]
        for row in _ranked(symptoms, "verdict_within", "p_within")
        if row["verdict_within"] in _FOUND
    ]
    heading = wrap(f"Change from visit to visit: {_tally(symptoms, 'verdict_within')}.")
    return heading + grid(["symptom", "verdict", "p", "q", "phonemes"], rows)


def _sweep(sweep: list[Row], overview: Row) -> list[str]:
    if len(sweep) == overview["symptoms"]:
        return []
    cells, pairs = defaultdict(list), Counter[tuple[float, float]]()
    for row in sweep:
        if (row["min_r"], row["max_p"]) == (overview["min_r"], overview["max_p"]):
            cells[_cell(row)].append(row)
        if _cell(row) == _cell(overview):
            pairs[row["min_r"], row["max_p"]] += row["paper_phonemes"] > 0
    lines = wrap(f"Sweep. The verdict above is for {_cell(overview)}; sweep.csv has every cell.")
    if len(cells) > 1:
        rows = [
            [
                name,
                str(sum(row["verdict"] == "confirmed" for row in cell)) if cell[0]["verdict"] else "-",
                count(sum(row["paper_phonemes"] > 0 for row in cell), "symptom"),
                _mean(cell, "best_r"),
                _mean(cell, "mae"),
            ]
            for name, cell in cells.items()
        ]
        lines += grid(["cell", "confirmed", "paper's rule", "mean best r", "mean error"], rows)
    if len(pairs) > 1:
        min_rs, max_ps = (list(dict.fromkeys(values)) for values in zip(*pairs, strict=True))
        for start in range(0, len(max_ps), 6):
            some = max_ps[start : start + 6]
            rows = [[f"r > {min_r:g}", *(str(pairs[min_r, max_p]) for max_p in some)] for min_r in min_rs]
            lines += grid(["symptoms selected", *(f"p < {max_p:.3g}" for max_p in some)], rows)
    return lines


def _meanings(symptoms: list[Row], overview: Row) -> Iterator[str]:
    verdicts = {row[column] for row in symptoms for column in ("verdict", "verdict_within")}
    if "suggestive" in verdicts:
        yield (
            "Suggestive: p ≤ 0.05, but not after correcting for the number of symptoms. Chance alone gives "
            f"up to {overview['suggestive_by_chance']:.2g} of {overview['testable']} such a p."
        )
    if "confounded" in verdicts:
        yield "Confounded: the pauses predict the rating as well, so it may be the room or the device."
    for reason, n in Counter(row["reason"] for row in symptoms if row["reason"]).most_common():
        yield f"Not testable ({n}): {reason}."
    if overview["shuffles"]:
        yield (
            f"p draws on two tests, the mean spectra's and the forests' ({overview['shuffles']:,} shuffles), "
            f"and is corrected for that. {overview['shuffles_note']}"
        )


def _paper_rule(symptoms: list[Row], overview: Row) -> str:
    selected = [row for row in symptoms if row["paper_phonemes"]]
    text = (
        f"The paper's rule (r > {overview['min_r']:g}, p < {overview['max_p']:g}) selects {len(selected)} of "
        f"{count(len(symptoms), 'symptom')}"
    )
    if unsupported := sum(row["verdict"] not in _FOUND for row in selected):
        text += f", {unsupported} with no patient-level evidence"
    if overview["paper_by_chance"] is not None:
        return f"{text}. With shuffled ratings it selects {overview['paper_by_chance']:.2g} on average."
    return f"{text}. It counts tokens, though ratings belong to patients, so it also selects by chance."


def _power(symptoms: list[Row]) -> str:
    detectable = [row["detectable_r"] for row in symptoms if row["detectable_r"] is not None]
    if not detectable:
        return ""
    return (
        "Power: at this size, a phoneme's mean spectrum must correlate with a rating at about "
        f"{median(detectable):.2f} to reach p ≤ 0.05 four times in five. Weaker effects are not ruled out."
    )


def _speech(symptoms: list[Row]) -> str:
    related = [
        f"{row['symptom']} (ρ = {row['speech_r']:.2f})"
        for row in symptoms
        if row["verdict"] in _FOUND and row["speech_p"] is not None and row["speech_p"] <= 0.05
    ]
    return f"How much patients said also goes with {', '.join(related)}." if related else ""


def _covariates(covariates: list[Row]) -> str:
    if not covariates:
        return "Adjusted for nothing: no covariate (such as sex, age, site, device or rater) was given."
    adjusted = ", ".join(row["covariate"] for row in covariates if row["adjusted"]) or "nothing"
    others = "; ".join(f"{row['covariate']} ({row['reason']})" for row in covariates if not row["adjusted"])
    return f"Adjusted for {adjusted}." + (f" Not for {others}." if others else "")


def _data(run: Row) -> str:
    study, left_out = run["study"], Counter[str]()
    for entry in run.get("left_out", []):
        left_out[entry["what"]] += entry["count"]
    text = (
        f"Data: {count(study['patients'], 'patient')}, {count(study['recordings'], 'recording')}, "
        f"{study['speech_minutes']:,.0f} minutes of speech, {count(study['tokens'], 'token')}."
    )
    if not left_out:
        return text
    counts = ", ".join(count(n, what.removesuffix("s")) for what, n in left_out.items())
    return f"{text} Left out: {counts} (run.json says why)."


def _tally(symptoms: list[Row], column: str) -> str:
    counts = Counter(row[column] for row in symptoms)
    return ", ".join(
        f"{counts[verdict]} {verdict}" for verdict in _VERDICTS if counts[verdict] or verdict == "confirmed"
    )


def _ranked(symptoms: list[Row], verdict: str, p: str) -> list[Row]:
    return sorted(symptoms, key=lambda row: (_VERDICTS.index(row[verdict]), row[p] or 1))


def _passed(phonemes: list[Row], *columns: str) -> dict[str, list[Row]]:
    """Each symptom's phonemes with p ≤ 0.05 in one of `columns`, by p and then by r."""

    def p(row: Row) -> float:
        return float(min(row[column] or 1 for column in columns))

    passed = defaultdict(list)
    for row in sorted(
        (row for row in phonemes if p(row) <= 0.05), key=lambda row: (p(row), -(row["r"] or 0))
    ):
        passed[row["symptom"]].append(row)
    return passed


def _phonemes(rows: list[Row]) -> str:
    named = [row["phoneme"] + ("" if row["r"] is None else f" {row['r']:.2f}") for row in rows[:2]]
    return ", ".join(named + [f"{len(rows) - 2} more"] * (len(rows) > 2)) or "-"


def _label(row: Row) -> str:
    return str(row["symptom"] if row["name"] in ("", row["symptom"]) else f"{row['symptom']} {row['name']}")


def _cell(row: Row) -> str:
    return f"{row['features']}, {row['model']}" + (f", {count(row['trees'], 'tree')}" if row["trees"] else "")


def _p(p: float | None) -> str:
    return "-" if p is None else f"{p:.4f}" if p < 0.01 else f"{p:.3f}"


def _mean(rows: list[Row], column: str) -> str:
    values = [row[column] for row in rows if row[column] is not None]
    return f"{fmean(values):.3f}" if values else "-"
