"""What the daemon costs the node, and how the time grows with the work."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import trial
from cases import BLOCKS, FULL_SIZE, KIB, MIB, SMALL_BLOCKS
from cases import Cases, Measured, Pattern, local_job, scaled, shared_job
from results import Figure, Row, seconds
from rig import BED_RATE, Failure, Place, Rig, Skip, cores
from trial import Job, Sample, interleave

SCALING = "Open to close, with ten times the work"
TMPFS = Path("/dev/shm")
BYTES_AN_EXTENT = 12  # the pattern "extents" has pieces of 8 and 16 bytes


def status_number(path: Path, name: str) -> int:
    return sum(int(found) for found in re.findall(rf"(?m)^{name}:\s*(\d+)", path.read_text()))


def threads(pid: int) -> list[Path]:
    return list(Path(f"/proc/{pid}/task").iterdir())


@contextlib.contextmanager
def confined(pids: list[int], allowed: list[int]) -> Iterator[None]:
    def confine(to: list[int]) -> None:
        for thread in (thread for pid in pids for thread in threads(pid)):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), to)

    everywhere = cores()
    confine(allowed)
    try:
        yield
    finally:
        confine(everywhere)


def interference(rig: Rig) -> Measured:
    if len(cores()) < 2 or rig.options.launcher:
        raise Skip("needs two cores, and runs only on this machine, with no launcher")
    spool = rig.work / "interference"
    size = 2 * rig.options.size
    job = replace(shared_job(rig, 1), spool=spool).given(size=size, sync=0)
    # The limit makes the drain outlast the loop on any file system.
    duration = 0.6 * size / (BED_RATE * 1e6)

    def compute() -> Sample:
        command = ["taskset", "-c", cores()[0], rig.options.build / "tests/bench/compute", duration]
        return {"sweep": json.loads(rig.run(command))["sweep"]}

    def during_drain() -> Sample:
        staged = job.given(seed=next(trial.seeds)).staged(close="detach")
        try:
            rig.spillway(spool, "pause")
            trial.write(rig, staged)
            rig.spillway(spool, "resume")
            sample = compute()
            pending = rig.status(spool)["totals"]["pending_bytes"]
            rig.spillway(spool, "wait")
            trial.check(rig, staged)
        finally:
            rig.clear(job.place)
        if not pending and rig.options.size >= FULL_SIZE:
            raise Failure("the drain ended before the compute loop did")
        return sample

    with rig.daemon(spool, SPILLWAY_BANDWIDTH=f"{BED_RATE}MB/s") as pid:
        with confined([pid, *rig.bed_pids()], cores()[1:]):
            samples = interleave(rig, {"draining": during_drain, "idle": compute})
    ours, idle = (seconds(samples[name], "sweep") for name in samples)
    return [
        Row("A compute loop during a drain", ours, idle, "idle", "excess", at_most=0.05)
    ], samples


def wake_ups(rig: Rig) -> Measured:
    def switches(pid: int) -> int:
        return sum(status_number(each / "status", r"\w+_ctxt_switches") for each in threads(pid))

    spool = rig.work / "idle"
    with rig.daemon(spool) as pid:
        trial.run(rig, replace(local_job(rig), spool=spool).staged())
        time.sleep(scaled(rig, 2000) / 1000)  # it tidies up after a job
        before = switches(pid)
        time.sleep(scaled(rig, 5000) / 1000)
        count = switches(pid) - before
    return [
        Row("Wake-ups of an idle daemon", Figure([count], ""), None, "", "alone", at_most=0)
    ], {}


def neighbours(rig: Rig) -> Cases:
    yield "one sweep of 8 MiB, on another core", partial(interference, rig)
    yield f"in {scaled(rig, 5000) / 1000:g} s, after a job", partial(wake_ups, rig)


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_memory(pid: int) -> float:
    return status_number(Path(f"/proc/{pid}/status"), "VmHWM") / KIB


def memory_row(peaks: list[float]) -> Row:
    return Row("The daemon's peak resident memory", Figure(peaks, "MiB"), None, "", "alone", 64)


def cpu(rig: Rig) -> Cases:
    """The target is in memory, so all the time is the drain's own."""
    size, spool = 4 * rig.options.size, rig.work / "cpu"

    @cache
    def place() -> Place:
        if not TMPFS.is_dir() or shutil.disk_usage(TMPFS).free < 2 * size:
            raise Skip(f"needs {2 * size // MIB} MiB in {TMPFS}")
        return rig.link_place("tmpfs", rig.make_folder(TMPFS))

    def per_gib(samples: list[Sample], key: str) -> Figure:
        return Figure([each[key] / each["bytes"] * 2**30 for each in samples], "s/GiB")

    def once(job: Job, threads: int) -> Sample:
        with rig.daemon(spool, SPILLWAY_THREADS=str(threads)) as pid:
            trial.run(rig, job)
            before = cpu_seconds(pid)
            sample = trial.run(rig, job)
            return sample | {"cpu": cpu_seconds(pid) - before, "peak": peak_memory(pid)}

    def measure(pattern: Pattern, threads: int) -> Measured:
        job = replace(local_job(rig), place=place(), spool=spool).staged(flush="onclose")
        job = job.given(size=size, **pattern.arguments)
        stream = Job(job.place, job.mpi, 1).given(size=size, pattern="pwrite")
        samples = interleave(rig, {"Spillway": partial(once, job, threads), "stream": stream})
        ours, plain = per_gib(samples["Spillway"], "cpu"), per_gib(samples["stream"], "write")
        return [
            Row("The daemon's CPU time", ours, None, "", "alone", at_most=1),
            Row("The daemon's CPU time, against a stream's", ours, plain, "stream"),
            memory_row([each["peak"] for each in samples["Spillway"]]),
        ], samples

    for pattern, threads in ((BLOCKS, 4), (SMALL_BLOCKS, 4), (BLOCKS, 64)):
        yield f"to tmpfs, {pattern.name}, {threads} threads", partial(measure, pattern, threads)


def with_extents(rig: Rig, count: int) -> Job:
    job = local_job(rig).given(pattern="extents", size=count * BYTES_AN_EXTENT)
    if job.ranks < 2:
        raise Skip("needs two ranks, or the extents would merge")
    return job


def with_files(rig: Rig, count: int) -> Job:
    job = local_job(rig)
    return job.given(pattern="per-process", pieces=-(-count // job.ranks), block=4 * KIB, size=1)


def memory(rig: Rig) -> Cases:
    def measure(extents: int, files: int) -> Measured:
        job = with_extents(rig, extents) if extents else with_files(rig, files)
        spool = rig.work / "memory"
        with rig.daemon(spool) as pid:
            sample = trial.run(rig, replace(job, spool=spool).staged(flush="onclose"))
            return [memory_row([peak_memory(pid)])], {"Spillway": [sample]}

    extents, files = scaled(rig, 10**7), scaled(rig, 1000)
    yield f"{extents:,} pending extents", partial(measure, extents, 0)
    yield f"{files:,} open files", partial(measure, 0, files)


def scaling(rig: Rig) -> Cases:
    def job_for(kind: str, count: int) -> Job:
        if kind == "bytes":
            return local_job(rig).given(size=count, block=256 * KIB)
        if kind == "writes":
            return local_job(rig).given(size=count * 64, block=64)
        return with_extents(rig, count) if kind == "extents" else with_files(rig, count)

    def measure(kind: str, count: int) -> Measured:
        variants = {"ten times": job_for(kind, 10 * count), "once": job_for(kind, count)}
        samples = interleave(rig, {name: job.staged() for name, job in variants.items()})
        more, fewer = (seconds(samples[name], "total") for name in samples)
        return [Row(SCALING, more, fewer, "a tenth", at_most=11)], samples

    def disk(count: int) -> Measured:
        job = local_job(rig).given(pattern="pwrite", block=256 * KIB, sync=1)
        variants = {"ten times": job.given(size=10 * count), "once": job.given(size=count)}
        samples = interleave(rig, variants)
        more, fewer = (seconds(samples[name], "total") for name in samples)
        return [Row(SCALING, more, fewer, "a tenth")], samples

    counts = {"bytes": FULL_SIZE // 2, "writes": 20000, "extents": 200000, "files": 20}
    for kind, count in counts.items():
        count = scaled(rig, count)
        yield f"{10 * count:,} {kind}", partial(measure, kind, count)
        if kind == "bytes":
            yield "the same by pwrite and fsync, without Spillway", partial(disk, count)
