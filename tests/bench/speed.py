"""How long a job waits: for its writes, for the drain, and where staging cannot help."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import trial
from cases import BLOCKS, FULL_SIZE, KIB, MPI_NAMES, ODD_BLOCKS, PATTERNS, SMALL_BLOCKS
from cases import Cases, Measured, Pattern, beds, label, local_job, scaled, shared_job
from results import Figure, Row, seconds
from rig import CAPPED, CEPH, GLUSTER, Bed, Rig
from trial import Job, Sample, interleave

IN_WRITES = "Time in writes"
WHOLE = "Open to close, with no compute"
UNSYNCED = f"{WHOLE}, against native that does not sync"


def floor_of(rig: Rig, pattern: Pattern, nodes: int, mpi: str) -> dict[str, Job]:
    """A variant that does only what a small collective call must: see floor.c."""
    job = local_job(rig, mpi).given(**pattern.arguments)
    if pattern not in (ODD_BLOCKS, SMALL_BLOCKS) or job.ranks != 2 or rig.options.launcher:
        return {}
    return {"floor": job.given(pattern="forwarded" if nodes > 1 else "mapped")}


def against_floor(samples: dict[str, list[Sample]]) -> list[Row]:
    if "floor" not in samples:
        return []
    ours, floor = (seconds(samples[name], "write") for name in ("Spillway", "floor"))
    return [Row(f"{IN_WRITES}, against a bare meeting and copy", ours, floor, "floor")]


def spool(rig: Rig) -> Cases:
    def cold(job: Job) -> Sample:
        with rig.daemon(rig.work / "cold"):
            return trial.run(rig, replace(job, spool=rig.work / "cold"))

    def measure(pattern: Pattern, limit: float, mpi: str) -> Measured:
        job = local_job(rig, mpi).given(**pattern.arguments)
        staged = job.staged(flush="onclose")
        samples = interleave(
            rig,
            {
                "Spillway": staged,
                "Spillway, cold daemon": partial(cold, staged),
                "Spillway, log fsynced": job.given(sync=1).staged(flush="onclose", sync="local"),
                "native": job.given(sync=1),
                "pwrite": job.given(pattern="pwrite", sync=1),
                **floor_of(rig, pattern, 1, mpi),
            },
        )
        plain = seconds(samples["pwrite"], "write")
        title = f"{IN_WRITES}, against pwrite to the spool's file system"
        return [
            Row(
                f"{title} (page cache)",
                seconds(samples["Spillway"], "write"),
                plain,
                "pwrite",
                at_most=limit,
                charted=mpi == rig.options.mpis[0],
            ),
            Row(
                f"{title} (page cache, cold daemon)",
                seconds(samples["Spillway, cold daemon"], "write"),
                plain,
                "pwrite",
                at_most=1.0 if pattern is BLOCKS else None,
            ),
            Row(
                f"{title} (both fsynced)",
                seconds(samples["Spillway, log fsynced"], "write_and_sync"),
                seconds(samples["pwrite"], "write_and_sync"),
                "pwrite",
            ),
            *against_floor(samples),
        ], samples

    for mpi in rig.options.mpis:
        for pattern, limit in ((BLOCKS, 1.0), (SMALL_BLOCKS, 0.4)):
            yield f"{pattern.name}, {MPI_NAMES[mpi]}", partial(measure, pattern, limit, mpi)


def patterns(rig: Rig) -> Cases:
    def measure(pattern: Pattern, nodes: int, mpi: str) -> Measured:
        job = shared_job(rig, nodes, mpi).given(**pattern.arguments)
        first = mpi == rig.options.mpis[0]
        sides = {
            "native, no sync": job.given(sync=0),
            "Spillway, log fsynced": job.staged(sync="local"),
        }
        # Spillway's close is a sync already.
        main = {
            "Spillway": job.given(sync=0).staged(),
            "Spillway, second": job.given(sync=0, rounds=2, untimed=1).staged(close="finalize"),
            "native": job,
            **floor_of(rig, pattern, nodes, mpi),
        }
        samples = interleave(rig, main | (sides if first else {}), once=tuple(sides))
        ours, native = samples["Spillway"], samples["native"]
        least = {BLOCKS.name: 25.0, SMALL_BLOCKS.name: 50.0}.get(pattern.name)
        if nodes > 1:
            least = {ODD_BLOCKS.name: 12.0, SMALL_BLOCKS.name: 25.0}.get(pattern.name, 10.0)
            least = least if pattern.collective else None
        whole = Row(WHOLE, seconds(ours, "total"), seconds(native, "total"))
        if pattern is SMALL_BLOCKS:
            whole = replace(whole, comparison="speed-up", at_least=2)
        elif rig.options.size >= FULL_SIZE:
            whole = replace(whole, at_most=1.05)
        writes = Row(
            f"{IN_WRITES}, with default settings (page cache)",
            seconds(ours, "write"),
            seconds(native, "write"),
            comparison="speed-up",
            at_least=least,
            charted=first,
        )
        behind = replace(
            writes,
            measure=f"{IN_WRITES}, while the last checkpoint drains (page cache)",
            ours=seconds(samples["Spillway, second"], "write"),
            at_least=8 if least and nodes > 1 else least,
            charted=False,
        )
        rows = [writes, behind, whole, *against_floor(samples)]
        if first:
            rows += [
                Row(
                    f"{IN_WRITES} and sync, with the log fsynced (`sync = local`)",
                    seconds(samples["Spillway, log fsynced"], "write_and_sync"),
                    seconds(native, "write_and_sync"),
                    comparison="speed-up",
                ),
                Row(UNSYNCED, whole.ours, seconds(samples["native, no sync"], "total")),
            ]
        return rows, samples

    for mpi in rig.options.mpis:
        for nodes in rig.options.nodes:
            for pattern in PATTERNS:
                yield label(pattern.name, nodes, mpi), partial(measure, pattern, nodes, mpi)


def stream(rig: Rig, nodes: int, bed: Bed = CAPPED) -> Job:
    """One writer a node, with pwrite in 1 MiB blocks and then fsync."""
    return replace(shared_job(rig, nodes, bed=bed), ranks=nodes).given(pattern="pwrite")


def drain_rate(ours: list[Sample], plain: list[Sample]) -> Row:
    def rate(samples: list[Sample], key: str) -> Figure:
        return Figure([sample["bytes"] / sample[key] / 1e6 for sample in samples], "MB/s")

    streamed = rate(plain, "transfer")
    return Row("Drain rate", rate(ours, "close"), streamed, "stream", "share", at_least=0.9)


def drain(rig: Rig) -> Cases:
    done: dict[object, dict[str, list[Sample]]] = {}

    # The patterns of one node count share their runs of the baseline, and alternate with them.
    def measure(nodes: int, pattern: Pattern) -> Measured:
        job = shared_job(rig, nodes).given(sync=0).staged(flush="onclose")
        trial.program(rig, job.given(**pattern.arguments))
        key = (nodes, rig.product, rig.turns)
        if key not in done:
            variants = {each.name: job.given(**each.arguments) for each in PATTERNS}
            usable = {name: each for name, each in variants.items() if trial.is_built(rig, each)}
            done[key] = interleave(rig, {"stream": stream(rig, nodes), **usable})
        ours, plain = done[key][pattern.name], done[key]["stream"]
        return [drain_rate(ours, plain)], {"Spillway": ours, "stream": plain}

    for nodes in rig.options.nodes:
        for pattern in PATTERNS:
            yield label(pattern.name, nodes, rig.options.mpis[0]), partial(measure, nodes, pattern)


def uncapped(rig: Rig) -> Cases:
    """A cap on the link hides what each write and each flush costs."""

    def measure(bed: Bed, nodes: int) -> Measured:
        size = 2 * rig.options.size
        native = shared_job(rig, nodes, bed=bed).given(size=size)
        samples = interleave(
            rig,
            {
                "Spillway": native.given(sync=0).staged(),
                "native": native,
                "native, no sync": native.given(sync=0),
                "Spillway, drain alone": native.given(sync=0).staged(flush="onclose"),
                "stream": stream(rig, nodes, bed).given(size=size),
            },
        )
        ours = seconds(samples["Spillway"], "total")
        return [
            drain_rate(samples["Spillway, drain alone"], samples["stream"]),
            Row(WHOLE, ours, seconds(samples["native"], "total"), at_most=1.1),
            Row(UNSYNCED, ours, seconds(samples["native, no sync"], "total")),
        ], samples

    for name, bed in beds(rig, GLUSTER, CEPH):
        for nodes in rig.options.nodes:
            yield label(name, nodes, rig.options.mpis[0]), partial(measure, bed, nodes)


def small(rig: Rig) -> Cases:
    def measure(nodes: int) -> Measured:
        rounds = scaled(rig, 20)
        job = shared_job(rig, nodes).given(size=1, block=4 * KIB, rounds=rounds)
        samples = interleave(rig, {"Spillway": job.given(sync=0).staged(), "native": job})
        ours, native = (seconds(samples[name], "total", rounds) for name in samples)
        row = Row("Open, one small write and close", ours, native, "native", "added", at_most=0.01)
        return [row], samples

    def tiny(nodes: int, mpi: str) -> Measured:
        rounds = scaled(rig, 20)
        job = shared_job(rig, nodes, mpi).given(size=1, block=KIB, rounds=rounds)
        staged = job.given(sync=0).staged()
        samples = interleave(rig, {"Spillway": staged, "native": job, "floor": job.given(witness=1)})
        ours, native, floor = (seconds(samples[name], "total", rounds) for name in samples)
        return [
            Row("Open, a 1 KiB write and close", ours, native, at_most=1.5),
            Row("The same, against native with a file made beside it", ours, floor, "floor"),
        ], samples

    for nodes in rig.options.nodes:
        yield label("4 KiB a rank", nodes, rig.options.mpis[0]), partial(measure, nodes)
    for mpi in rig.options.mpis:
        for nodes in rig.options.nodes:
            yield label("1 KiB a rank", nodes, mpi), partial(tiny, nodes, mpi)


def unstaged(rig: Rig) -> Cases:
    def compare(samples: dict[str, list[Sample]]) -> Measured:
        ours, native = (seconds(samples[name], "total") for name in samples)
        row = Row("Files that are not staged", ours, native, "native", "excess", at_most=0.02)
        return [row], samples

    def reading() -> Measured:
        job = shared_job(rig, 1)
        reader = replace(job.given(pattern="read", sync=0), least_staged=0)
        try:
            trial.write(rig, job)
            return compare(
                interleave(
                    rig,
                    {
                        "Spillway": partial(trial.write, rig, reader.staged()),
                        "native": partial(trial.write, rig, reader),
                    },
                )
            )
        finally:
            rig.clear(job.place)

    def disabled() -> Measured:
        job = replace(shared_job(rig, 1), least_staged=0)
        return compare(interleave(rig, {"Spillway": job.staged(cache="disable"), "native": job}))

    yield "read-only, 1 MiB blocks", reading
    yield "`cache = disable`, 1 MiB blocks", disabled


def awkward(rig: Rig) -> Cases:
    def measure(nodes: int, arguments: dict[str, int | str]) -> Measured:
        # A file that fences too often stops staging, so only some of it need be staged.
        job = replace(shared_job(rig, nodes).given(**arguments), least_staged=1e-9)
        samples = interleave(rig, {"Spillway": job.staged(), "native": job})
        ours, native = (seconds(samples[name], "total") for name in samples)
        return [
            Row("Open to close, where staging gains little", ours, native, at_most=1.2)
        ], samples

    count = scaled(rig, 200)
    size = count * rig.options.ranks
    for nodes in rig.options.nodes:
        name = partial(label, nodes=nodes, mpi=rig.options.mpis[0])
        yield name(f"{count} small HDF5 datasets"), partial(
            measure, nodes, {"pattern": "hdf5", "pieces": count, "size": size * 4 * KIB}
        )
        yield name(f"{count} writes, each read back"), partial(
            measure, nodes, {"pattern": "write-read", "block": 64 * KIB, "size": size * 64 * KIB}
        )
