"""The Ray that a plain command starts: private, and gone afterwards."""

import ipaddress
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.helpers import PATIENCE_S, checkpoints, psyvoice, wait_until


@pytest.fixture
def user_env(tmp_path):
    """An empty home, and nothing that tells Ray to behave."""
    (tmp_path / "home").mkdir()
    plain = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    cache = os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    with tempfile.TemporaryDirectory() as scratch:
        yield plain | {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": cache, "RAY_TMPDIR": scratch}


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_it_stays_on_loopback_and_leaves_no_file(small_study, user_env, tmp_path):
    trace = tmp_path / "trace"
    tracer = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=bind,connect,sendto,sendmsg",
        "-s",
        "0",
        "-o",
        trace,
    ]
    command = psyvoice("run", small_study, "--out", tmp_path / "out", "--symptoms=B6", "--phonemes=F")
    # An address left in the shell must not lead the recordings anywhere.
    subprocess.run([*tracer, *command], env=user_env | {"RAY_ADDRESS": "127.0.0.1:9"}, check=True)

    calls = re.findall(r'(\w+)\(.*?htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text())
    assert {"bind", "connect"} <= {call for call, _, _ in calls}
    for call, port, address in calls:
        assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback, (call, address, port)
    assert not list(Path(user_env["HOME"]).iterdir())
    assert not list(Path(user_env["RAY_TMPDIR"]).iterdir())


def test_a_python_call_leaves_the_programs_own_sigterm_handler(small_study, user_env, tmp_path):
    program = """
import signal, sys
from psyvoice_dist import api
signal.signal(signal.SIGTERM, print)
api.run(*sys.argv[1:], symptoms="B6", phonemes="F", trees=1)
assert "ray" in sys.modules and signal.getsignal(signal.SIGTERM) is print
"""
    subprocess.run([sys.executable, "-c", program, small_study, tmp_path / "out"], env=user_env, check=True)


@pytest.mark.parametrize("moment", ["starting", "fitting"])
def test_ctrl_c_leaves_no_process(small_study, user_env, tmp_path, moment, request):
    out = tmp_path / "out"
    command = psyvoice("run", small_study, "--out", out, "--trees=10000")
    driver = psutil.Popen(
        command,
        env=user_env,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    )
    request.addfinalizer(lambda: driver.poll() is None and driver.kill())
    wait_until(lambda: len(driver.children()) >= 2 if moment == "starting" else checkpoints(out, "fits"))
    family = driver.children(recursive=True)
    os.killpg(driver.pid, signal.SIGINT)  # as a terminal does

    log = driver.communicate(timeout=PATIENCE_S)[1]
    assert driver.returncode == 130, log
    assert "Traceback" not in log
    for process in family:
        with suppress(psutil.NoSuchProcess):
            assert process.status() == psutil.STATUS_ZOMBIE, process.cmdline()
    assert not list(Path(user_env["RAY_TMPDIR"]).iterdir())
