"""Run each contender alone in a fresh process, and print the comparison."""

import argparse
import json
import multiprocessing
import os
import platform
import re
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple


class Run(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any


def timed(function, repeats=1, scale=1.0):
    """The median time of a call, scaled up if it does only a part of the job."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - start)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Run(sorted(times)[repeats // 2] * scale, int(peak[1]) / 1024, answer)


def alone(function, *arguments):
    """Call a function in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def gstat(job, tables, factor=1.0, **settings):
    """Run a job of peers.R. The time is that of gstat's call alone."""
    with tempfile.TemporaryDirectory() as folder:
        for name, table in tables.items():
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        Path(folder, "settings.json").write_text(json.dumps(settings))
        script = Path(__file__).with_name("peers.R")
        subprocess.run(["Rscript", script, job], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        result = json.loads(Path(folder, "result.json").read_text())
    return Run(result["seconds"] * factor, result["megabytes"], result["answer"])


def report(job, ours, peer_name, peer, agreement):
    print(
        f"| {job} | {ours.seconds:.3g} s | {peer_name} {peer.seconds:.3g} s | "
        f"{peer.seconds / ours.seconds:.1f}x | {ours.megabytes:,.0f} / {peer.megabytes:,.0f} | "
        f"{agreement} |",
        flush=True,
    )


def agree(what, difference, limit):
    """Stop the benchmark if two answers differ, since their times would then mean nothing."""
    if not difference <= limit:
        raise SystemExit(f"The answers differ: {what} {difference:.2g}, above {limit:g}.")
    return f"{what} {difference:.1g}"


def main(description, jobs):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(jobs)}; default: all")
    chosen = parser.parse_args().jobs or list(jobs)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Job | Ours | Peer | Ratio | Peak MB, ours / peer | Largest difference |")
    print("|---|---|---|---|---|---|")
    for name in chosen:
        jobs[name]()
