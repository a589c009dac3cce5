"""Studies and results in an object store: rclone's S3 server, on loopback."""

import os
import shutil
import socket
import subprocess

import pytest

from psyvoice_dist import api
from psyvoice_dist.results import lock
from psyvoice_dist.storage import Location
from tests.cluster.conftest import QUICK
from tests.cluster.nodes import free_port
from tests.helpers import assert_same_results, n_fits, wait_until

SECRET = "not-for-the-results"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The folder that the server keeps the bucket in, and a function from a key to its URI."""
    if not shutil.which("rclone"):
        pytest.skip("rclone 1.65 or later is not installed")
    root, port = tmp_path_factory.mktemp("s3"), free_port()
    (root / "bucket").mkdir()
    command = ["rclone", "serve", "s3", root, f"--addr=127.0.0.1:{port}", f"--auth-key=user,{SECRET}"]
    server = subprocess.Popen([*command, "--config", os.devnull, "--dir-cache-time=0s", "--quiet"])

    def listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listening)
    query = f"scheme=http&endpoint_override=127.0.0.1:{port}&region=us-east-1"
    yield root / "bucket", lambda key: f"s3://user:{SECRET}@bucket/{key}?{query}"
    server.terminate()
    server.wait()


def test_a_study_runs_and_resumes_in_a_bucket(s3, small_study, reference):
    bucket, uri = s3
    shutil.copytree(small_study, bucket / "study")
    results = api.run(uri("study"), uri("out"), ratings=uri("study/ratings.csv"), **QUICK)
    assert_same_results(bucket / "out", reference)
    assert SECRET not in str(results)
    assert not [file for file in bucket.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]

    api.run(uri("study"), uri("out"), min_r=0.4, **QUICK)
    assert n_fits(bucket / "out") == 0


def test_a_lease_keeps_others_out_until_its_holder_dies(s3, monkeypatch):
    folder = Location.of(s3[1]("leased"))
    with lock.locked(folder), pytest.raises(api.InputError, match="Another run"), lock.locked(folder):
        pass

    monkeypatch.setattr(lock, "EXPIRE_S", 0.5)
    (folder / ".lock").write_bytes(b"a run that was killed")
    with lock.locked(folder):
        assert (folder / ".lock").read_bytes() != b"a run that was killed"
    assert not (folder / ".lock").is_file()
