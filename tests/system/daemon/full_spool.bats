#!/usr/bin/env bats
# A spool that is full: writers are held back while draining can make room, and else write directly.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

# Stalled, the daemon changes nothing in its spool.
assert_within() {
    local used
    used=$(find "$(folder)"/{logs,free} -type f -printf '%s\n' | jq -s 'add // 0')
    ((used > 0 && used <= $1))
}

# ten_times STEP...: the steps write 20 MiB a node through spools of 2 MiB.
ten_times() {
    local bytes=$((20 * ${NODES:-1}))
    start_nodes "$FAULTY" SPILLWAY_CAPACITY=2M
    rules "stall write $FILE"
    SPILLWAY_FLUSH=onclose begin_job create "$FILE" "$@" mark written close
    await was_hit
    await each_node status_is '.daemon.used_bytes > 1048576'
    [[ ! -e written ]]
    each_node assert_within $((2 * MIB))
    rules
    until is_gone "$JOB"; do each_node status_is '.daemon | .used_bytes + .recycled_bytes <= 2097152'; done
    finish_job
    each_node assert_within $((2 * MIB))
    assert_reported staged_bytes "$bytes * MIB"
    assert_whole "1:${bytes}M"
}

@test "a job writes ten times the capacity, all of it staged and within the capacity" {
    local i writes=()
    for ((i = 0; i < 40; i++)); do writes+=(write 1 $((512 * i))K 512K); done
    ten_times "${writes[@]}"
}

@test "so does a single call" {
    ten_times write 1 0 20M
}

@test "and a single call of small interleaved pieces" {
    ten_times piece 4K write 1 0 20M
}

@test "two nodes: a single call of large pieces" {
    NODES=2 ten_times write 1 0 40M
}

@test "two nodes: a single call of pieces that are exchanged" {
    NODES=2 ten_times piece 4K write 1 0 40M
}

@test "a full spool drains even when the daemon is paused, and overwrites keep their order" {
    start_paused_nodes SPILLWAY_CAPACITY=1M
    job create "$FILE" write 1 0 4M piece 1K write 2 1M 2M piece 0 write 3 2M 2M close
    assert_reported staged_bytes '8 * MIB'
    assert_whole 1:1M 2:1M 3:2M
}

@test "more ranks than the spool has segments do not deadlock" {
    start_nodes SPILLWAY_CAPACITY=128K
    RANKS=4 job create "$FILE" write 1 0 1M piece 4K write 2 512K 1M close
    assert_staged
    assert_whole 1:512K 2:1M
}

@test "a spool that is too small for any log leads to direct writes, and says so" {
    start_nodes SPILLWAY_CAPACITY=1K
    run -0 job create "$FILE" write 1 0 1M write 2 512K 1M close
    assert_says "spool is full"
    assert_reported direct.full '2 * MIB'
    assert_whole 1:512K 2:1M
}

@test "reserve keeps free space from the logs" {
    start_nodes SPILLWAY_RESERVE=100%
    job create "$FILE" write 1 0 1M close
    assert_reported direct.full MIB
    assert_whole 1:1M
}

@test "a disk that fills up holds the writer back, and what it has is used again" {
    start_nodes "$FAULTY"
    rules "ENOSPC allocate */logs/* 3"
    SPILLWAY_FLUSH=onclose job create "$FILE" write 1 0 1M write 1 1M 7M write 2 1M 4M close
    was_hit
    assert_staged "$MIB"
    (($(reported staged_bytes) + $(reported direct.full) == 12 * MIB))
    assert_whole 1:1M 2:4M 1:3M
}

@test "a disk that has no room for an entry leads to direct writes" {
    start_nodes "$FAULTY"
    rules "ENOSPC allocate $SPILLWAY_SPOOL/*"
    run -0 job create "$FILE" write 1 0 1M close
    assert_says "No space left"
    assert_reported direct.unusable MIB
    assert_whole 1:1M
}

@test "when held logs fill the spool, other files are written directly" {
    RANKS=1 SPILLWAY_CAPACITY=256K strand create "$FILE.2" write 1 0 200K
    rm "$FILE.2"
    start_nodes SPILLWAY_CAPACITY=256K
    await_state held
    job create "$FILE" write 2 0 1M close
    assert_reported direct.full MIB
    assert_holds "$FILE" 2:1M
    spillway recover --to rescued "$FILE.2"
    assert_holds rescued 1:200K
}

@test "a direct write over records that cannot be drained fails, so that recover is not stale" {
    start_nodes "$FAULTY" SPILLWAY_CAPACITY=256K
    rules "EROFS write $FILE"
    RANKS=1 run -1 job create "$FILE" alone 1 0 128K alone 2 0 1M close
    assert_says "alone: MPI_ERR_READ_ONLY" "close: MPI_ERR_READ_ONLY"
    [[ ! -s $FILE ]]
}

@test "two nodes: one has no room, and its direct writes still come after the other's logs" {
    export NODES=2 SPILLWAY_FLUSH=onclose
    on_node 0 start_daemon
    on_node 1 start_daemon SPILLWAY_CAPACITY=1K
    job create "$FILE" write 1 2M 4M write 2 0 4M piece 4K write 3 1M 2M close
    assert_staged $((4 * MIB))
    (($(reported direct.full) >= 4 * MIB))
    assert_whole 2:1M 3:2M 2:1M 1:2M
}
