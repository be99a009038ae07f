"""Checkpoints hidden behind compute: loops that close early, and LAMMPS with a local sync."""

from __future__ import annotations

import hashlib
import shutil
from functools import partial

import trial
from cases import BLOCKS, HDF5, MIB, MPI_NAMES, Cases, Measured, Pattern, scaled, shared_job
from results import Row, seconds
from rig import Failure, Rig, Skip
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


def loop(rig: Rig, pattern: Pattern, size: int, limit: float | None) -> Measured:
    job = shared_job(rig, 1).given(rounds=ROUNDS, size=size, **pattern.arguments)
    trial.program(rig, job)
    streamed = trial.run(rig, stream(rig, 1).given(size=size))
    compute_ms = round(streamed["total"] * COMPUTE_OVER_STREAM * 1000)
    job = job.given(compute_ms=compute_ms)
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
