#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# The model test on GlusterFS, each node with its own mount and spool. Each case of bed_matrix takes
# MODEL_SEEDS seeds of its own, counted from MODEL_FIRST.

load ../../support/helpers
load ../../support/clients
load ../../support/model
load ../../support/bed
load ../../support/bed_matrix

setup() {
    common_setup
    NEXT_SEED=$((${MODEL_FIRST:-1} + 1000 * BATS_TEST_NUMBER))
}

run_next_seeds() {
    rm -f "$REPORT"
    run_model "$NEXT_SEED" "${MODEL_SEEDS:-2}" "$RANKS"
    NEXT_SEED=$((NEXT_SEED + ${MODEL_SEEDS:-2}))
}

@test "the model on the strict bed" {
    need_mpi
    bed_matrix run_next_seeds
}

@test "the model under Open MPI on the strict bed" {
    export MPI=openmpi
    need_mpi
    bed_matrix run_next_seeds
}
