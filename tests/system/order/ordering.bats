#!/usr/bin/env bats
# Order between handles and between threads, where a collective write or an early close is involved.

load ../../support/helpers

setup() {
    common_setup
    need_mpi
    export SPILLWAY_FLUSH=onclose JOB_SECONDS=60
}

ordering() { staged 2 "$(program ordering)" "$1"; }

# alternating BLOCK PAIRS: blocks of ones and of twos, in turn.
alternating() { perl -e 'print +("\1" x $ARGV[0], "\2" x $ARGV[0]) x $ARGV[1]' "$@"; }

@test "a second handle sees all ranks' part of a collective write that has returned" {
    ordering second-handle
    assert_staged $((32 << 20))
}

@test "a reader on several nodes sees what a later open on one node writes" {
    NODES=2 ordering older-reader
    (($(reported direct.shared) == 100))
}

@test "a guarded call does not wait for another rank to close its own handle" {
    SPILLWAY_CLOSE=finalize ordering stat
    assert_staged 2
}

@test "an open that shares its file with a writer on another node does not close early" {
    NODES=2 SPILLWAY_CLOSE=finalize SPILLWAY_BANDWIDTH=256K SPILLWAY_TIMEOUT=1s ordering sharer
    alternating $((1 << 20)) 1 | cmp - data
    assert_staged $((1 << 20))
    (($(reported close_ns) > $(reported finalize_ns)))
}

@test "a thread may fence while another is in a collective write on several nodes" {
    NODES=2 SPILLWAY_FENCE_LIMIT=0 ordering reading-thread
    alternating 4096 1 | cmp - data
    assert_staged $((20 * 8192))
}

@test "a thread's write does not disturb the bytes that another is exchanging" {
    NODES=2 ordering writing-thread
    alternating 4096 8192 | cmp -n $((64 << 20)) - data
    assert_staged $((64 << 20))
}

@test "a close is answered although a later handle's drain fails" {
    export FAULTS=$WORK/faults
    echo "stall write $WORK/data" >"$FAULTS"
    start_daemon "LD_PRELOAD=$BUILD/tests/preloads/faults.so"
    background ordering two-closes
    job=$!
    await test -s "$FAULTS.hits"
    mkdir draining
    await status_is '.files[0].ranks == 0'
    echo "EROFS write $WORK/data 2" >"$FAULTS.next"
    mv "$FAULTS.next" "$FAULTS"
    wait "$job"
    status_is '.files[0].state == "failed"'
}
