"""report.html: one file that opens offline, makes no request and prints well."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Any

from markupsafe import Markup

from psyvoice_dist.report import chart, phonemes, sweep, vega, wording
from psyvoice_dist.report.detail import MOST_DOTS, detail
from psyvoice_dist.report.saved import Saved, grouped
from psyvoice_dist.report.templating import environment
from psyvoice_dist.results.text import count
from psyvoice_dist.storage import Location

_FIRST_PANELS = 6


def write_report(folder: Location) -> Location:
    """Draw `report.html` and `figures/*.svg` in `folder`, from the tables and run.json there."""
    saved = Saved(folder)
    tests = chart.tests(saved)
    views = [
        {
            "panels": {test: chart.panel(saved, symptom, test, name) for test, name in tests.items()},
            "detail": detail(saved, symptom),
        }
        for symptom in saved.symptoms
    ]
    strongest = _strongest(saved)
    specs = {
        "symptoms-by-phoneme": phonemes.symptom_lists(saved),
        "r-map": phonemes.r_map(saved),
        **{
            f"consonants-{test}": chart.chart([views[at]["panels"][test] for at in strongest])
            for test in tests
        },
        "symptom": views[strongest[0]]["detail"],
        "sweep-trees": sweep.trees(saved),
        "sweep-thresholds": sweep.thresholds(saved),
        "sweep-models": sweep.models(saved),
    }
    figures = {name: vega.to_svg(spec) for name, spec in specs.items() if spec}
    html = _render(
        saved,
        figures={name: Markup(svg) for name, svg in figures.items()},
        tests=tests,
        strongest=strongest,
        drawings={"config": vega.CONFIG, "chart": chart.chart([]), "views": views},
    )
    for name, svg in figures.items():
        (folder / "figures" / f"{name}.svg").write_bytes(svg.encode())
    page = folder / "report.html"
    page.write_bytes(html.encode(errors="replace"))  # a file's name need not be Unicode
    return page


def _strongest(saved: Saved) -> list[int]:
    """The symptoms that the figures open with: those found or, if they are few, the nearest misses too."""
    n_found = sum(row["verdict"] in wording.FOUND for row in saved.symptoms)
    return [saved.symptoms.index(row) for row in saved.ranked[: min(max(n_found, 2), _FIRST_PANELS)]]


def _render(saved: Saved, **parts: Any) -> str:
    script = f"{vega.library()}\n{(files(__package__) / 'templates/report.js').read_text('utf-8')}"
    engine = environment("psyvoice_dist.report")
    engine.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    engine.filters |= {"count_of": count, "label": wording.label, "p": wording.p, "grouped": grouped}
    return engine.get_template("report.html").render(
        parts,
        saved=saved,
        wording=wording,
        predicted=phonemes.predicted(saved),
        most_dots=MOST_DOTS,
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
