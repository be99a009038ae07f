"""PETSc's binary viewer, with its options from PETSC_OPTIONS. See client.py."""

import numpy as np
from client import WORLD, part, run_scenarios, values
from numpy.testing import assert_array_equal
from petsc4py import PETSc

VECTOR_CLASS = 1211214
VALUES = values(1).ravel().astype("f8")


def write_checkpoint(path):
    vector = PETSc.Vec().createWithArray(VALUES[part(VALUES.size)], comm=WORLD)
    viewer = PETSc.Viewer().createBinary(path, "w", comm=WORLD)
    vector.view(viewer)
    viewer.destroy()


def check_checkpoint(path):
    assert_array_equal(np.fromfile(path, ">i4", 2), [VECTOR_CLASS, VALUES.size])
    assert_array_equal(np.fromfile(path, ">f8", offset=8), VALUES)


run_scenarios(globals(), ".petsc")
