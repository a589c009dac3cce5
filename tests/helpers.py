"""Running the product as a user does, and comparing what it wrote."""

import json
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq

PROJECT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
PATIENCE_S = 240  # only a hang takes this long


def psyvoice(*arguments):
    return [str(BIN / "psyvoice"), *map(str, arguments)]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return outcome


def record(out):
    return json.loads((out / "run.json").read_text())


def n_fits(out):
    return record(out)["fitting"]["fits"]


def checkpoints(out, kind):
    return sorted(out.glob(f"checkpoints/*/{kind}/[!.]*"))


def assert_same_results(out, expected):
    tables = sorted(file.name for file in expected.glob("*.csv"))
    assert "symptoms.csv" in tables
    assert sorted(file.name for file in out.glob("*.csv")) == tables
    for name in tables:
        assert (out / name).read_bytes() == (expected / name).read_bytes(), name
    for name in ("tokens", "predictions"):
        assert pq.read_table(out / name).equals(pq.read_table(expected / name)), name
