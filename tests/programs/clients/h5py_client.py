"""h5py through the MPI-IO driver. See client.py."""

import h5py
import numpy as np
from client import COLUMNS, ROWS, WORLD, meet, part, rank_0_alone, run_scenarios, values
from numpy.testing import assert_array_equal

FILL = -7
TOP = 80


def create(path, **options):
    file = h5py.File(path, "w", driver="mpio", comm=WORLD)
    data = file.create_dataset("data", (ROWS, COLUMNS), "i4", track_times=False, **options)
    meet(file.flush)
    return file, data


def put_columns(data, seed, rows=slice(None), shift=0):
    where = rows, part(COLUMNS, shift)
    with data.collective:
        data[where] = values(seed)[where]


def check(path, top, bottom):
    with h5py.File(path, "r") as file:
        assert_array_equal(file["data"][:TOP], top[:TOP])
        assert_array_equal(file["data"][TOP:], bottom[TOP:])


def write_checkpoint(path):
    file, data = create(path)
    put_columns(data, 1)
    file.flush()
    file.close()


def check_checkpoint(path):
    check(path, values(1), values(1))


def write_rows(path):
    """As h5py's own example does it: a plain dataset, and one independent write from each rank."""
    file, data = create(path)
    data[part(ROWS)] = values(1)[part(ROWS)]
    file.close()


check_rows = check_checkpoint


def check_collective(path):
    check(path, values(1), np.full((ROWS, COLUMNS), FILL))


def write_collective(path):
    file, data = create(path, chunks=(25, 70), fillvalue=FILL)
    put_columns(data, 1, slice(TOP))
    meet(file.flush)
    assert_array_equal(data[part(TOP, 1)], values(1)[part(TOP, 1)])
    file.close()


def write_defaults(path):
    """As most scripts do it: chunks of h5py's choice, and independent writes."""
    file, data = create(path, chunks=True)
    data[:TOP, part(COLUMNS)] = values(1)[:TOP, part(COLUMNS)]
    meet(file.flush)
    assert_array_equal(data[part(TOP, 1)], values(1)[part(TOP, 1)])
    file.close()


def check_defaults(path):
    check(path, values(1), np.zeros((ROWS, COLUMNS)))


def write_compressed(path):
    file, data = create(path, chunks=(25, 70), compression="gzip")
    put_columns(data, 1)
    meet(file.flush)
    put_columns(data, 2, slice(TOP, None), shift=1)
    file.close()


def check_compressed(path):
    check(path, values(1), values(2))


def write_alone(path):
    """Rank 0 opens a dataset that all made and wrote, reads it and overwrites a part."""
    file, data = create(path, chunks=(25, 70))
    put_columns(data, 1)
    del data
    meet(file.flush)

    def overwrite():
        data = file["data"]
        data.write_direct(values(2), np.s_[TOP:], np.s_[TOP:])
        assert_array_equal(data[:TOP], values(1)[:TOP])

    rank_0_alone(overwrite)
    file.close()


check_alone = check_compressed

run_scenarios(globals(), ".hdf")
