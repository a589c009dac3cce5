"""Vega-Lite, which draws the figures: here for the SVG files, and in the reader's browser for the controls.

A figure takes users' text only as data or as a title, never as part of an expression or as a scale's key.
Figures use no gradient and no clipping, whose ids would count up from one drawing to the next.
"""

from contextlib import suppress
from importlib.metadata import version
from typing import Any

import vl_convert
from platformdirs import user_cache_path

from psyvoice_dist.storage import Location
from psyvoice_dist.terminal import printable

Spec = dict[str, Any]

WIDTH = 860  # pixels: the page's column
# Blue and orange differ for every kind of colour vision, and in lightness too.
INK, MUTED, RULE, PALE, BLUE, ORANGE = "#1c2430", "#55606e", "#c5ccd6", "#eef1f5", "#144e8c", "#d9730d"
BLUES = ["#d3e3f3", "#92bbe0", "#4b89c4", BLUE]
_LABELS = {"labelColor": INK, "labelFontSize": 11, "titleColor": MUTED, "titleFontSize": 11}
_GUIDE = _LABELS | {"titleFontWeight": "normal"}
CONFIG: Spec = {
    # The renderer measures text in Liberation Sans, which has Arial's widths.
    "font": "Arial, Liberation Sans, Helvetica, sans-serif",
    "view": {"stroke": None},
    "axis": _GUIDE | {"domainColor": RULE, "tickColor": RULE, "gridColor": PALE},
    "legend": _GUIDE | {"orient": "bottom", "title": None, "labelLimit": 400},
    "header": _LABELS | {"labelColor": MUTED, "title": None},
    "title": {"anchor": "start", "color": INK, "fontSize": 12, "subtitleColor": MUTED, "offset": 8},
    "text": {"color": INK, "fontSize": 11},
}


def to_svg(spec: Spec) -> str:
    return vl_convert.vegalite_to_svg(spec | {"config": CONFIG}, allowed_base_urls=[])


def library() -> str:
    """Vega as one script. Bundling it takes longer than drawing a report, so it is kept in the cache."""
    file = Location.of(user_cache_path("psyvoice")) / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return file.read_bytes().decode()
    script: str = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):
        file.write_bytes(script.encode())
    return script


def short(text: str, limit: int = 40) -> str:
    """Users' text for a figure, which cannot wrap it, and whose XML cannot hold a control character."""
    return printable(text if len(text) <= limit else text[: limit - 1] + "…")


def quantity(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def keyed(field: str, values: dict[str, Any], **more: Any) -> Spec:
    """A channel that gives each of a field's values its own look."""
    scale = {"domain": list(values), "range": list(values.values())}
    return {"field": field, "type": "nominal", "scale": scale, **more}


def layer(mark: str, encoding: Spec, where: str | None = None, **style: Any) -> Spec:
    """Marks for the rows that meet `where`. Those without a description are hidden from screen readers."""
    drawn: Spec = {"mark": {"type": mark, "aria": "description" in encoding, **style}, "encoding": encoding}
    return drawn | ({"transform": [{"filter": where}]} if where else {})


# What a mark says to a screen reader and under the pointer.
SAYS = {"description": {"field": "says"}}
