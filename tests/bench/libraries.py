"""Checkpoints that Python libraries write with their own defaults, under `overlap`."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from cases import MPI_NAMES, Cases, Measured, label, local_job
from results import Row, seconds
from rig import Failure, Rig, Skip
from styles import HIDDEN, checkpoint_job, share_staged, with_compute
from trial import interleave

JOB = Path(__file__).with_name("clients") / "job.py"


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    options: dict[str, int | str] = field(default_factory=dict)  # with any, it has no targets
    fills: bool = False  # it writes fill values first, and syncs after each variable

    @property
    def mpi(self) -> str:
        """Debian builds its Python packages for Open MPI, and its netCDF4 for no MPI at all."""
        return "mpich" if self.module == "netCDF4" else "openmpi"

    def command(self, rig: Rig) -> tuple[str, ...]:
        from_conda = rig.options.build / "netcdf4-python/bin/python"
        return str(from_conda) if self.module == "netCDF4" else "/usr/bin/python3", "-B", str(JOB)


LIBRARIES = (
    Library("h5py", "h5py"),
    Library("netCDF4-python", "netCDF4", fills=True),
    Library("netCDF4-python without fill values", "netCDF4", {"fill": 0}),
    Library("PETSc's HDF5 viewer", "petsc4py", fills=True),
    Library("HDF5 with compressed chunks", "h5py", {"gzip": 1}),
)


def measure(rig: Rig, library: Library) -> Measured:
    if library.mpi not in rig.options.mpis:
        raise Skip(f"this {library.module} needs {MPI_NAMES[library.mpi]}")
    command = library.command(rig)
    try:
        rig.run([*command, "find", "data", f"library={library.module}"])
    except (Failure, OSError) as failure:
        raise Skip(f"needs {library.module} with MPI, and mpi4py, for {command[0]}") from failure
    job = checkpoint_job(rig, library.mpi)
    if "gzip" in library.options:
        job = job.given(size=rig.options.size // 2)  # it takes far longer than the link
    native = replace(with_compute(rig, job), command=command)
    native = native.given(library=library.module, **library.options)
    variants = {"Spillway": native.staged(overlap="enable"), "native": native}
    if library.fills:
        plain = job.given(pattern="pwrite", size=2 * int(job.arguments["size"]), sync=1)
        variants["pwrite"] = replace(plain, place=local_job(rig).place)
    samples = interleave(rig, variants)
    ours, theirs, *floor = (seconds(each, "blocked") for each in samples.values())
    return [
        Row(HIDDEN, ours, theirs, comparison="share", at_most=None if library.options else 0.2),
        share_staged(samples["Spillway"], None if library.options else 0.95),
        *(Row(f"{HIDDEN}, against the spool", ours, each, "pwrite and fsync") for each in floor),
    ], samples


def libraries(rig: Rig) -> Cases:
    for library in LIBRARIES:
        case = label(library.name, max(rig.options.nodes), library.mpi)
        yield case, partial(measure, rig, library)
