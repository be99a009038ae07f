"""One run of the job: start it, check what it wrote, and prove how it was written."""

from __future__ import annotations

import itertools
import json
import mmap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from rig import Failure, Place, Rig, Skip, cores

Sample = dict[str, float]

seeds = itertools.count(1)


@dataclass(frozen=True)
class Job:
    place: Place
    mpi: str
    ranks: int
    nodes: int = 1
    arguments: Mapping[str, int | str] = field(default_factory=dict)
    settings: Mapping[str, str] | None = None  # None runs without Spillway
    spool: Path | None = None  # one whose daemon the caller runs; else the warm ones
    # The share of the payload that the report must show. 0: none at all. None: any.
    least_staged: float | None = 1.0
    command: tuple[str, ...] = ()  # another program that takes the job's arguments

    def given(self, **arguments: int | str) -> Job:
        return replace(self, arguments={**self.arguments, **arguments})

    def staged(self, **settings: str) -> Job:
        return replace(self, settings=settings)


def is_built(rig: Rig, job: Job) -> bool:
    hdf5 = job.arguments.get("pattern") == "hdf5"
    return not hdf5 or (rig.options.build / "tests/bench" / job.mpi / "job-hdf5").exists()


def program(rig: Rig, job: Job) -> list[object]:
    if not is_built(rig, job):
        raise Skip(f"needs parallel HDF5 for {job.mpi}")
    name = "job-hdf5" if job.arguments.get("pattern") == "hdf5" else "job"
    return list(job.command) or [rig.options.build / "tests/bench" / job.mpi / name]


def words(job: Job) -> list[str]:
    return [f"{key}={value}" for key, value in job.arguments.items()]


def warm_spools(rig: Rig, nodes: int) -> Path:
    """The spool of one node, or the parent of several. Each daemon has run a job before."""
    parent = rig.work / ("spools" if rig.product == rig.options.build else "other-spools")
    for spool in (parent / str(node) for node in range(nodes)):
        if spool not in rig.running:
            rig.running[spool] = rig.stack.enter_context(rig.daemon(spool))
            ranks = min(rig.options.ranks, len(cores()))
            job = Job(rig.local, rig.options.mpis[0], ranks, spool=spool)
            run(rig, job.given(size=rig.options.size).staged(flush="onclose"))
    return parent if nodes > 1 else parent / "0"


def report_path(job: Job, rig: Rig) -> Path:
    return (job.place.stored if job.place.launched else rig.work) / "report.jsonl"


def launch(rig: Rig, job: Job, command: list[object], tool: str = "") -> Sample:
    """Runs a command that prints a line of times. `tool` is preloaded in front of Spillway."""
    variables = {"SPILLWAY_SPOOL": str(rig.work)}  # as-node wants one even if it is unused
    preloads = [tool] if tool else []
    inner: list[str] = []
    if job.settings is not None:
        preloads.append(str(rig.product / "lib/libspillway.so"))
        inner += [f"SPILLWAY_REPORT={report_path(job, rig)}"]
        inner += [f"SPILLWAY_{key.upper()}={value}" for key, value in job.settings.items()]
        if not job.place.launched:
            variables = rig.isolated(job.spool or warm_spools(rig, job.nodes))
        elif rig.options.spool:
            inner += [f"SPILLWAY_SPOOL={rig.options.spool}"]
        report_path(job, rig).write_text("")
    if preloads:
        inner += [f"LD_PRELOAD={':'.join(preloads)}"]
    start = rig.launch(job.place, job.mpi, job.ranks, job.nodes)
    output = rig.run([*start, "env", *inner, *command], {} if job.place.launched else variables)
    lines = [line for line in output.splitlines() if line.startswith("{")]
    if not lines:
        raise Failure(f"the job printed no times: {output[-400:]}")
    sample: Sample = json.loads(lines[-1])
    sample["blocked"] = sample["total"] + sample["finalize"]
    sample["write_and_sync"] = sample["write"] + sample["sync"]
    sample["transfer"] = sample["write"] + sample["sync"] + sample["close"]
    return sample


def prove_staging(rig: Rig, job: Job, sample: Sample) -> None:
    if job.settings is None:
        return
    lines = report_path(job, rig).read_text().splitlines()
    files = [json.loads(line) for line in lines]
    staged = sample["staged_bytes"] = sum(file.get("staged_bytes", 0) for file in files)
    sample["direct_bytes"] = sum(sum(file.get("direct", {}).values()) for file in files)
    if job.least_staged is None:
        return
    if staged < job.least_staged * sample["bytes"] or (staged and not job.least_staged):
        raise Failure(f"{staged} of {sample['bytes']:.0f} bytes were staged: {lines[:1]}")


def back_free_memory(rig: Rig) -> None:
    """A hypervisor may take back free pages, and then whichever run gets those pays for them."""
    size = min(12 * rig.options.size, 2**30)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    mmap.mmap(-1, size, flags).close()


def write(rig: Rig, job: Job) -> Sample:
    back_free_memory(rig)
    sample = launch(rig, job, [*program(rig, job), "write", "data", *words(job)])
    prove_staging(rig, job, sample)
    return sample


def check(rig: Rig, job: Job) -> None:
    path = job.place.stored / "data"
    rig.run([*program(rig, job), "check", path, f"ranks={job.ranks}", *words(job)])


def run(rig: Rig, job: Job) -> Sample:
    """Writes new files with bytes that no other run writes, checks them, and removes them."""
    job = job.given(seed=next(seeds))
    try:
        sample = write(rig, job)
        check(rig, job)
        return sample
    finally:
        rig.clear(job.place)


def run_or_recall(rig: Rig, job: Job) -> Sample:
    """Two builds that are compared share each native run."""
    if job.settings is not None or rig.native_samples is None:
        return run(rig, job)
    if repr(job) not in rig.native_samples:
        rig.native_samples[repr(job)] = run(rig, job)
    return rig.native_samples[repr(job)]


def interleave(
    rig: Rig,
    variants: Mapping[str, Job | Callable[[], Sample]],
    once: tuple[str, ...] = (),
) -> dict[str, list[Sample]]:
    """Runs the variants in turn, each repeat starting with a different one."""
    samples: dict[str, list[Sample]] = {name: [] for name in variants}
    for repeat in rig.turns:
        names = [name for name in variants if repeat == rig.turns[0] or name not in once]
        for index in range(len(names)):
            name = names[(repeat + index) % len(names)]
            variant = variants[name]
            try:
                sample = run_or_recall(rig, variant) if isinstance(variant, Job) else variant()
            except Failure as failure:
                raise Failure(f"{failure} (the run: {name})") from failure
            samples[name].append(sample)
    return samples
