"""What a group of rows is made of, and the patterns that several groups share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from results import Row
from rig import CAPPED, Bed, Rig, cores
from trial import Job, Sample

KIB, MIB = 1 << 10, 1 << 20
FULL_SIZE = 64 * MIB
MPI_NAMES = {"mpich": "MPICH", "openmpi": "Open MPI"}

Measured = tuple[list[Row], Mapping[str, list[Sample]]]
# A group yields each case's name and the function that measures it.
Cases = Iterator[tuple[str, Callable[[], Measured]]]


@dataclass(frozen=True)
class Pattern:
    name: str
    arguments: Mapping[str, int | str]
    collective: bool = True


BLOCKS = Pattern("1 MiB blocks", {"block": MIB})
ODD_BLOCKS = Pattern("47,008-byte interleaved", {"block": 47008})
SMALL_BLOCKS = Pattern("4 KiB interleaved", {"block": 4 * KIB})
HDF5 = Pattern("HDF5 collective", {"pattern": "hdf5", "pieces": 8})
PATTERNS = (
    BLOCKS,
    ODD_BLOCKS,
    SMALL_BLOCKS,
    Pattern("3-D subarray", {"pattern": "subarray"}),
    Pattern("strided memory", {"pattern": "strided"}),
    HDF5,
    Pattern("file per process", {"pattern": "per-process"}, collective=False),
)


def label(name: str, nodes: int, mpi: str) -> str:
    return f"{name}, {nodes} node{'s' if nodes > 1 else ''}, {MPI_NAMES[mpi]}"


def beds(rig: Rig, *wanted: Bed) -> list[tuple[str, Bed]]:
    """The beds for a group's cases, with their names. The user's file system replaces them all."""
    return [("the target", CAPPED)] if rig.options.target else [(bed.name, bed) for bed in wanted]


def scaled(rig: Rig, count: int) -> int:
    """A count that shrinks with --size, so that a small trial run is short."""
    return max(2, count * min(rig.options.size, FULL_SIZE) // FULL_SIZE)


def local_job(rig: Rig, mpi: str = "") -> Job:
    """A job on this machine that writes to the spool's own file system."""
    ranks = min(rig.options.ranks, len(cores()))
    return Job(rig.local, mpi or rig.options.mpis[0], ranks).given(size=rig.options.size)


def shared_job(rig: Rig, nodes: int, mpi: str = "", bed: Bed = CAPPED) -> Job:
    """A job that writes to the parallel file system, and syncs before it closes."""
    job = Job(rig.shared(bed), mpi or rig.options.mpis[0], rig.options.ranks, nodes)
    return job.given(size=rig.options.size, sync=1)
