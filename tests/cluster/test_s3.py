"""Studies and results in an object store: a MinIO server, on loopback."""

import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from psyvoice_dist import api
from psyvoice_dist.results import lock
from psyvoice_dist.storage import Location
from tests.cluster.conftest import QUICK
from tests.cluster.nodes import free_port
from tests.helpers import assert_same_results, wait_until

SECRET = "not-for-the-results"


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    """A function from a key to its URI in a bucket."""
    if not shutil.which("minio"):
        pytest.skip("the MinIO server is not installed")
    root, address = tmp_path_factory.mktemp("s3"), f"127.0.0.1:{free_port()}"
    env = {
        "MINIO_ROOT_USER": "user",
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    command = [
        "minio",
        "server",
        "--quiet",
        "--address",
        address,
        "--certs-dir",
        root / "certs",
        root / "data",
    ]
    server = subprocess.Popen(command, env=os.environ | env)

    def uri(key):
        query = f"scheme=http&endpoint_override={address}&region=us-east-1&allow_bucket_creation=true"
        return f"s3://user:{SECRET}@bucket/{key}?{query}"

    def bucket_made():
        with suppress(OSError):
            Location.of(uri("")).filesystem.create_dir("bucket")
            return True

    wait_until(bucket_made)
    yield uri
    server.terminate()
    server.wait()


def copy(source, target):
    source, target = Location.of(source), Location.of(target)
    for file, info in source.entries(recursive=True).items():
        if info.is_file:
            (target / file.path.removeprefix(f"{source.path}/")).write_bytes(file.read_bytes())


def test_a_study_runs_and_resumes_in_a_bucket(uri, small_study, reference, tmp_path, capsys):
    copy(small_study, uri("study"))
    options = QUICK | {"ratings": uri("study/ratings.csv")}
    results = api.run(uri("study"), uri("out"), **options)
    copy(uri("out"), tmp_path)
    assert_same_results(tmp_path, reference)
    assert SECRET not in str(results)
    assert not [
        file for file in tmp_path.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()
    ]

    api.run(uri("study"), uri("out"), **options)
    assert "Nothing has changed" in capsys.readouterr().err
    api.run(uri("study"), uri("out"), min_r=0.4, **options)
    assert "fit: 0 of 48 fits to do" in capsys.readouterr().err


def test_a_lease_keeps_others_out_until_its_holder_dies(uri, monkeypatch):
    folder = Location.of(uri("leased"))
    with lock.locked(folder), pytest.raises(api.InputError, match="Another run"), lock.locked(folder):
        pass

    monkeypatch.setattr(lock, "EXPIRE_S", 0.5)
    (folder / ".lock").write_bytes(b"a run that was killed")
    with lock.locked(folder):
        assert (folder / ".lock").read_bytes() != b"a run that was killed"
    assert not (folder / ".lock").is_file()
