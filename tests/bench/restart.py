"""How soon a job gets its checkpoint after the last one was killed, daemons and all."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import trial
from cases import MIB, Cases, Measured, shared_job
from results import Figure, Row
from rig import Failure, Rig, Skip
from trial import Job, Sample, interleave

SIZE = 4 * MIB  # so that the drain itself hardly counts
MOST_SECONDS = 2


def await_debt(rig: Rig, job: Job, writer: subprocess.Popen[str]) -> None:
    if not writer.stdout or writer.stdout.readline() != "held\n":
        raise Failure("the job that is to be killed has ended by itself")
    command = [f"{rig.product}/bin/spillway", "status", "--json", f"{job.place.stored}/data"]
    owed, deadline = 0 if job.arguments["sync"] else SIZE, time.monotonic() + 30
    while f'"pending_bytes":{owed},' not in "".join(
        subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()
    ):
        if time.monotonic() > deadline:
            raise Failure(f"the ledger never said that {owed} bytes are owed")


def end_job(rig: Rig, job: Job, ending: signal.Signals, stack: contextlib.ExitStack) -> Path:
    """Returns the parent of the dead nodes' spools, which last as long as the stack."""
    parent = rig.work / "killed"
    spools = [parent / str(node) for node in range(job.nodes)]
    pids = [stack.enter_context(rig.daemon(spool, SLURM_JOB_ID="1")) for spool in spools]
    variables = rig.isolated(parent if job.nodes > 1 else spools[0])
    variables |= {"SLURM_JOB_ID": "1", "SPILLWAY_FLUSH": "onclose"}
    command = [
        *rig.launch(job.place, job.mpi, job.ranks, job.nodes),
        *("env", f"LD_PRELOAD={rig.product / 'lib/libspillway.so'}"),
        *trial.program(rig, job),
        *("write", "data", "hold=1", *trial.words(job)),
    ]
    with subprocess.Popen(
        [str(word) for word in command],
        env=rig.environment | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as writer:
        try:
            await_debt(rig, job, writer)
            for pid in pids:
                os.kill(pid, ending)
        finally:
            writer.terminate()
    return parent if job.nodes > 1 else spools[0]


def restart(rig: Rig, job: Job, ending: signal.Signals, nodes: str) -> Sample:
    """Times the whole of a job that reads the file, from its launch."""
    job = job.given(seed=next(trial.seeds))
    refused = ending == signal.SIGKILL and nodes == "other" and not job.arguments["sync"]
    with contextlib.ExitStack() as stack:
        stack.callback(rig.clear, job.place)
        trial.warm_spools(rig, job.nodes)
        spool = end_job(rig, job, ending, stack)
        reader = replace(job.given(pattern="read", sync=0).staged(idle="0"), least_staged=0)
        began = time.monotonic()
        try:
            trial.write(rig, replace(reader, spool=spool if nodes == "the same" else None))
        except Failure as failure:
            if not refused or "is dead" not in str(failure):
                raise
        else:
            if refused:
                raise Failure("a file that lacks data was opened")
        sample = {"seconds": time.monotonic() - began}
    return sample


def restarts(rig: Rig) -> Cases:
    def measure(ending: signal.Signals, sync: int, nodes: str) -> Measured:
        if rig.options.launcher or rig.options.against:
            raise Skip("it kills this build's own daemons")
        job = shared_job(rig, rig.options.nodes[-1]).given(size=SIZE, sync=sync)
        samples = interleave(rig, {"Spillway": partial(restart, rig, job, ending, nodes)})
        times = Figure([sample["seconds"] for sample in samples["Spillway"]])
        title = "A restart, from its launch until it has read the file or was refused"
        return [Row(title, times, None, "", "alone", at_most=MOST_SECONDS)], samples

    for ending, sync, nodes in (
        (signal.SIGKILL, 1, "other"),
        (signal.SIGKILL, 0, "the same"),
        (signal.SIGKILL, 0, "other"),
        (signal.SIGTERM, 0, "other"),
    ):
        name = f"{ending.name} with {'nothing' if sync else 'data'} owed, on {nodes} nodes"
        yield name, partial(measure, ending, sync, nodes)
