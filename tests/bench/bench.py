"""Runs each of Spillway's measures beside its baseline. See docs/performance.md."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import platform
import re
import resource
import shlex
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import against
import chart
import costs
import growth
import libraries
import overlap
import restart
import results
import speed
import styles
from cases import FULL_SIZE, MIB, MPI_NAMES, Cases
from results import Outcome
from rig import BED_RATE, Failure, Options, Rig, Skip, cores

GROUPS: dict[str, Callable[[Rig], Cases]] = {
    "checkpoints": overlap.checkpoints,
    "uncapped": speed.uncapped,
    "cpu": costs.cpu,
    "spool": speed.spool,
    "patterns": speed.patterns,
    "drain": speed.drain,
    "small": speed.small,
    "unstaged": speed.unstaged,
    "awkward": speed.awkward,
    "overlap": overlap.overlap,
    "styles": styles.styles,
    "pieces": styles.pieces,
    "libraries": libraries.libraries,
    "restart": restart.restarts,
    "neighbours": costs.neighbours,
    "memory": costs.memory,
    "scaling": costs.scaling,
    "growth": growth.growth,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def directory(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a directory")
    return Path(text).resolve()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=directory, default="build", help="the build directory")
    add("--against", type=directory, metavar="BUILD", help="another build, to run in turn with it")
    add("--output", type=Path, help="where the results go (BUILD/bench)")
    add("--target", type=directory, help="a directory on the parallel file system (the test bed)")
    add("--spool", type=directory, help="a directory on the local disk (/var/tmp)")
    add("--launcher", help="such as 'srun -N {nodes} -n {ranks}'; needs --target")
    add("--rows", default=",".join(GROUPS), help="groups of rows: %(default)s")
    add("--only", default="", metavar="TEXT", help="only the cases whose names contain this")
    add("--mpi", help="mpich, openmpi or both (all that were built; with a launcher, the first)")
    add("--ranks", type=positive, default=min(2, len(cores())), help="over all nodes (%(default)s)")
    add("--nodes", type=positive, nargs="+", default=[1, 2], help="node counts (1 2)")
    add("--size", type=positive, default=FULL_SIZE // MIB, help="MiB in a file (%(default)s)")
    add("--repeats", type=positive, default=3, help="runs of each variant (%(default)s)")
    return parser


def read_options(parser: argparse.ArgumentParser, given: argparse.Namespace) -> Options:
    built = [path.parent.name for path in sorted(given.build.glob("tests/bench/*/job"))]
    mpis = given.mpi.split(",") if given.mpi else built[:1] if given.launcher else built
    if not mpis or set(mpis) - set(built):
        parser.error(f"the job is built for: {', '.join(built) or 'no MPI; run make bench'}")
    if set(given.rows.split(",")) - set(GROUPS):
        parser.error(f"the groups of rows are: {', '.join(GROUPS)}")
    if given.launcher and not (given.target and "{ranks}" in given.launcher):
        parser.error("a launcher needs --target, and {ranks} among its words")
    if not given.launcher and given.ranks > len(cores()):
        parser.error(f"more ranks than the {len(cores())} cores would measure the scheduler")
    if given.against and not (given.against / "lib/libspillway.so").exists():
        parser.error(f"{given.against} is not a build directory of Spillway")
    if given.against and given.launcher:
        parser.error("--against starts each build's own daemons, so it cannot use a launcher")
    return Options(
        build=given.build,
        against=given.against,
        output=given.output or given.build / "bench",
        target=given.target,
        spool=given.spool,
        launcher=given.launcher,
        mpis=mpis,
        ranks=given.ranks,
        nodes=given.nodes if not given.launcher or "{nodes}" in given.launcher else [1],
        size=given.size * MIB,
        repeats=given.repeats,
    )


def describe_setup(rig: Rig) -> dict[str, str]:
    def file_system(path: Path) -> str:
        return rig.run(["findmnt", "-nfo", "FSTYPE", "-T", path]).strip()

    def version(mpi: str) -> str:
        banner = rig.run([rig.variables[f"MPIEXEC_{mpi}"], "--version"])
        found = re.search(r"\d+(\.\d+)+", banner)
        return f"{MPI_NAMES[mpi]} {found.group() if found else ''}".strip()

    options = rig.options
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    target = f"test beds on this machine; where none is named, GlusterFS at {BED_RATE} MB/s a node"
    if options.target:
        same = options.target.stat().st_dev == rig.work.stat().st_dev
        target = file_system(options.target) + (", the spool's own file system" if same else "")
    return {
        "arguments": f"`{shlex.join(sys.argv[1:])}`",
        "version": rig.spillway(rig.work, "--version").strip(),
        "machine": f"{len(cores())} cores of {model.group(1) if model else platform.machine()}, "
        f"{memory:.0f} GiB, Linux {platform.release()}",
        "libraries": ", ".join(version(mpi) for mpi in options.mpis),
        "spool": file_system(rig.work),
        "target": target,
        "runs": f"{options.ranks} ranks, {options.size // MIB} MiB a file; "
        f"the median of {options.repeats}, with the range in brackets",
    }


def save(folder: Path, setup: dict[str, str], outcomes: list[Outcome]) -> None:
    forms = {
        "bench.json": json.dumps(results.as_json(setup, outcomes), indent=1) + "\n",
        "bench.md": results.as_markdown(setup, outcomes),
        "bench.svg": chart.as_svg(outcomes),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in forms.items():
        (folder / name).write_text(text, encoding="utf-8")


def run_groups(rig: Rig, groups: list[str], only: str) -> list[Outcome]:
    setup = describe_setup(rig)
    outcomes: list[Outcome] = []
    for group in groups:
        for case, measure in GROUPS[group](rig):
            if only not in case:
                continue
            outcome = Outcome(group, case)
            try:
                measured = against.measure(rig, measure) if rig.options.against else measure()
                outcome.rows, outcome.samples = measured
            except Skip as reason:
                outcome.skipped = str(reason)
            except (Failure, OSError) as failure:
                outcome.failed = str(failure)
            outcomes.append(outcome)
            print(results.as_text(outcome), flush=True)
            save(rig.options.output, setup, outcomes)
        rig.stop_bed()
    return outcomes


def main() -> int:
    parser = make_parser()
    given = parser.parse_args()
    options = read_options(parser, given)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    began = time.monotonic()
    try:
        with contextlib.ExitStack() as stack:
            outcomes = run_groups(Rig(options, stack), given.rows.split(","), given.only)
    except (Failure, OSError, KeyboardInterrupt) as failure:
        print(f"bench: {str(failure) or 'interrupted'}", file=sys.stderr)
        return 1
    if not outcomes:
        parser.error(f"no case has '{given.only}' in its name")
    verdicts = [row.verdict for outcome in outcomes for row in outcome.rows]
    failed = sum(bool(outcome.failed) for outcome in outcomes)
    print("", *results.beside_other_build(outcomes), sep="\n")
    print(
        f"{verdicts.count('met')} targets met, {verdicts.count('missed')} missed; "
        f"{sum(bool(outcome.skipped) for outcome in outcomes)} cases skipped, {failed} failed; "
        f"{time.monotonic() - began:.0f} s. Results: {options.output}/bench.{{md,json,svg}}"
    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
