#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# What the library does differently by file system. The ranks are told which one they are on; the
# beds in tests/full have real ones.
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/clients
load ../../support/faults

setup() {
    faults_setup
    export NODES=2 RANKS=2 PRELOAD=${FAULTY#*=}
    start_nodes
}

@test "direct writes are synchronous on NFS, and only there" {
    local kind way
    for kind in nfs:sync lustre:buffered; do
        way=${kind#*:}
        rm -f "$FILE" "$FAULTS.writes"
        rules "${kind%:*} statfs $FILE" "trace write $FILE"
        steps "create $FILE" "@0 put 1 0 1000" "@1 put 1 1000 1000" close
        assert_holds "$FILE" 1:2000
        [[ $(sort "$FAULTS.writes") == "$way 0 1000"$'\n'"$way 1000 1000" ]]
    done
}

@test "on Lustre a node drains the stripes of its own storage targets" {
    rules "lustre statfs $FILE"
    on_node 0 spillway pause
    start_job "hint striping_unit $MIB" "hint striping_factor 3" "create $FILE" \
        "interleave 1 0 4K 640" "hold written" close
    reach written
    await on_node 1 status_is ".totals.target_bytes == 2 * $MIB and .totals.pending_bytes == 0"
    assert_holds "$FILE" 0:1M 1:1M 0:2M 1:1M
    on_node 0 spillway resume
    release written
    finish_job
    assert_holds "$FILE" 1:5M
    assert_reported staged_bytes '5 * MIB'
}

@test "a node that owns no stripe still reads what it wrote" {
    export NODES=3 RANKS=3
    rules "lustre statfs $FILE"
    SPILLWAY_FLUSH=onclose steps "hint striping_unit 65536" "hint striping_factor 2" \
        "create $FILE" "interleave 1 0 4K 64" barrier "@2 get 1 0 768K" close
    assert_holds "$FILE" 1:768K
    assert_reported staged_bytes '768 * 1024'
    (($(on_node 2 total staged_bytes) == 0))
}

# with_lock_mode ACTION MODE
with_lock_mode() {
    rm -f "$FILE" "$REPORT"
    rules "$1 statfs $FILE"
    run -0 steps "hint cray_cb_write_lock_mode $2" "create $FILE" "interleave 1 0 1M 1" close
    assert_holds "$FILE" 1:2M
}

@test "Cray's group lock on Lustre leaves a file unstaged, and the job is told" {
    with_lock_mode lustre 1
    assert_says cray_cb_write_lock_mode=1
    assert_reported staged_bytes 0
    with_lock_mode lustre 2
    assert_reported staged_bytes '2 * MIB'
    with_lock_mode note 1
    assert_reported staged_bytes '2 * MIB'
}

# with_slow_drops STEP...: two ranks a node, on a mount that caches.
with_slow_drops() {
    rules "remote statfs $FILE"
    RANKS=4 PRELOAD=$PRELOAD:$BUILD/tests/preloads/slow_drop.so steps "$@"
    (($(stat -c %s "$MARKS/drops") >= 4))
}

@test "ranks that drop a mount's old pages at the same moment read none of them" {
    with_slow_drops "create $FILE" "interleave 1 0 1M 1" "get-all 1 0 4M" "interleave 2 0 1M 1" \
        barrier "get 2 0 4M" close
    assert_reported staged_bytes '8 * MIB'
}

@test "nor after an open that waited for a drain" {
    each_node spillway pause
    SPILLWAY_CLOSE=detach steps "create $FILE" "interleave 1 0 1M 1" close
    assert_reported staged_bytes '2 * MIB'
    with_slow_drops "inspect $FILE" "get 1 0 2M" close
}
