#!/usr/bin/env bats
# Collective writes of zeros on two nodes. Rank K is on node K, and nothing drains unasked.

load ../../support/helpers
load ../../support/clients

setup() {
    common_setup
    need_mpi
    export NODES=2 RANKS=2 SPILLWAY_CLOSE=finalize
    start_paused_nodes
}

@test "zeros past the end only grow the file, so another node overwrites them with no fence" {
    steps "create out" "@0 put-all 0 4K 2M" "@1 put-all 0 0 0" "size 2052K" "get 0 0 2052K" barrier \
        "@1 put 1 1028K 1M" barrier "interleave 0 2052K 1K 1024" "size 4100K" close
    assert_holds out 0:1028K 1:1M 0:2M
    assert_reported skipped_zeros '4 * MIB'
    assert_reported staged_bytes "$MIB"
    assert_reported fences 0
}

@test "zeros are written over what is stored or pending on any node, and beside data" {
    steps "create out" "@1 put 1 4K 4K" "interleave 0 0 1M 1" \
        "@1 put 1 3M 64K" "interleave 0 2M 1M 1" \
        "@0 put-all 0 4M 1M" "@1 put-all 1 5M 1M" close
    assert_holds out 0:5M 1:1M
    assert_reported skipped_zeros 0
}

@test "a file whose close waits gets its zeros, and so its space" {
    SPILLWAY_CLOSE='wait' steps "create out" "interleave 0 0 1M 1" close
    assert_holds out 0:2M
    assert_reported staged_bytes '2 * MIB'
}
