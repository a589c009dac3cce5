"""A sweep's figures. Each is None unless the sweep varied what it shows."""

from psyvoice_dist.report import wording
from psyvoice_dist.report.saved import Saved, grouped
from psyvoice_dist.report.vega import BLUE, BLUES, INK, MUTED, SAYS, Spec, keyed, layer, quantity, short
from psyvoice_dist.report.wording import Row

_MEASURES = {
    "best_r": "r of the best phoneme",
    "pooled_r": "r over all tested phonemes",
    "mae": "Mean absolute error (rating points)",
}
_CONFIRMED, _OTHER = "confirmed symptom", "other symptom"
_COLOUR = keyed("kind", {_CONFIRMED: BLUE, _OTHER: "#a3acb9"})


def trees(saved: Saved) -> Spec | None:
    """A line for each symptom, with the sweep's first features and first forest."""
    forests = grouped((row for row in _at_main_thresholds(saved) if row["trees"]), "features", "model")
    rows = next(iter(forests.values()), [])
    counts = sorted({row["trees"] for row in rows})
    if len(counts) < 2 or all(row["best_r"] is None for row in rows):
        return None
    x = quantity(
        "trees", "Trees", scale={"type": "log", "nice": False, "padding": 10}, axis={"values": counts}
    )
    width = keyed("kind", {_CONFIRMED: 2, _OTHER: 0.8})

    def panel(measure: str) -> Spec:
        encoding = {"x": x, "y": quantity(measure, _MEASURES[measure]), "color": _COLOUR}
        lines = layer("line", encoding | {"detail": {"field": "index"}, "strokeWidth": width})
        dots = layer("circle", encoding | {"description": {"field": f"says_{measure}"}}, size=20, opacity=1)
        return {"width": 360, "height": 220, "layer": [lines, dots]}

    return {
        "title": f"{rows[0]['features']}, {rows[0]['model']}",
        "data": {"values": _points(saved, rows)},
        "hconcat": [panel("best_r"), panel("pooled_r")],
    }


def thresholds(saved: Saved) -> Spec | None:
    """How much the paper's rule selects under each pair of thresholds, in the main cell."""
    main = (row for row in saved.sweep if wording.cell(row) == wording.cell(saved.overview))
    cells = [
        {
            "min_r": min_r,
            "max_p": max_p,
            "symptoms": (symptoms := sum(row["paper_phonemes"] > 0 for row in rows)),
            "pairs": (pairs := sum(row["paper_phonemes"] for row in rows)),
            "text": f"{symptoms} ({pairs:,})",
            "says": f"r > {min_r:g}, p < {max_p:g}: symptoms {symptoms}, pairs {pairs}",
        }
        for (min_r, max_p), rows in grouped(main, "min_r", "max_p").items()
    ]
    if len(cells) < 2:
        return None
    plain = {"ticks": False, "domain": False, "labelAngle": 0, "labelPadding": 6}
    scale = {"domain": [0, max(1, *(cell["pairs"] for cell in cells))], "range": ["white", BLUES[1]]}
    return {
        "data": {"values": cells},
        "width": {"step": 76},
        "height": {"step": 30},
        "encoding": {
            "x": {"field": "min_r", "type": "ordinal", "title": "r above", "axis": plain | {"orient": "top"}},
            "y": {
                "field": "max_p",
                "type": "ordinal",
                "title": "p below",
                "axis": plain,
                "sort": "descending",
            },
        },
        "layer": [
            layer("rect", {"fill": quantity("pairs", scale=scale, legend=None)} | SAYS, stroke="white"),
            layer("text", {"text": {"field": "text"}}, color=INK),
        ],
    }


def models(saved: Saved) -> Spec | None:
    """A dot for each symptom under each model and kind of features; forests at their largest."""
    rows = _at_main_thresholds(saved)
    most_trees = max(row["trees"] or 0 for row in rows)
    rows = [row for row in rows if row["trees"] in (None, most_trees)]
    if len(grouped(rows, "features", "model")) < 2 or all(row["mae"] is None for row in rows):
        return None
    shape = keyed("kind", {_CONFIRMED: "circle", _OTHER: "diamond"})

    def panel(measure: str, *, named: bool = False) -> Spec:
        axis = {
            "title": None,
            "ticks": False,
            "domain": False,
            "grid": True,
            "labels": named,
            "labelPadding": 8,
        }
        encoding = {
            "x": quantity(measure, _MEASURES[measure], axis={"tickCount": 5, "titleColor": MUTED}),
            "y": {"field": "cell", "sort": list(dict.fromkeys(map(wording.cell, rows))), "axis": axis},
            "color": _COLOUR,
            "shape": shape,
            "description": {"field": f"says_{measure}"},
        }
        return layer("point", encoding, filled=True, size=50, opacity=0.8) | {
            "width": 205,
            "height": {"step": 24},
        }

    panels = [panel("best_r", named=True), panel("pooled_r"), panel("mae")]
    return {"data": {"values": _points(saved, rows)}, "hconcat": panels}


def _at_main_thresholds(saved: Saved) -> list[Row]:
    return grouped(saved.sweep, "min_r", "max_p")[saved.overview["min_r"], saved.overview["max_p"]]


def _points(saved: Saved, rows: list[Row]) -> list[Row]:
    """Rows of sweep.csv for drawing. Confirmed symptoms come last, and so lie on top."""
    symptoms = {row["symptom"]: (index, row["verdict"]) for index, row in enumerate(reversed(saved.ranked))}
    points = []
    for row in rows:
        index, verdict = symptoms[row["symptom"]]
        point = {"index": index, "kind": _CONFIRMED if verdict == "confirmed" else _OTHER}
        point |= {"cell": wording.cell(row), "trees": row["trees"]}
        for measure in _MEASURES:
            if (value := row[measure]) is not None:
                says = f"{short(row['symptom'], 20)}; {point['cell']}: {measure} {value:.3f}"
                point |= {measure: value, f"says_{measure}": says}
        points.append(point)
    return sorted(points, key=lambda point: point["index"])
