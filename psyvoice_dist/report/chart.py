"""Figure 2: the consonant chart. Each symptom has a panel of its own, so any number can be compared."""

from collections.abc import Sequence

from psyvoice_dist.report import wording
from psyvoice_dist.report.saved import Saved
from psyvoice_dist.report.vega import BLUE, INK, MUTED, RULE, SAYS, Spec, keyed, layer, quantity, short
from psyvoice_dist.report.wording import Row
from psyvoice_dist.vocabulary.phonemes import CONSONANTS, MANNERS, PLACES, VOICINGS

_CELL, _ROW = 52, 26  # pixels


def tests(saved: Saved) -> dict[str, str]:
    """The columns of phonemes.csv that can light a consonant, and their names. None without a consonant."""
    if not any(row["kind"] == "consonant" for rows in saved.phonemes.values() for row in rows):
        return {}
    level = f"p ≤ {saved.overview['alpha']:g}"
    names = {
        "p_patient": f"patient-level test, {level}",
        "most_predictive": f"paper's rule, p < {saved.overview['most_predictive_p']:g}",
    }
    if saved.overview["shuffles"]:
        names["p_forest"] = f"model's own test, {level}"
    if saved.has_visits:
        names["p_within"] = f"change between visits, {level}"
    return names


def panel(saved: Saved, symptom: Row, test: str, name: str) -> Row:
    """One symptom under one test, with a state for each of `CONSONANTS`."""
    states = dict.fromkeys(CONSONANTS, "not tested")
    for row in saved.phonemes[symptom["symptom"]]:
        if row["kind"] == "consonant" and row["p_token" if test == "most_predictive" else test] is not None:
            lit = row[test] if test == "most_predictive" else row[test] <= saved.overview["alpha"]
            states[row["phoneme"]] = "passes" if lit else "does not pass"
    verdict = symptom["verdict_within" if test == "p_within" else "verdict"]
    n_lit = list(states.values()).count("passes")
    outcome = (
        f"{n_lit} of 24" if n_lit else "not tested" if set(states.values()) == {"not tested"} else "none"
    )
    return {
        "heading": f"{short(wording.label(symptom), 44)}: {verdict}",
        "outcome": f"By the {name}: {outcome}" if test != "p_within" else f"By {name}: {outcome}",
        "state": list(states.values()),
    }


def chart(panels: Sequence[Row]) -> Spec:
    """The page's script swaps `data` for the panel that the reader asks for."""

    def axis(field: str, names: Sequence[str], **more: object) -> Spec:
        labels = {"values": list(range(len(names))), "labelExpr": f"{list(names)}[datum.value]"}
        plain = {"ticks": False, "domain": False, "grid": False, "labelColor": MUTED, "labelFontSize": 10}
        scale = {"domain": [-0.5, len(names) - 0.5], "nice": False, "reverse": field == "y"}
        return quantity(field, scale=scale, axis=labels | plain | {"labelOverlap": False} | more)

    def heading(field: str, y: int, **style: object) -> Spec:
        first = f"datum.phoneme == '{CONSONANTS[0]}'"
        return layer("text", {"text": {"field": field}}, first, x=-44, y=y, align="left", **style)

    at = {"x": axis("x", list(PLACES), orient="top"), "y": axis("y", list(MANNERS))}
    fills = {"passes": BLUE, "does not pass": "white", "not tested": "white"}
    tile = {
        "shape": keyed("voicing", {"unvoiced": "square", "voiced": "circle"}, legend=None),
        "fill": keyed("state", fills, legend=None),
        "stroke": keyed("state", fills | {"does not pass": MUTED}, legend=None),
    }
    inks = {"passes": "white", "does not pass": INK, "not tested": RULE}
    name = {"text": {"field": "phoneme"}, "color": keyed("state", inks, legend=None)}
    return {
        "data": {"values": list(panels)},
        "transform": [
            {"window": [{"op": "row_number", "as": "panel"}]},
            {"calculate": str(list(CONSONANTS)), "as": "phoneme"},
            {"flatten": ["phoneme", "state"]},
            {
                "lookup": "phoneme",
                "from": {"data": {"values": _positions()}, "key": "phoneme", "fields": ["x", "y", "voicing"]},
            },
            {"calculate": "datum.phoneme + ' ' + datum.state", "as": "says"},
        ],
        "facet": {"field": "panel", "type": "ordinal", "header": None},
        "columns": 2,
        "resolve": {"axis": {"x": "independent", "y": "independent"}},
        "spec": {
            "width": _CELL * len(PLACES),
            "height": _ROW * len(MANNERS),
            "view": {"stroke": RULE},
            "layer": [
                layer("point", at | tile | SAYS, size=400, opacity=1, strokeWidth=0.6),
                layer("text", at | name, fontSize=10),
                heading("heading", -42, fontWeight="bold", fontSize=12),
                heading("outcome", -27, color=MUTED),
            ],
        },
    }


def _positions() -> list[Row]:
    """Unvoiced to the left of a cell and voiced to the right. L shares R's cell and voicing, so it steps left."""
    return [
        {"phoneme": each, "x": x + (-0.21 if voicing == "unvoiced" or each == "L" else 0.21), "y": y}
        | {"voicing": voicing}
        for x, place in enumerate(PLACES.values())
        for y, manner in enumerate(MANNERS.values())
        for voicing, members in VOICINGS.items()
        for each in members
        if each in place and each in manner
    ]
