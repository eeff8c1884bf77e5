"""Run each contender alone in a fresh process, and print the comparison."""

import argparse
import json
import multiprocessing
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from joblib.externals.loky import get_reusable_executor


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


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost(function, outside=False):
    """Of a call with all its workers. If it works `outside`, this process's memory is left out."""
    done = threading.Event()

    def watch():
        start, peak = time.thread_time(), 0
        while True:
            peak = max(peak, sum(_of_family("memory_info", ["rss"])[outside:]) / 1e6)
            if done.wait(0.05):
                return peak, time.thread_time() - start

    def cpu():
        return sum(_of_family("cpu_times", ["user", "system", "children_user", "children_system"]))

    with ThreadPoolExecutor(1) as pool:
        used, watcher, start = cpu(), pool.submit(watch), time.perf_counter()
        try:
            function()
        finally:
            seconds = time.perf_counter() - start
            done.set()
    peak, watching = watcher.result()
    return Cost(seconds, max(0, cpu() - used - watching), peak)


def _of_family(method, fields):
    """A sum of psutil's figures for this process, and then for each descendant."""
    sums, own = [], psutil.Process()
    for process in [own, *own.children(recursive=True)]:
        with suppress(psutil.Error):  # it has just ended
            figures = getattr(process, method)()
            sums.append(sum(getattr(figures, name) for name in fields))
    return sums


def command(*arguments, quiet=False, checkout=None):
    """Run geostat-assess, or the version of it in another `checkout`."""
    line = [sys.executable, "-m", "geostat_assess", *map(str, arguments)]
    if (done := subprocess.run(line, capture_output=quiet, text=True, cwd=checkout)).returncode:
        raise RuntimeError(f"{' '.join(line)} failed. {done.stderr or ''}")


def alone(function, *arguments, start="spawn"):
    """Call a function in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        return pool.submit(_without_leftovers, function, *arguments).result()


def _without_leftovers(function, *arguments):
    """Idle workers would keep the process alive. joblib's `terminate` also removes their files."""
    try:
        return function(*arguments)
    finally:
        workers = get_reusable_executor(reuse=True)
        getattr(workers, "terminate", workers.shutdown)()


def machine():
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n"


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
    print(machine())
    print("| Job | Ours | Peer | Ratio | Peak MB, ours / peer | Largest difference |")
    print("|---|---|---|---|---|---|")
    for name in chosen:
        jobs[name]()
