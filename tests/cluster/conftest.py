import csv
import shutil

import pytest

from psyvoice_dist import api

QUICK = {"symptoms": "B6,B2", "phonemes": "F,S,AA", "trees": 10}


@pytest.fixture(scope="session")
def reference(ray_cluster, small_study, tmp_path_factory):
    """The results of an undisturbed run with the QUICK options."""
    out = tmp_path_factory.mktemp("reference")
    api.run(small_study, out, **QUICK)
    return out


@pytest.fixture
def out(reference, tmp_path):
    """A finished run that a test may change."""
    return shutil.copytree(reference, tmp_path / "out")


@pytest.fixture
def study(small_study, tmp_path):
    """A study that a test may change."""
    return shutil.copytree(small_study, tmp_path / "study")


def edit_ratings(study, change):
    """Rewrite ratings.csv after `change` has had its rows."""
    rows = list(csv.DictReader((study / "ratings.csv").read_text().splitlines()))
    change(rows)
    with (study / "ratings.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
