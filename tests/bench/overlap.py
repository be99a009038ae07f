"""Checkpoints between spells of compute: loops, and LAMMPS with a local sync."""

from __future__ import annotations

import hashlib
import shutil
from functools import cache, partial

import trial
from cases import BLOCKS, HDF5, MIB, MPI_NAMES, SMALL_BLOCKS
from cases import Cases, Measured, Pattern, beds, label, scaled, shared_job
from results import Row, seconds
from rig import CAPPED, GLUSTER, Bed, Failure, Rig, Skip
from speed import stream
from trial import Job, Sample, interleave

MEASURE = "Time in I/O calls and `MPI_Finalize`, with `close = finalize`"
ROUNDS = 3
COMPUTE_OVER_STREAM = 1.3

LAMMPS_INPUT = """\
units lj
lattice fcc 0.8442
region box block 0 {cells} 0 {cells} 0 {cells}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
dump 1 all custom/mpiio 10 data.mpiio.bin id type x y z vx vy vz fx fy fz
run 55
"""


def compare(samples: dict[str, list[Sample]], limit: float | None) -> Measured:
    ours, native = (seconds(samples[name], "blocked") for name in ("Spillway", "native"))
    return [Row(MEASURE, ours, native, "native", "share", at_most=limit, charted=True)], samples


@cache
def compute_ms(
    rig: Rig, bed: Bed, nodes: int, size: int, over_stream: float = COMPUTE_OVER_STREAM
) -> int:
    streamed = trial.run(rig, stream(rig, nodes, bed).given(size=size))
    return round(streamed["total"] * over_stream * 1000)


def start_to_finish(rig: Rig, bed: Bed, pattern: Pattern, nodes: int) -> Measured:
    native = shared_job(rig, nodes, bed=bed).given(rounds=ROUNDS, **pattern.arguments)
    native = native.given(compute_ms=compute_ms(rig, bed, nodes, rig.options.size))
    unsynced = native.given(sync=0)
    samples = interleave(
        rig,
        {
            "Spillway": unsynced.staged(),
            "Spillway, close = finalize": unsynced.staged(close="finalize"),
            "native": native,
            "native, no sync": unsynced,
        },
    )
    default, early, synced, plain = (seconds(each, "elapsed") for each in samples.values())
    title, other = "Start to finish", "against native that does not sync"
    return [
        Row(f"{title}, with default settings", default, synced, at_most=1.2, charted=True),
        Row(f"{title}, with `close = finalize`", early, synced, charted=True),
        Row(f"{title}, with default settings, {other}", default, plain),
        Row(f"{title}, with `close = finalize`, {other}", early, plain),
    ], samples


def checkpoints(rig: Rig) -> Cases:
    for name, bed in beds(rig, CAPPED, GLUSTER):
        cases = [(BLOCKS, nodes) for nodes in rig.options.nodes]
        for pattern, nodes in [*cases, (SMALL_BLOCKS, rig.options.nodes[0])]:
            case = label(f"{name}, {pattern.name}", nodes, rig.options.mpis[0])
            yield case, partial(start_to_finish, rig, bed, pattern, nodes)


def loop(rig: Rig, pattern: Pattern, size: int, limit: float | None) -> Measured:
    job = shared_job(rig, 1).given(rounds=ROUNDS, size=size, **pattern.arguments)
    trial.program(rig, job)
    job = job.given(compute_ms=compute_ms(rig, CAPPED, 1, size))
    staged = job.given(sync=0).staged(close="finalize")
    return compare(interleave(rig, {"Spillway": staged, "native": job}), limit)


def lammps(rig: Rig) -> Measured:
    program = shutil.which("lmp")
    if not program or "custom/mpiio" not in rig.run([program, "-h"]):
        raise Skip("needs LAMMPS (lmp) with its MPIIO package")
    mpi = "mpich" if "libmpich" in rig.run(["ldd", program]) else "openmpi"
    if mpi not in rig.options.mpis:
        raise Skip(f"this LAMMPS needs {MPI_NAMES[mpi]}")
    native = shared_job(rig, 1, mpi)
    script = (native.place.stored if native.place.launched else rig.work) / "lammps.in"
    script.write_text(LAMMPS_INPUT.format(cells=max(4, scaled(rig, 32))))
    digests = set()

    def run(job: Job) -> Sample:
        stopwatch = rig.options.build / "tests/bench" / mpi / "stopwatch.so"
        command: list[object] = [program, "-in", script, "-log", "none", "-screen", "none"]
        try:
            sample = trial.launch(rig, job, command, str(stopwatch))
            dump = (job.place.stored / "data.mpiio.bin").read_bytes()
        finally:
            rig.clear(job.place)
        sample["bytes"] = len(dump)
        trial.prove_staging(rig, job, sample)
        digests.add(hashlib.sha256(dump).digest())
        if len(digests) > 1:
            raise Failure("two runs of LAMMPS wrote different dumps")
        return sample

    staged = native.staged(close="finalize", sync="local")
    variants = {"Spillway": partial(run, staged), "native": partial(run, native)}
    return compare(interleave(rig, variants), None)


def overlap(rig: Rig) -> Cases:
    # Opens and closes cost the same at any size, so their share shows in the smaller one.
    for pattern, times, limit in ((BLOCKS, 4, 0.05), (BLOCKS, 1, 0.05), (HDF5, 4, None)):
        size = times * rig.options.size
        name = f"{ROUNDS} checkpoints of {size // MIB} MiB, {pattern.name}"
        yield name, partial(loop, rig, pattern, size, limit)
    yield "LAMMPS, 6 dumps, `sync = local`", partial(lammps, rig)
