"""Every command from start to finish: on the command line, from Python and through `ray job submit`.

    python -m benchmarks.commands

The first demo starts with an empty cache, so it includes compiling. The jobs go to a head on loopback that is
already running, with as many cores as the other runs have.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.cohort import timed_command
from benchmarks.speech import public_data
from tests.cluster.nodes import Cluster


def show(name, seconds):
    print(f"| {name} | {seconds:.2f} |", flush=True)


def wall_s(start):
    started = time.perf_counter()
    process = start()
    log = process.communicate()[0]
    assert process.returncode == 0, log
    return time.perf_counter() - started


def command_line(scratch, real):
    study, model = real[0], scratch / "model"
    manifest = scratch / "transcribed" / "recordings.csv"
    manifest.parent.mkdir()
    files = sorted(study.glob("*.flac"))[:8]
    rows = [f"{file},{file.stem},{study.parent / 'transcripts' / file.stem}.csv\n" for file in files]
    manifest.write_text("".join(["audio,patient,annotation\n", *rows]))
    for name, (*arguments, out) in {
        "`--help`": ("--help", None),
        "`demo`, compiling included": ("demo", "demo"),
        "`demo` again": ("demo", "demo"),
        "`report` of the demo": ("report", scratch / "demo", None),
        "`check`": ("check", *real, None),
        "`run`": ("run", *real, "run"),
        "`run` again": ("run", *real, "run"),
        "`run` with a new threshold": ("run", *real, "--min-r=0.3", "run"),
        "`sweep`, 3 tree counts × 2 thresholds": (
            "sweep",
            *real,
            "--trees=10,50,100",
            "--min-r=0.1,0.2",
            "sweep",
        ),
        "`align`, 8 recordings": ("align", manifest.parent, "aligned"),
        "`train`": ("train", *real, "model"),
        "`grade`": ("grade", model, study, "grades"),
    }.items():
        show(name, timed_command(*arguments, out=out and scratch / out).wall_s)


def python(scratch, real):
    call = f"api.run({str(real[0])!r}, {str(scratch / 'python')!r}, symptoms='total,fluency')"
    command = [sys.executable, "-c", f"from psyvoice_dist import api; {call}"]
    show("`api.run`", wall_s(lambda: subprocess.Popen(command, stdout=subprocess.PIPE)))


def jobs(scratch, real):
    cluster = Cluster(scratch)
    try:
        for _ in range(os.cpu_count()):
            cluster.add_node()
        for script, arguments in {"study": real, "grade": (scratch / "model", real[0])}.items():
            command = f"jobs/{script}.py", *arguments, "--out", scratch / f"job-{script}"
            show(f"`jobs/{script}.py`", wall_s(lambda command=command: cluster.submit(*command)))
    finally:
        cluster.stop()


def main():
    real = public_data().resolve() / "speechocean" / "study", "--symptoms=total,fluency"
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"
        print("| Command | Seconds |\n|---|--:|")
        for interface in (command_line, python, jobs):
            interface(Path(folder), real)


if __name__ == "__main__":
    main()
