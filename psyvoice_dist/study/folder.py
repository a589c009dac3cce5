"""A study folder, read and checked."""

import csv
import re

import numpy as np
import soundfile

from psyvoice_dist.errors import InputError
from psyvoice_dist.settings import COVARIATES, Reading
from psyvoice_dist.storage import Location
from psyvoice_dist.study.records import Audio, Phones, Ratings, Recording, Study
from psyvoice_dist.vocabulary.phonemes import PHONEME_INDEX
from psyvoice_dist.vocabulary.symptoms import SYMPTOMS, Symptom


def input_files(folder: Location, reading: Reading) -> list[Location]:
    """Every file that the result can depend on."""
    return [file for file, info in folder.entries().items() if info.is_file]


def _rows(file: Location) -> list[dict[str, str]]:
    return list(csv.DictReader(file.read_bytes().decode().splitlines())) if file.is_file() else []


def _phones(file: Location) -> Phones:
    text = file.read_bytes().decode().rpartition('"phones"')[2]
    rows = re.findall(r'([\d.]+)\s+(?:xmax = )?([\d.]+)\s+(?:text = )?"(.*)"', text)
    labels = [PHONEME_INDEX[label.rstrip("012") or "SIL"] for _, _, label in rows]
    return Phones(np.array(labels), *(np.array([float(row[side]) for row in rows]) for side in (0, 1)))


def read_study(folder: Location, reading: Reading, *, need_ratings: bool = True) -> Study:
    """The study's recordings and ratings."""
    listed = _rows(folder / "recordings.csv") or [
        {"audio": file.name, "patient": file.stem}
        for file in folder.entries()
        if file.suffix in (".wav", ".flac")
    ]
    rated = {row["patient"]: row for row in _rows(folder / "ratings.csv")}
    if not listed or (need_ratings and not rated):
        raise InputError(f"{folder}: a study holds recordings and ratings.csv.")
    recordings = []
    for row in sorted(listed, key=lambda row: row["patient"]):
        file = folder / row["audio"]
        grid = folder / row["annotation"] if "annotation" in row else file.parent / f"{file.stem}.TextGrid"
        info = soundfile.info(file.open())
        audio = Audio(file, info.samplerate, info.duration)
        recordings.append(Recording(file.stem, row["patient"], "", audio, grid, _phones(grid)))
    patients = tuple(dict.fromkeys(recording.patient for recording in recordings))
    columns = list(next(iter(rated.values()), {}))
    codes = reading.symptoms or [column for column in columns if column in SYMPTOMS]
    if unknown := set(codes) - set(columns):
        raise InputError(f"Unknown symptoms: {', '.join(unknown)}.")
    values = np.array([[float(rated[patient][code] or "nan") for patient in patients] for code in codes])
    covariates = {
        name: np.array(cells, float) if name == "age" else cells
        for name in (COVARIATES if reading.covariates is None else reading.covariates)
        if name in columns and (cells := tuple(rated[patient][name] for patient in patients))
    }
    symptoms = tuple(SYMPTOMS.get(code, Symptom(code, code)) for code in codes)
    ratings = Ratings(
        patients, ("",) * len(patients), symptoms, values.reshape(-1, len(patients)), covariates
    )
    return Study(tuple(recordings), ratings, reading.max_hz or 6400.0)
