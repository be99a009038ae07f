#!/usr/bin/env bats
# bats file_tags=each-mpi
# Parallel HDF5. Each file must equal that of a run without Spillway, whose values are checked.

load ../../support/helpers
load ../../support/clients

SCENARIOS=(contiguous chunked fill independent compressed small)
# The two datasets of the contiguous scenario.
CONTIGUOUS_BYTES=$((4 * (960 * 1200 + 240 * 300)))

setup() {
    common_setup
    use_client hdf5
}

@test "HDF5 writes the same files on one node, and all its data is staged" {
    same_as_native "${SCENARIOS[@]}"
    (($(reported_for contiguous.h5 staged_bytes) >= CONTIGUOUS_BYTES))
}

@test "HDF5 writes the same files when nothing drains unasked" {
    SPILLWAY_FLUSH=onclose same_as_native "${SCENARIOS[@]}"
}

@test "HDF5 writes the same files on two nodes" {
    NODES=2 UNSTAGED=independent same_as_native "${SCENARIOS[@]}"
    (($(reported_for contiguous.h5 staged_bytes) >= CONTIGUOUS_BYTES))
    (($(reported_for contiguous.h5 nodes) == 2))
}

@test "HDF5 writes the same files on two nodes with ranks in turn, whichever node lags" {
    export NODES=2 PLACEMENT=turn UNSTAGED=independent
    start_nodes
    for node in 0 1; do
        on_node "$node" spillway pause
        same_as_native "${SCENARIOS[@]}"
        on_node "$node" spillway resume
    done
}
