#!/usr/bin/env bats
# Direct writes and resizes, whose flush an early close or a local sync does not wait for.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

setup() {
    faults_setup
    export SPILLWAY_CLOSE=detach SPILLWAY_INDEPENDENT=direct PRELOAD=${FAULTY#*=}
}

# The job ends while every flush of the target stalls. It has nothing left to drain.
close_before_flush() {
    start_nodes "$FAULTY"
    rules "stall sync $FILE"
    job create "$FILE" "$@" close
    await was_hit
    run -3 spillway status "$FILE"
}

@test "an early close leaves the flush of a direct write to the daemon, and the file is pending until then" {
    NODES=2 close_before_flush alone 1 0 4K
    rules
    spillway wait "$FILE"
    assert_holds "$FILE" 1:4K
    assert_no_ledger
}

@test "a node whose flush stalls still answers those who wait" {
    SPILLWAY_TIMEOUT=1s close_before_flush alone 1 0 4K
    SPILLWAY_TIMEOUT=1s run -3 elsewhere spillway wait --timeout=3s "$FILE"
}

@test "nor do an early close and a local sync wait for the flush of a file's growth" {
    SPILLWAY_SYNC=local close_before_flush resize 4K sync resize 8K sync
    rules
    spillway wait "$FILE"
    assert_holds "$FILE" 0:8K
}

@test "nor does a dump loop on two nodes, which ends with small and fine writes from each rank" {
    export NODES=2 RANKS=2 SPILLWAY_INDEPENDENT=auto
    start_nodes "$FAULTY"
    rules "stall sync $FILE"
    SPILLWAY_SYNC=local steps "create $FILE" "resize 2M" "interleave 1 0 1M 1" sync "resize 4M" "interleave 2 2M 1M 1" sync \
        "@0 put 3 4M 1K" "@1 put 3 4097K 1K" "view 4098K 256" "weave 3 0 100" "resize 5M" close
    assert_reported staged_bytes '4 * MIB'
    run -3 spillway status "$FILE"
    rules
    spillway wait "$FILE"
    assert_holds "$FILE" 1:2M 2:2M 3:52K 0:972K
}

@test "a daemon that restarts still owes the flush" {
    close_before_flush alone 1 0 4K
    kill_nodes
    rules "note sync $FILE"
    start_nodes "$FAULTY"
    spillway wait "$FILE"
    was_hit
}

@test "an owed flush that fails is reported, though a second would succeed" {
    start_nodes "$FAULTY"
    rules "EIO sync $FILE 1 1"
    job create "$FILE" alone 1 0 4K close
    run -1 spillway wait "$FILE"
    assert_says "written directly"
    SPILLWAY_CLOSE=finalize
    rules "EIO sync $FILE.2 1 1"
    run ! job create "$FILE.2" alone 1 0 4K close
    assert_says "written directly"
}

@test "a local sync still flushes direct writes and cuts, and a close that waits flushes growth" {
    start_daemon
    export SPILLWAY_SYNC=local
    local steps
    for steps in "alone 1 0 4K sync" "resize 8K resize 4K sync"; do
        rules "EIO sync $FILE"
        # shellcheck disable=SC2086
        run ! job create "$FILE" $steps close
        assert_says "sync: MPI_ERR_IO"
        spillway wait "$FILE"
    done
    SPILLWAY_CLOSE='wait' run ! job create "$FILE" resize 16K close
    assert_says "close: MPI_ERR_IO"
}
