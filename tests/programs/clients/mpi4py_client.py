"""MPI-IO through mpi4py, which loads MPI late and outside the global scope. See client.py."""

import numpy as np
from client import COLUMNS, ROWS, WORLD, meet, part, run_scenarios, values
from mpi4py import MPI
from numpy.testing import assert_array_equal

ROW_BYTES = COLUMNS * 4


def create(path):
    return MPI.File.Open(WORLD, path, MPI.MODE_CREATE | MPI.MODE_RDWR)


def put_columns(file, seed):
    mine = part(COLUMNS)
    view = MPI.INT.Create_subarray((ROWS, COLUMNS), (ROWS, mine.stop - mine.start), (0, mine.start))
    file.Set_view(0, MPI.INT, view.Commit())
    view.Free()
    block, status = values(seed)[:, mine].copy(), MPI.Status()
    file.Write_all(block, status)
    assert status.Get_count(MPI.INT) == block.size == file.Get_position()
    file.Set_view()


def expect_rows(file, seed, rows):
    found = np.zeros_like(values(seed)[rows])
    file.Read_at(rows.start * ROW_BYTES, found)
    assert_array_equal(found, values(seed)[rows])


def write_subarray(path):
    file = create(path)
    put_columns(file, 1)
    meet(file.Sync)
    assert file.Get_size() == ROWS * ROW_BYTES
    expect_rows(file, 1, part(ROWS, 1))
    file.Close()


def write_overwrite(path):
    """Each form of write replaces rows that another rank wrote with the form before."""
    file = create(path)

    def split_collective(offset, block):
        file.Write_at_all_begin(offset, block)
        file.Write_at_all_end(block)

    forms = (
        file.Write_at_all,
        file.Write_at,
        split_collective,
        lambda offset, block: file.Iwrite_at(offset, block).Wait(),
        file.Write_at_all,
    )
    for step, form in enumerate(forms):
        seed, rows = len(forms) - step, part(ROWS, step)
        form(rows.start * ROW_BYTES, values(seed)[rows])
        meet(file.Sync)
        expect_rows(file, seed, part(ROWS, step + 1))
        meet(file.Sync)
    file.Close()


def write_ordered(path):
    file = create(path)
    put_columns(file, 2)
    meet(file.Sync)
    file.Write_ordered(values(1)[part(ROWS)])
    file.Close()


def check(path):
    assert_array_equal(np.fromfile(path, "i4"), values(1).ravel())


check_subarray = check_overwrite = check_ordered = check

run_scenarios(globals(), ".raw")
