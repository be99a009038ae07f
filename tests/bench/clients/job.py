"""The job of main.c through a Python library, used as its own examples use it. It takes the same
arguments, and `library=`: h5py, netCDF4 or petsc4py. h5py takes `gzip=1`, and netCDF4 `fill=0`.
`find` in place of `write` or `check` exits with 1 if the library is missing."""

import glob
import json
import os
import sys
import time
from importlib.util import find_spec

os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np

FIELDS, COLUMNS = 4, 4096

action, path, *settings = sys.argv[1:]
given = dict(setting.split("=") for setting in settings)
library = given["library"]
size, rounds, seed = (int(given.get(key, 1)) for key in ("size", "rounds", "seed"))
# Debian puts it on Python's path only with PETSc's far larger development package.
sys.path += glob.glob("/usr/lib/petscdir/*/*-real/lib/python3/dist-packages")


def shape(ranks):
    return max(1, size // (FIELDS * COLUMNS * 8 * ranks)) * ranks, COLUMNS


def values(turn, field, rows):
    """They have 20 random bits each, so that they compress to about half."""
    words = np.arange(rows.start * COLUMNS, rows.stop * COLUMNS, dtype="u8")
    words += np.uint64(((seed * rounds + turn) * FIELDS + field) << 36)
    words *= np.uint64(0x9E3779B97F4A7C15)
    return (words >> np.uint64(44)).astype("f8").reshape(-1, COLUMNS)


class H5py:
    def __init__(self, world):
        import h5py

        self.module, self.world, self.whole = h5py, world, shape(world.size)

    def open(self, name):
        self.file = self.module.File(name, "w", driver="mpio", comm=self.world)

    def write(self, name, rows, data):
        self.file.create_dataset(name, self.whole, "f8")[rows] = data

    def close(self):
        self.file.close()


class Compressed(H5py):
    """HDF5 compresses only in collective writes."""

    def write(self, name, rows, data):
        chunks = min(len(data), 32), COLUMNS
        dataset = self.file.create_dataset(name, self.whole, "f8", chunks=chunks, compression=1)
        with dataset.collective:
            dataset[rows] = data


class NetCDF4:
    def __init__(self, world):
        import netCDF4

        self.module, self.whole = netCDF4, shape(world.size)

    def open(self, name):
        self.file = self.module.Dataset(name, "w", parallel=True)
        for dimension, length in zip("yx", self.whole):
            self.file.createDimension(dimension, length)

    def write(self, name, rows, data):
        fill = False if given.get("fill") == "0" else None
        self.file.createVariable(name, "f8", ("y", "x"), fill_value=fill)[rows] = data

    def close(self):
        self.file.close()


class Petsc:
    def __init__(self, _):
        from petsc4py import PETSc

        self.module = PETSc

    def open(self, name):
        self.viewer = self.module.Viewer().createHDF5(name, "w")

    def write(self, name, _, data):
        vector = self.module.Vec().createWithArray(data.ravel())
        vector.setName(name)
        vector.view(self.viewer)
        vector.destroy()

    def close(self):
        self.viewer.destroy()


def write():
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    writers = {"h5py": H5py, "netCDF4": NetCDF4, "petsc4py": Petsc}
    writer = (Compressed if given.get("gzip") == "1" else writers[library])(world)
    share = shape(world.size)[0] // world.size
    rows = slice(world.rank * share, (world.rank + 1) * share)
    seconds = np.zeros(4)
    for turn in range(rounds):
        fields = [values(turn, field, rows) for field in range(FIELDS)]
        world.Barrier()
        marks = [time.monotonic()]
        writer.open(f"{path}.{turn}")
        marks.append(time.monotonic())
        for field, data in enumerate(fields):
            writer.write(f"field{field}", rows, data)
        marks.append(time.monotonic())
        writer.close()
        marks.append(time.monotonic())
        seconds += [*np.diff(marks), marks[-1] - marks[0]]
        time.sleep(int(given["compute_ms"]) / 1000)
    world.Allreduce(MPI.IN_PLACE, seconds, MPI.MAX)
    sample = dict(zip(("open", "write", "close", "total"), seconds), sync=0)
    sample["bytes"] = rounds * world.size * sum(data.nbytes for data in fields)
    speaks = world.rank == 0
    if library == "petsc4py":
        writer.module._finalize()
    began = time.monotonic()
    MPI.Finalize()
    if speaks:
        print(json.dumps(sample | {"finalize": time.monotonic() - began}))


def check():
    if library == "netCDF4":
        from netCDF4 import Dataset as File
    else:
        from h5py import File
    rows = slice(0, shape(int(given["ranks"]))[0])
    for turn in range(rounds):
        with File(f"{path}.{turn}", "r") as file:
            for field in range(FIELDS):
                found = np.ravel(file[f"field{field}"][:])
                if not np.array_equal(found, values(turn, field, rows).ravel()):
                    sys.exit(f"field{field} of {path}.{turn} is wrong")


def find():
    needed = ["mpi4py", "netCDF4" if library == "netCDF4" else "h5py"]
    sys.exit(not all(map(find_spec, needed + ["petsc4py"] * (library == "petsc4py"))))


{"write": write, "check": check, "find": find}[action]()
