#!/usr/bin/env bats
# What keeps a job of many nodes cheap: the tree of summaries, the size from one page, and one wait
# for all of a node's ranks.

load ../../support/helpers
load ../../support/clients

setup() {
    common_setup
    need_mpi
    export NODES=2 SPILLWAY_FLUSH=onclose
}

@test "nine nodes, some with two ranks, agree on routes, sizes and fences" {
    NODES=9 RANKS=11 PLACEMENT=turn steps "create out" "interleave 1 0 1M 1" "size 11M" \
        "interleave 2 11M 4K 256" "size 22M" "interleave 3 0 1M 1" "@4 get 3 0 11M" barrier \
        "interleave 4 0 1M 1" "interleave 5 1M 1M 1" "size 22M" close
    assert_holds out 4:1M 5:11M 2:10M
    assert_reported nodes 9
    assert_reported staged_bytes '55 * MIB'
    assert_reported fences 2
}

@test "of a node's ranks that wait for another node, one reads the ledger" {
    run -0 staged 8 "$BUILD/tests/bench/$MPI/traffic" out read
    [[ $output == *'{"lookers": 2}'* ]]
    assert_reported staged_bytes '42 * MIB'
}

@test "each rank behind a wait that fails is told which node is silent" {
    start_nodes
    SPILLWAY_TIMEOUT=1s start_job "create out" "interleave 1 0 1M 1" "hold written" \
        "@0 ! get 1 3M 1M" "@1 ! get 1 2M 1M" barrier "hold tried" "get 1 0 4M" close
    reach written
    kill -STOP "${DAEMONS[1]}"
    release written
    reach tried
    kill -CONT "${DAEMONS[1]}"
    release tried
    finish_job
    (($(grep -c '(node 1) has been silent' job.out) == 2))
    assert_holds out 1:4M
}

@test "the size forgets pending bytes that another handle cuts off, and counts later ones" {
    # The last node, or the one that cuts, has the highest bytes.
    for cutter in 0 2; do
        NODES=3 RANKS=3 steps "create out$cutter" "interleave 1 0 1M 2" "size 6M" barrier swap \
            "@$cutter open out$cutter self" "@$cutter resize 1M" "@$cutter close" swap barrier \
            "size 1M" barrier "interleave 2 1M 1M 1" "size 4M" close
        assert_holds "out$cutter" 1:1M 2:3M
    done
    assert_staged $((12 * MIB))
}

@test "the size counts a node's pending bytes although the write above them failed on another" {
    export FAULTS=$WORK/faults
    printf '%s\n' "ENOSPC allocate $SPILLWAY_SPOOL/1/*/logs/*" "EDQUOT write $WORK/out" >"$FAULTS"
    on_node 0 start_daemon
    on_node 1 start_daemon "LD_PRELOAD=$BUILD/tests/preloads/faults.so"
    NODES=2 RANKS=2 SPILLWAY_FLUSH=onclose PRELOAD=$BUILD/tests/preloads/faults.so \
        steps "create out" "@0 put-all 1 0 1M" "@1 ! put-all 1 1M 1M" barrier "@1 size 1M" barrier close
    assert_reported staged_bytes MIB
    assert_holds out 1:1M
}
