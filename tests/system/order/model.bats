#!/usr/bin/env bats
# Random sequences of MPI-IO calls against a model of the file. Each test takes MODEL_SEEDS seeds of
# its own, counted from MODEL_FIRST. A failure prints its seed and the calls that led to it.
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/clients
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
    (($(reported deferred) > 0))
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
    (($(reported deferred) > 0))
    (($(reported read_from_logs) > 0 && $(reported leased_bytes) > 0))
}

@test "model: 2 unequal nodes, tiny spools" {
    NODES=2 SPILLWAY_CAPACITY=1M run_model "$FIRST" "$COUNT" 3
}

@test "model: 4 nodes, drains slowed" {
    NODES=4 SPILLWAY_BANDWIDTH=20M run_quiet_model
    (($(reported leased_bytes) > 0))
}

@test "model: 4 nodes, ranks in turn, one drain paused" {
    on_node $((FIRST % 4)) start_paused
    NODES=4 PLACEMENT=turn run_quiet_model 5
}

# Keepers start others. A pause is lost with its daemon.
harass_daemons() {
    local node=0 pid
    for (( ; ; node = (node + 1) % NODES)); do
        sleep 0.4
        pid=$(on_node $node spillway status --json | jq .daemon.pid) || continue
        if [[ $pid != null ]] && ((RANDOM % 3)); then
            kill -KILL "$pid" && echo "$pid" >>killed
        else
            on_node $node spillway pause || :
        fi
    done >/dev/null 2>&1
}

harassed_model() {
    local harasser
    [[ $MPI == mpich || ${MODEL_SEEDS-} ]] || skip "the daemons are the same under each MPI"
    background harass_daemons
    harasser=$!
    model_job whole "$FIRST" "$COUNT"
    kill_tree "$harasser"
    [[ -s killed ]]
    (($(reported leased_bytes) > 0))
}

@test "model: 2 nodes, daemons paused and killed" {
    NODES=2 harassed_model
}

@test "model: 4 nodes, daemons paused and killed" {
    NODES=4 harassed_model
}

@test "model: bids on 2 nodes, drains paused" {
    NODES=2 start_paused_nodes
    NODES=2 PLACEMENT=turn BIDS=1 run_quiet_model
    (($(reported won_bytes) > 0))
}

@test "model: bids on 3 nodes" {
    NODES=3 BIDS=1 run_quiet_model
    (($(reported won_bytes) > 0))
}

@test "model: bids on 2 nodes, daemons paused and killed" {
    NODES=2 BIDS=1 harassed_model
}

@test "the model fails when leases are switched off" {
    NODES=2 start_paused_nodes
    NODES=2 PRELOAD=$BUILD/tests/preloads/no_leases.so run ! model_job whole 1 100
    [[ $output == *"FAILED: seed"* && $output != *hangs* && $output != *crashed* ]]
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
