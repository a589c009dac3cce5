"""Joining a Ray cluster, or starting one that this machine alone can reach and that calls nobody."""

import logging
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import ray
from ray._common.utils import get_default_system_temp_dir
from ray._private import ray_constants
from ray._private.node import Node
from ray._private.utils import get_num_cpus
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

import psyvoice_dist
from psyvoice_dist.errors import InputError
from psyvoice_dist.results.folder import JOB_VARIABLE


@contextmanager
def connected(address: str | None, n_cpus: int | None) -> Iterator[bool]:
    """Be connected to Ray, and yield whether the cluster is our own, which cannot grow.

    Only a connection that the caller made, `address` or a job leads to another cluster.
    A RAY_ADDRESS left in the shell does not: recordings never go there unasked.
    """
    if ray.is_initialized():
        yield False
    elif address or JOB_VARIABLE in os.environ:
        with _own_sigterm_restored(), _joined(address):
            yield False
    else:
        with _own_sigterm_restored(), embedded(n_cpus and min(n_cpus, int(get_num_cpus()))):
            yield True


@contextmanager
def _own_sigterm_restored() -> Iterator[None]:
    """`ray.init` replaces the calling program's handler, and `ray.shutdown` does not put it back."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and signal.getsignal(signal.SIGTERM) is not handler:
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def _joined(address: str | None) -> Iterator[None]:
    if address and (address == "local" or "://" in address):
        raise InputError(
            f"--address {address}: expected auto or the head's HOST:PORT, on one of the cluster's machines. "
            "From elsewhere, use `ray job submit`. For this machine alone, give no address."
        )
    # A job brings its code along; otherwise the workers get this very copy.
    code = {} if JOB_VARIABLE in os.environ else {"py_modules": [str(Path(psyvoice_dist.__file__).parent)]}
    try:
        with patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
            ray.init(address or "auto", runtime_env=code, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address or 'auto'}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def private_ray() -> Iterator[None]:
    """While this holds, a Ray started here listens on loopback, wants a fresh token and calls nobody."""
    environment = {
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # else Ray writes one into the user's home
        "RAY_USAGE_STATS_ENABLED": "0",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    with ExitStack() as stack:
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(patch.dict(os.environ, environment))
        AuthenticationTokenLoader.instance().reset_cache()
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        # Without a dashboard, the API server's one act is to ask three cloud metadata addresses who hosts
        # it, whether or not usage statistics are on. No option turns that off, so it is never started.
        stack.enter_context(patch.object(Node, "start_api_server"))
        # Nor is there anything for the autoscaler to scale, or a use for the log monitor.
        stack.enter_context(patch.object(Node, "start_monitor"))
        stack.enter_context(patch.object(Node, "start_log_monitor"))
        yield


@contextmanager
def embedded(n_cpus: int | None = None) -> Iterator[None]:
    """A Ray of our own, which leaves no process and no file behind."""
    # Ray spills spectra to this folder. Its own choice of parent keeps socket paths short enough.
    scratch = tempfile.TemporaryDirectory(prefix="ray", dir=get_default_system_temp_dir())
    me = psutil.Process()
    with scratch, private_ray(), ExitStack() as stack:
        earlier = set(me.children())
        try:
            ray.init(
                "local",
                num_cpus=n_cpus,
                num_gpus=0,
                include_dashboard=False,
                logging_level=logging.ERROR,
                log_to_driver=False,
                _temp_dir=scratch.name,
            )
        finally:
            stack.callback(_shut_down, set(me.children()) - earlier)
        yield


def _shut_down(started: set[psutil.Process]) -> None:
    """Ray's shutdown misses a worker that is deep in a fit, and all of a start that was interrupted."""
    family = set(started)
    for process in started:
        with suppress(psutil.NoSuchProcess):
            family.update(process.children(recursive=True))
    try:
        ray.shutdown()
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(list(started), timeout=5)
