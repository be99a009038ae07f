#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# The model test on a bed, each node with its own mount and spool. Each case of bed_matrix takes
# MODEL_SEEDS seeds of its own, counted from MODEL_FIRST.

load ../../support/helpers
load ../../support/clients
load ../../support/model
load ../../support/bed
load ../../support/bed_kinds
load ../../support/bed_matrix

# run_next_seeds FIRST EACH
run_next_seeds() { run_model $(($1 + CASE * $2)) "$2" 5; }

model_matrix() {
    need_mpi
    bed_matrix run_next_seeds $((${MODEL_FIRST:-1} + 1000 * BATS_TEST_NUMBER)) "${MODEL_SEEDS:-2}"
}

@test "the model across mounts" {
    model_matrix
}

@test "the model under Open MPI across mounts" {
    export MPI=openmpi
    model_matrix
}

@test "the model with bids across mounts" {
    BIDS=1 model_matrix
}
