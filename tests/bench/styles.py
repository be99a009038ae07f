"""The ways of writing a checkpoint, with `overlap` and with the defaults, and fine pieces."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from cases import KIB, MIB, Cases, Measured, label, local_job, shared_job
from overlap import ROUNDS, compute_ms
from results import Figure, Row, seconds
from rig import CAPPED, Rig
from trial import Job, Sample, interleave

# A drain is slower than a stream, and these rows are about what is left when it is hidden.
COMPUTE_OVER_STREAM = 1.8
HIDDEN = "Time in I/O calls and `MPI_Finalize`, with `--overlap`"
NO_HARM = 1.2
PIECES = (256, KIB, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB)
MOST_CALLS = 2048  # of a rank, in a run of small writes


@dataclass(frozen=True)
class Style:
    name: str
    arguments: dict[str, int | str]
    share: float = 0.1  # of native's time, at most


DUMP = Style("dump", {"style": "dump", "sync": 1})
STYLES = (
    Style("blocking collective", {}),
    # The ranks' blocks alternate, so each needs a lease of its own.
    Style("independent", {"style": "independent"}, share=0.15),
    Style("nonblocking", {"style": "nonblocking"}, share=0.15),
    Style("ordered", {"style": "ordered"}),
    Style("rename", {"style": "rename"}),
    DUMP,
    Style("read-back", {"pattern": "write-read"}),
)


def checkpoint_job(rig: Rig, mpi: str = "") -> Job:
    """It does not sync, and how much it stages is for a row to say."""
    job = shared_job(rig, max(rig.options.nodes), mpi)
    return replace(job, least_staged=None).given(size=2 * rig.options.size, rounds=ROUNDS, sync=0)


def with_compute(rig: Rig, job: Job) -> Job:
    size = job.arguments["size"]
    return job.given(compute_ms=compute_ms(rig, CAPPED, job.nodes, size, COMPUTE_OVER_STREAM))


def share_staged(samples: list[Sample], least: float | None) -> Row:
    staged = Figure([each["staged_bytes"] / MIB for each in samples], "MiB")
    written = Figure([(each["staged_bytes"] + each["direct_bytes"]) / MIB for each in samples], "MiB")
    return Row("Bytes staged", staged, written, "written", "share", at_least=least)


def hidden(rig: Rig, style: Style) -> Measured:
    native = with_compute(rig, checkpoint_job(rig)).given(**style.arguments)
    variants = {"Spillway": native.staged(overlap="enable"), "native": native}
    if style is DUMP:
        variants["pwrite"] = replace(native, place=local_job(rig).place).given(pattern="pwrite")
    samples = interleave(rig, variants)
    ours, theirs = (seconds(samples[name], "blocked") for name in ("Spillway", "native"))
    rows = [Row(HIDDEN, ours, theirs, comparison="share", at_most=style.share, charted=True)]
    if style is DUMP:
        plain = seconds(samples["pwrite"], "blocked")
        rows = [
            replace(rows[0], at_most=None),
            Row(f"{HIDDEN}, against the spool", ours, plain, "pwrite and fsync", at_most=1.2),
        ]
    return [*rows, share_staged(samples["Spillway"], 0.95)], samples


def harmless(rig: Rig, job: Job, measure: str) -> Measured:
    samples = interleave(rig, {"Spillway": job.staged(), "native": job.given(sync=1)})
    ours, native = (seconds(each, "total") for each in samples.values())
    row = Row(measure, ours, native, "native with a sync", at_most=NO_HARM)
    return [row, share_staged(samples["Spillway"], None)], samples


def styles(rig: Rig) -> Cases:
    def by_default(style: Style) -> Measured:
        job = checkpoint_job(rig).given(**style.arguments)
        return harmless(rig, job, "Time in I/O calls, with default settings")

    name = partial(label, nodes=max(rig.options.nodes), mpi=rig.options.mpis[0])
    for style in STYLES:
        yield name(f"{style.name} with overlap"), partial(hidden, rig, style)
        yield name(f"{style.name} with defaults"), partial(by_default, style)
    for block in (64 * KIB, 512 * KIB):
        style = Style(f"independent in {block // KIB} KiB", {"style": "independent", "block": block})
        yield name(f"{style.name} with defaults"), partial(by_default, style)


def pieces(rig: Rig) -> Cases:
    def measure(pattern: str, style: str, piece: int, size: int) -> Measured:
        job = checkpoint_job(rig).given(rounds=1, size=size, block=piece)
        job = job.given(pattern=pattern, style=style)
        return harmless(rig, job, "Open to close in fine pieces, with default settings")

    small, whole = rig.options.size // 8, 2 * rig.options.size
    for name, pattern, style, size, sizes in (
        ("one independent write", "view", "independent", small, PIECES),
        ("one nonblocking write", "view", "nonblocking", small, PIECES),
        ("sequential writes", "sequential", "independent", small, PIECES),
        ("a whole checkpoint in sequential writes", "sequential", "independent", whole, PIECES[1:]),
    ):
        for piece in sizes:
            amount = f"{piece // KIB} KiB" if piece >= KIB else f"{piece} B"
            case = label(f"{name} of {amount} pieces", max(rig.options.nodes), rig.options.mpis[0])
            few = pattern == "sequential" and size == small
            most = MOST_CALLS * rig.options.ranks * piece if few else size
            yield case, partial(measure, pattern, style, piece, min(size, most))
