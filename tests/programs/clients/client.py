"""The frame of the Python clients. It takes the same arguments as client.h describes."""

import os
import sys
import time

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
MUST_SYNC = "CLIENTS_SYNC" in os.environ
ROWS, COLUMNS = 120, 600


def values(seed):
    return np.arange(ROWS * COLUMNS, dtype="i4").reshape(ROWS, COLUMNS) * 256 + seed


def part(length, shift=0):
    """The share of range(length) of the rank `shift` places after this one."""
    index = (WORLD.rank + shift) % WORLD.size
    return slice(length * index // WORLD.size, length * (index + 1) // WORLD.size)


def meet(sync):
    if MUST_SYNC:
        sync()
    WORLD.Barrier()
    if MUST_SYNC:
        sync()


def rank_0_alone(action):
    """The other ranks make no MPI call until rank 0 has finished."""
    mark = WORLD.bcast(f"{os.environ['MARKS']}/alone-{os.getpid()}-{time.monotonic_ns()}")
    if WORLD.rank == 0:
        action()
        os.mkdir(mark)
    while not os.path.exists(mark):
        time.sleep(0.01)


def abort_on_error():
    def abort(*exception):
        sys.__excepthook__(*exception)
        WORLD.Abort(1)

    sys.excepthook = abort


def run_scenarios(namespace, suffix):
    abort_on_error()
    for name in sys.argv[2:]:
        namespace[f"{sys.argv[1]}_{name}"](name + suffix)
