"""Telling whether two labels name one visit, and in which order visits took place."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache

from psyvoice_dist.errors import InputError
from psyvoice_dist.study.text import listing, quoted

_DATE_FORMATS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y",
    "%d %B %Y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
_SLASH_FORMATS = (("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"), ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"))
_STAGES = {
    "screen|enrol": -2, r"base|\bbl\b|\bpre|admi|intake|initial|first|before": -1,
    r"post|\bend|discharge|after": 1, r"follow|\bfu\b": 2, "final|last|exit": 3,
}  # fmt: skip
_DAYS = {"w": 7, "wk": 7, "week": 7, "m": 30.4, "mo": 30.4, "month": 30.4, "y": 365, "yr": 365, "year": 365}


@lru_cache(maxsize=2**16)
def dates(label: str) -> tuple[date | None, date | None]:
    """The label as a date with the month first, and with the day first. Most forms give one date twice."""
    day = re.sub(r"[ T]\d\d?:\d\d.*", "", label)

    def parse(formats: Sequence[str]) -> date | None:
        for form in formats if 6 <= len(day) <= 20 else ():
            with suppress(ValueError):
                return datetime.strptime(day, form).date()
        return None

    is_serial = re.fullmatch(r"[34]\d{4}", day)  # how Excel shows a date that has lost its format
    plain = date(1899, 12, 30) + timedelta(int(day)) if is_serial else parse(_DATE_FORMATS)
    return plain or parse(_SLASH_FORMATS[0]), plain or parse(_SLASH_FORMATS[1])


def _words(label: str) -> list[str]:
    """Without REDCap's arm, and with `01` as `1`."""
    label = re.sub(r"_arm_\d+$| \(arm \d+.*", "", label.casefold())
    words = re.findall(r"(?<![\w-])-\d+|\d+\.\d*[1-9]|\d+(?:\.0+)?|[^\W\d_]+", label)
    return [f"{float(word):.15g}" if word[-1].isdecimal() else word for word in words]


def visit_key(label: str) -> str:
    """Equal for two spellings of one visit."""
    return " ".join(_words(label)) or label


def same_day(first: str, second: str) -> bool:
    """Whether two differently written dates can only be meant as one."""
    ones, others = set(dates(first)) - {None}, set(dates(second)) - {None}
    return bool(ones & others) and (dates(first) == dates(second) or min(len(ones), len(others)) == 1)


def days_apart(labels: Sequence[str]) -> float:
    """The span of some dates, read in the way that makes it shortest; infinite if one is no date."""
    readings = [[dates(label)[way] for label in labels] for way in (0, 1)]
    known = [[day for day in days if day] for days in readings if all(days)]
    return min(((max(days) - min(days)).days for days in known), default=float("inf"))


def _rank(label: str) -> tuple[int, list[float]]:
    words = _words(label)
    stage = next((rank for pattern, rank in _STAGES.items() if re.search(pattern, " ".join(words))), 0)
    unit = next((_DAYS[word.removesuffix("s")] for word in words if word.removesuffix("s") in _DAYS), 1)
    numbers = [float(word) * unit for word in words if word[-1].isdecimal()]
    return 0 if numbers and stage > 0 else stage, numbers


def in_order(visits: Mapping[str, Mapping[str, str]]) -> dict[str, list[str]]:
    """Each patient's visits, earliest first. `visits[patient][label]` is the visit's date, or "".

    Without dates, numbers and words such as "baseline" decide, and then the order given.
    """
    days = {
        patient: {label: day or label for label, day in labels.items()} for patient, labels in visits.items()
    }
    dated = [patient for patient in visits if all(any(dates(day)) for day in days[patient].values())]

    def by_date(patient: str, way: int) -> list[str]:
        return sorted(days[patient], key=lambda label: (dates(days[patient][label])[way], _rank(label)))

    # One date such as 25/01/2024 settles how all of them are written.
    ways = [
        way for way in (0, 1) if all(dates(day)[way] for patient in dated for day in days[patient].values())
    ]
    ordered = {patient: sorted(labels, key=_rank) for patient, labels in visits.items()}
    for patient in (patient for patient in dated if len(days[patient]) > 1):
        if not ways or by_date(patient, ways[0]) != by_date(patient, ways[-1]):
            raise InputError(
                f"Patient {quoted(patient)}: the visits' dates {listing(days[patient].values())} may "
                "have the day or the month first. Write them as 2024-01-31."
            )
        ordered[patient] = by_date(patient, ways[0])
    return ordered
