"""Checkpoints that Python libraries write with their own defaults, under `overlap`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from cases import MPI_NAMES, Cases, Measured, label
from results import Row, seconds
from rig import Failure, Rig, Skip
from styles import HIDDEN, checkpoint_job, share_staged, with_compute
from trial import interleave

JOB = Path(__file__).with_name("clients") / "job.py"
SYSTEM_PYTHON = Path("/usr/bin/python3")


def measure(rig: Rig, python: Path, mpi: str, library: str) -> Measured:
    if mpi not in rig.options.mpis:
        raise Skip(f"this {library} needs {MPI_NAMES[mpi]}")
    try:
        rig.run([python, "-B", JOB, "find", "data", f"library={library}"])
    except (Failure, OSError) as failure:
        raise Skip(f"needs {library} with MPI, and mpi4py, for {python}") from failure
    has_targets = library != "compressed"
    job = checkpoint_job(rig, mpi).given(library=library)
    if not has_targets:
        job = job.given(size=rig.options.size // 2)  # gzip takes far longer than the link
    native = replace(with_compute(rig, job), command=(str(python), "-B", str(JOB)))
    samples = interleave(rig, {"Spillway": native.staged(overlap="enable"), "native": native})
    ours, theirs = (seconds(each, "blocked") for each in samples.values())
    return [
        Row(HIDDEN, ours, theirs, comparison="share", at_most=0.2 if has_targets else None),
        share_staged(samples["Spillway"], 0.95 if has_targets else None),
    ], samples


def libraries(rig: Rig) -> Cases:
    # Debian builds its Python packages for Open MPI, and its netCDF4 for no MPI at all.
    from_conda = rig.options.build / "netcdf4-python/bin/python"
    for name, python, mpi, library in (
        ("h5py", SYSTEM_PYTHON, "openmpi", "h5py"),
        ("netCDF4-python", from_conda, "mpich", "netCDF4"),
        ("PETSc's HDF5 viewer", SYSTEM_PYTHON, "openmpi", "petsc4py"),
        ("HDF5 with compressed chunks", SYSTEM_PYTHON, "openmpi", "compressed"),
    ):
        yield label(name, max(rig.options.nodes), mpi), partial(measure, rig, python, mpi, library)
