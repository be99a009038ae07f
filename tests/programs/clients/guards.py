"""Python's own file functions on files that were closed early.

The daemons must be paused, so that a file is complete only if the function waited for it. Prints
the name of each function that did.
"""

import ctypes
import os
import shutil
from pathlib import Path

from client import WORLD, abort_on_error, part, values
from mpi4py import MPI

DATA = values(1).tobytes()
LIBC = ctypes.CDLL(None)
LIBC.fdopen.restype = ctypes.c_void_p


def peek(descriptor):
    """Reads through a stream, which the guards do not see."""
    stream = LIBC.fdopen(os.dup(descriptor), b"r")
    buffer = ctypes.create_string_buffer(len(DATA) + 1)
    count = LIBC.fread(buffer, 1, len(buffer), ctypes.c_void_p(stream))
    LIBC.fclose(ctypes.c_void_p(stream))
    return buffer.raw[:count]


def in_directory(action):
    def act(path):
        directory = os.open(path.parent, os.O_RDONLY)
        action(path.name, directory)
        os.close(directory)

    return act


ACTIONS = {
    "open": lambda path: path.open("rb").close(),
    "getsize": os.path.getsize,
    "lstat": os.lstat,
    "stat-at": in_directory(lambda name, directory: os.stat(name, dir_fd=directory)),
    "truncate": lambda path: os.truncate(path, len(DATA)),
    "replace": lambda path: path.replace(path.with_name("final")),
    "rename-directory": lambda path: path.parent.rename("moved"),
    "link": lambda path: os.link(path, path.with_name("twin")),
    "copy": lambda path: shutil.copy(path, "copied"),
    "remove": os.remove,
    "unlink-at": in_directory(lambda name, directory: os.unlink(name, dir_fd=directory)),
}

abort_on_error()
for name, action in ACTIONS.items():
    path = Path(name, "data")
    if WORLD.rank == 0:
        path.parent.mkdir()
        watcher = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    WORLD.Barrier()
    file, mine = MPI.File.Open(WORLD, str(path), MPI.MODE_WRONLY), part(len(DATA))
    file.Write_at_all(mine.start, DATA[mine])
    file.Close()
    if WORLD.rank == 0:
        assert peek(watcher) == b"", f"{name}: nothing was pending"
        action(path)
        assert peek(watcher) == DATA, f"{name} did not wait"
        print(name)
WORLD.Barrier()
