"""Where the benchmark's jobs run: its folders, the test bed, the daemons and the launcher."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BED_RATE = 100  # MB/s
COMMAND_SECONDS = 900


class Failure(Exception):
    """A run went wrong, so its case has no figures."""


class Skip(Exception):
    """A case cannot run here."""


@dataclass(frozen=True)
class Bed:
    name: str
    script: str
    server: str  # a program that it needs
    stored: str  # the folder in which its files are checked: never the first node's mount
    options: tuple[str, ...] = ()


GLUSTER = Bed("GlusterFS", "pfs-bed", "glusterfsd", "brick")
CAPPED = replace(GLUSTER, name=f"GlusterFS at {BED_RATE} MB/s", options=("--rate", str(BED_RATE)))
CEPH = Bed("CephFS", "ceph-bed", "ceph-mds", "mnt1")


@dataclass(frozen=True)
class Options:
    build: Path
    against: Path | None
    output: Path
    target: Path | None
    spool: Path | None
    launcher: str | None
    mpis: list[str]
    ranks: int
    nodes: list[int]
    size: int
    repeats: int


@dataclass(frozen=True)
class Place:
    """A directory for target files. Node K reaches it as `prefix` followed by K."""

    prefix: str
    stored: Path  # where the files are checked and removed
    launched: bool = False  # through the site's launcher, on real nodes


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


class Rig:
    def __init__(self, options: Options, stack: contextlib.ExitStack) -> None:
        self.options = options
        self.stack = stack
        self.work = self.make_folder(options.spool or Path("/var/tmp"))
        self.local = self.link_place("local", self.make_folder(self.work))
        self.product = options.build  # whose library and daemon run; the jobs are always `build`'s
        self.turns = range(options.repeats)  # the repeats that a case is to make now
        self.native_samples: dict[str, dict[str, float]] | None = None  # shared by two builds
        self.bed: Bed | None = None
        self.target: Place | None = None
        stack.callback(self.stop_bed)
        self.running: dict[Path, int] = {}
        self.variables = dict(
            re.findall(r"(?m)^(\w+) := *(.*)$", (options.build / "mpi.mk").read_text())
        )
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("SPILLWAY_") and name != "LD_PRELOAD"
        }
        self.environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}

    def make_folder(self, parent: Path) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="spillway-bench-", dir=parent)).resolve()
        self.stack.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def link_place(self, name: str, folder: Path) -> Place:
        for node in range(max(self.options.nodes)):
            (self.work / f"{name}{node}").symlink_to(folder)
        return Place(str(self.work / name), folder)

    def shared(self, bed: Bed = CAPPED) -> Place:
        """The parallel file system: the user's, or else a test bed, started at first use."""
        if not self.options.target:
            return self.use_bed(bed)
        if not self.target:
            folder = self.make_folder(self.options.target)
            launched = Place("", folder, launched=True)
            self.target = launched if self.options.launcher else self.link_place("target", folder)
        return self.target

    def use_bed(self, bed: Bed) -> Place:
        """Only one runs at a time, since even an idle one takes from the cores."""
        folder = self.work / "bed"
        if os.geteuid() != 0 or not shutil.which(bed.server, path=f"{os.defpath}:/usr/sbin"):
            raise Skip(f"needs TARGET=DIRECTORY, or root and {bed.server} for the test bed")
        if self.bed != bed:
            self.stop_bed()
            nodes = max(2, *self.options.nodes)
            self.run([ROOT / "scripts" / bed.script, "up", folder, "--nodes", nodes, *bed.options])
            self.bed = bed
        return Place(str(folder / "mnt"), folder / bed.stored)

    def stop_bed(self) -> None:
        bed, self.bed = self.bed, None
        if bed:
            self.run([ROOT / "scripts" / bed.script, "down", self.work / "bed"])

    def run(self, command: Sequence[object], variables: Mapping[str, str] | None = None) -> str:
        """Runs a command to its end and returns its output."""
        words = [str(word) for word in command]
        with subprocess.Popen(
            words,
            env=self.environment | dict(variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as process:
            try:
                output, errors = process.communicate(timeout=COMMAND_SECONDS)
            except subprocess.TimeoutExpired as expired:
                raise Failure(f"{shlex.join(words)} did not end") from expired
            finally:
                process.terminate()  # a launcher ends its ranks on SIGTERM, but not on SIGKILL
        if process.returncode != 0:
            raise Failure(f"{shlex.join(words)} exited with {process.returncode}: {errors[-800:]}")
        return output

    def isolated(self, spool: Path) -> dict[str, str]:
        """Settings that keep the site's service and configuration out of a local run."""
        return {
            "SPILLWAY_CONFIG": os.devnull,
            "SPILLWAY_SOCKET": str(self.work / "no-service"),
            "SPILLWAY_SPOOL": str(spool),
        }

    def spillway(self, spool: Path, *arguments: str) -> str:
        return self.run([self.product / "bin/spillway", *arguments], self.isolated(spool))

    def status(self, spool: Path) -> Any:
        return json.loads(self.spillway(spool, "status", "--json"))

    @contextlib.contextmanager
    def daemon(self, spool: Path, **variables: str) -> Iterator[int]:
        """Runs a daemon for the spool, and yields its pid."""
        environment = self.environment | self.isolated(spool) | variables
        process = subprocess.Popen([self.product / "bin/spillwayd"], env=environment)
        try:
            deadline = time.monotonic() + 30
            while self.status(spool)["daemon"]["pid"] != process.pid:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise Failure(f"no daemon started for {spool}")
                time.sleep(0.01)
            yield process.pid
        finally:
            process.send_signal(signal.SIGKILL)  # its spool is thrown away with it
            process.wait()
            shutil.rmtree(spool, ignore_errors=True)

    def launch(
        self, place: Place, mpi: str, ranks: int, nodes: int, timed: bool = True
    ) -> list[object]:
        """The words that start a command on each rank, in the place's directory."""
        if place.launched and self.options.launcher:
            launcher = self.options.launcher.replace("{nodes}", str(nodes))
            return [
                *shlex.split(launcher.replace("{ranks}", str(ranks))),
                "env",
                "-C",
                place.stored,
            ]
        if (timed and ranks > len(cores())) or nodes > ranks:
            raise Skip(f"needs {max(ranks, nodes)} ranks, and a core for each")
        launcher = self.variables[f"MPIEXEC_{mpi}"]
        # Ranks on one machine need no network.
        local = ["env", "UCX_TLS=self,sm", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader"]
        local += ["OMPI_MCA_oob_tcp_if_include=lo"]
        # Open MPI counts real cores, where the kernel counts hardware threads.
        flags = ["--use-hwthread-cpus", "--bind-to", "none"] if mpi == "openmpi" else []
        flags += ["--oversubscribe"] if flags and not timed else []
        as_node = [ROOT / "tests/support/as-node", nodes, "block", place.prefix]
        return [*local, launcher, *flags, "-n", ranks, *as_node]

    def clear(self, place: Place) -> None:
        """Removes a run's files, through a client so that the file server knows."""
        folder = Path(f"{place.prefix}0" if place.prefix else place.stored)
        for path in [*folder.glob("data*"), *folder.glob(".*.spillway*")]:
            path.unlink(missing_ok=True)

    def bed_pids(self) -> list[int]:
        return [int(path.read_text()) for path in self.work.glob("bed/*.pid")]
