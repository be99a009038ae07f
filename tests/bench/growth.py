"""What a call costs a rank as the nodes grow: counted in real runs, and planned for 10,000."""

from __future__ import annotations

import contextlib
import json
from functools import partial

from cases import FULL_SIZE, MIB, MPI_NAMES, Cases, Measured, scaled
from results import Figure, Row
from rig import Failure, Place, Rig
from trial import Sample

WRITES = {
    "contiguous": "a contiguous write",
    "strided": "a strided write",
    "subarray": "a subarray's write",
    "exchanged": "a write of 4 KiB pieces, with its data",
}
FLAT = 1.5


def count(rig: Rig, mpi: str, nodes: int) -> Sample:
    """One rank a node, so each leads. Nothing drains before the close."""
    spools, report = rig.work / "growth", rig.work / "growth.jsonl"
    report.write_text("")
    with contextlib.ExitStack() as stack:
        stack.callback(rig.clear, rig.local)
        for node in range(nodes):
            stack.enter_context(rig.daemon(spools / str(node)))
        output = rig.run(
            [
                *rig.launch(Place("", rig.local.stored), mpi, nodes, nodes, timed=False),
                "env",
                f"LD_PRELOAD={rig.product / 'lib/libspillway.so'}",
                rig.options.build / "tests/bench" / mpi / "traffic",
                rig.local.stored / "data",
            ],
            rig.isolated(spools) | {"SPILLWAY_FLUSH": "onclose", "SPILLWAY_REPORT": str(report)},
        )
    sample: Sample = {}
    for line in output.splitlines():
        sample |= json.loads(line) if line.startswith("{") else {}
    file = json.loads(report.read_text().splitlines()[0])
    if file["nodes"] != nodes or file["staged_bytes"] != nodes * 5.25 * MIB or file["fences"]:
        raise Failure(f"not all was staged on {nodes} nodes, with no fence: {file}")
    if not sample["contiguous mpi"] or not sample["size ledger"]:
        raise Failure(f"the library's calls went past the counters: {sample}")
    return sample


def traffic(rig: Rig, mpi: str) -> Measured:
    """Counts do not vary, so there is one run of each."""
    counts = [4, 16, 64] if rig.options.size >= FULL_SIZE else [4, 8]
    samples = {nodes: count(rig, mpi, nodes) for nodes in counts}

    def flat(measure: str, key: str) -> list[Row]:
        figures = {nodes: Figure([sample[key]], "B") for nodes, sample in samples.items()}
        return [
            Row(f"{measure}, {nodes} nodes", figures[nodes], figures[4], "4 nodes", at_most=FLAT)
            for nodes in counts[1:]
        ]

    rows = [row for call in WRITES for row in flat(f"Through MPI in {WRITES[call]}", f"{call} mpi")]
    rows += flat("From the ledger, to ask the size", "size ledger")
    rest = ["size mpi", *(f"{call} ledger" for call in WRITES)]
    most = Figure([max(sample[key] for sample in samples.values() for key in rest)], "B")
    rows += [Row("From the ledger in a write; through MPI for the size", most, None, "", "alone", 0)]
    return rows, {f"{nodes} nodes": [sample] for nodes, sample in samples.items()}


def planning(rig: Rig, nodes: int, layout: str) -> Measured:
    command = [rig.options.build / "tests/bench/planning", nodes, layout]
    samples: list[Sample] = [json.loads(rig.run(command)) for _ in rig.turns]
    if samples[0]["fences"]:
        raise Failure("a write to new bytes was planned with a fence")
    time = Figure([sample["call"] for sample in samples])
    memory = Figure([samples[0]["at_open"] / MIB], "MiB")
    return [
        Row("CPU time along a call's longest chain", time, comparison="alone", at_most=0.001),
        Row("Memory of a node's first rank, at its most", memory, comparison="alone", at_most=1),
    ], {"Spillway": samples}


def growth(rig: Rig) -> Cases:
    for mpi in rig.options.mpis:
        yield f"The busiest rank's traffic, {MPI_NAMES[mpi]}", partial(traffic, rig, mpi)
    nodes = scaled(rig, 10000)
    for layout in ("contiguous", "strided", "subarray"):
        name = f"Planning for {nodes:,} nodes of 64 ranks, {layout}"
        yield name, partial(planning, rig, nodes, layout)
