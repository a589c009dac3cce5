"""From transcripts through the pipeline, and back in as corrected TextGrids."""

import shutil

import pyarrow.parquet as pq
import pytest

from psyvoice_dist import api
from tests.align.spoken import write_spoken_study
from tests.helpers import checkpoints

pytestmark = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")


def test_a_run_from_transcripts_equals_one_from_their_textgrids(ray_cluster, tmp_path):
    study, options = tmp_path / "study", {"phonemes": "S,T", "trees": 3}
    study.mkdir()
    write_spoken_study(study)
    api.run(study, tmp_path / "direct", **options)
    assert (tmp_path / "direct" / "review.csv").is_file()

    written = {file: file.stat().st_mtime_ns for file in checkpoints(tmp_path / "direct", "alignments")}
    api.run(study, tmp_path / "direct", min_r=0.3, **options)
    assert len(written) == 4
    assert {
        file: file.stat().st_mtime_ns for file in checkpoints(tmp_path / "direct", "alignments")
    } == written

    api.align(study, tmp_path / "aligned")
    for grid in (tmp_path / "aligned").glob("*.TextGrid"):
        shutil.copy(grid, study)
    api.run(study, tmp_path / "fed-back", **options)
    assert not checkpoints(tmp_path / "fed-back", "alignments")
    assert pq.read_table(tmp_path / "fed-back" / "tokens").equals(
        pq.read_table(tmp_path / "direct" / "tokens")
    )
