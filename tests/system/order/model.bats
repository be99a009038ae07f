#!/usr/bin/env bats
# Random sequences of MPI-IO calls against a model of the file. Each test takes MODEL_SEEDS seeds of
# its own, counted from MODEL_FIRST. A failure prints its seed and the calls that led to it.
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/model

setup() {
    common_setup
    need_mpi
    COUNT=${MODEL_SEEDS:-20}
    FIRST=$((${MODEL_FIRST:-1} + (BATS_TEST_NUMBER - 1) * COUNT))
}

# With nothing wrong, Spillway says nothing.
run_quiet_model() {
    run_model "$FIRST" "$COUNT" "$@"
    run ! grep '^spillway' model.out
}

start_paused() {
    start_daemon
    spillway pause
}

@test "model: one node" {
    run_quiet_model
}

@test "model: one node, drain paused" {
    start_paused
    run_quiet_model 3
    (($(reported read_from_logs) > 0))
    status_is .daemon.paused
}

@test "model: one node, drain slowed" {
    SPILLWAY_BANDWIDTH=20M run_quiet_model
}

@test "model: one node, a tiny spool" {
    SPILLWAY_CAPACITY=1M run_model "$FIRST" "$COUNT"
}

@test "model: one rank" {
    run_quiet_model 1
}

@test "model: 2 nodes, ranks in blocks" {
    NODES=2 run_quiet_model
    (($(reported exchanged_bytes) > 0))
}

@test "model: 2 nodes, ranks in turn, drains paused" {
    on_node 0 start_paused
    on_node 1 start_paused
    NODES=2 PLACEMENT=turn run_quiet_model
    (($(reported read_from_logs) > 0))
}

@test "model: 2 unequal nodes, tiny spools" {
    NODES=2 SPILLWAY_CAPACITY=1M run_model "$FIRST" "$COUNT" 3
}

@test "model: 4 nodes, drains slowed" {
    NODES=4 SPILLWAY_BANDWIDTH=20M run_quiet_model
}

@test "model: 4 nodes, ranks in turn, one drain paused" {
    on_node $((FIRST % 4)) start_paused
    NODES=4 PLACEMENT=turn run_quiet_model 5
}

@test "the model agrees with MPI alone" {
    PRELOAD=$BUILD/tests/preloads/nap.so native 4 "$(program model)" -N 1 20
}

@test "a write through a rank's own handle is seen on other nodes through a read-only one" {
    NODES=2 SPILLWAY_FLUSH=onclose staged 2 "$(program wider_sibling)"
    (($(reported direct.shared) == 5))
}

@test "a change through an unstaged handle does not have the logs of an early close held" {
    start_paused
    for ranks in 1 2; do
        for when in before after; do
            echo "an older and longer file" >file
            SPILLWAY_CLOSE=detach staged "$ranks" "$(program unstaged_sibling)" "$when"
            spillway wait file
            [[ $(<file) == directstaged ]]
        done
    done
    assert_staged 24
}

@test "a write by some nodes' ranks is seen through an unstaged handle of them all" {
    LEFT_OUT=all NODES=4 PLACEMENT=turn run_model 2389 1 5
}

@test "a lone writer's close waits if other ranks have the file open for reading" {
    start_daemon
    spillway pause
    LEFT_OUT=all run_model 5492 1 3
}
