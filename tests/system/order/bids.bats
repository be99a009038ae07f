#!/usr/bin/env bats
# Large independent writes over another node's pending bytes, in a file that closes early. Ranks 0
# and 1 are on the first node. A bid's patience grows with the timeout, so here none runs out unless
# a test says so.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

setup() {
    faults_setup
    export NODES=2 SPILLWAY_CLOSE=detach SPILLWAY_TIMEOUT=10h
}

CESSIONS_AT=45056

# As netCDF does: one rank fills a variable, and then each writes its part.
FIRST_WRITE=("@0 put 1 0 6M" barrier)

drain_node() { on_node "$1" spillway resume && await on_node "$1" status_is '.totals.pending_bytes == 0'; }

@test "a write over another node's bytes waits for no drain, and wins whichever node drains first" {
    local first
    for first in 0 1; do
        rm -f "$FILE" "$REPORT"
        ((first)) || start_nodes
        each_node spillway pause
        steps "create $FILE" "${FIRST_WRITE[@]}" "@2 put 2 1000001 2M" "@3 put 3 4M 2M" barrier "size 6M" \
            "@2 get 2 1000001 2M" "@1 get 1 0 1000001" close
        assert_reported won_bytes $((4 * MIB))
        assert_reported fences 0
        (($(total_of_nodes pending_bytes) == 10 * MIB))
        drain_node $first
        drain_node $((1 - first))
        spillway wait "$FILE"
        assert_whole 1:1000001 2:2M 1:$((2 * MIB - 1000001)) 3:2M
    done
}

@test "the holder never writes what it has ceded, and the size does not wait for the bidder" {
    start_paused_nodes
    start_job "create $FILE" "${FIRST_WRITE[@]}" "@2 put 2 2M 4M" "hold written" "size 6M" close
    reach written
    drain_node 0
    assert_holds "$FILE" 1:2M 0:$((4 * MIB - 1)) 2:1
    release written
    finish_job
    drain_node 1
    spillway wait "$FILE"
    assert_whole 1:2M 2:4M
}

@test "the holder's ranks read the newer bytes, also once those have drained and its own have not" {
    start_paused_nodes
    start_job "create $FILE" "${FIRST_WRITE[@]}" "@2 put 2 1M 2M" "hold written" "@0 get 2 1M 2M" "@1 get 1 3M 3M" close
    reach written
    drain_node 1
    release written
    finish_job
    assert_reported won_bytes $((2 * MIB))
    drain_node 0
    spillway wait "$FILE"
    assert_whole 1:1M 2:2M 1:3M
}

@test "bytes go back and forth, and what the holder writes after a cession stands" {
    start_paused_nodes
    steps "create $FILE" "${FIRST_WRITE[@]}" "@2 put 2 1M 4M" barrier "@0 put 3 2M 2M" barrier "@3 put 4 3M 1M" \
        barrier "@1 put 5 2M 10" close
    assert_reported won_bytes $((7 * MIB))
    assert_reported fences 0
    drain_node 1
    drain_node 0
    spillway wait "$FILE"
    assert_whole 1:1M 2:1M 5:10 3:$((MIB - 10)) 4:1M 2:1M 1:1M
}

strand_cession() {
    start_paused_nodes
    start_job "create $FILE" "${FIRST_WRITE[@]}" "@2 put 2 1M 2M" "hold written"
    reach written
    kill_tree "$JOB"
    kill_nodes
}

@test "a cession outlives the job and the daemons" {
    strand_cession
    on_node 1 spillway recover
    assert_holds "$FILE" 0:1M 2:2M
    on_node 0 spillway recover
    assert_aborted 1:1M 2:2M 1:3M
}

@test "logs whose cessions are damaged are held" {
    strand_cession
    on_node 1 spillway recover
    flip_bit "$(on_node 0 folder)"/files/* $((CESSIONS_AT + 17))
    run -1 on_node 0 spillway recover
    assert_says "what other nodes have overwritten"
    assert_holds "$FILE" 0:1M 2:2M
}

@test "the bidder's log is durable before the holder drops anything" {
    rules "stall sync $SPILLWAY_SPOOL/1/*/logs/*"
    start_paused_nodes "$FAULTY"
    SPILLWAY_SYNC=local start_job "create $FILE" "${FIRST_WRITE[@]}" sync "@2 put 2 1M 2M" close
    await was_hit
    run ! grep -q SPWY "$(on_node 0 folder)"/files/*
    rules
    finish_job
    grep -q SPWY "$(on_node 0 folder)"/files/*
    assert_reported won_bytes $((2 * MIB))
}

@test "a holder that cannot record the cession keeps its lease, and the write waits for the drain" {
    start_paused_nodes "$FAULTY"
    SPILLWAY_TIMEOUT=60s start_job "create $FILE" "${FIRST_WRITE[@]}" "hold filled" "@2 put 2 1M 2M" barrier \
        "get 2 1M 2M" close
    reach filled
    rules "EIO write $SPILLWAY_SPOOL/0/*/files/*"
    release filled
    await was_hit
    await on_node 1 status_is '.totals.drained_bytes > 0'
    rules
    finish_job
    assert_reported won_bytes 0
    (($(reported leased_bytes) >= 6 * MIB))
    each_node spillway resume
    spillway wait "$FILE"
    assert_whole 1:1M 2:2M 1:3M
}

@test "a bidder's write stays in its log while the holder's drain is under way" {
    rules "stall write $FILE"
    at_node 0 start_daemon "$FAULTY"
    at_node 1 start_daemon
    start_job "create $FILE" "${FIRST_WRITE[@]}" "hold filled" "@2 put 2 1M 2M" close
    reach filled
    await was_hit
    release filled
    await on_node 1 status_is '.totals.pending_bytes > 0'
    # The bidder's daemon is asked to drain, and goes on answering.
    on_node 1 spillway wait --timeout 1s || :
    on_node 1 status_is '.totals.drained_bytes == 0'
    rules
    finish_job
    assert_reported won_bytes $((2 * MIB))
    spillway wait "$FILE"
    assert_whole 1:1M 2:2M 1:3M
}

@test "a bidder that is stopped does not hold its node's drain for ever, and writes again" {
    local bidder
    rules "stop write $FILE 1 1"
    start_paused_nodes
    SPILLWAY_TIMEOUT=20s PRELOAD=${FAULTY#*=} start_job "create $FILE" "${FIRST_WRITE[@]}" "@2 put 2 1M 2M" close
    await was_hit
    drain_node 1
    drain_node 0
    assert_holds "$FILE" 1:6M
    find_stopped() { bidder=$(grep -lzx "SPILLWAY_SPOOL=$SPILLWAY_SPOOL/1" /proc/[0-9]*/environ 2>/dev/null |
        sed 's/environ/status/' | xargs grep -ls '^State:.*stopped' | cut -d/ -f3) && [[ $bidder ]]; }
    await find_stopped
    kill -CONT "$bidder"
    finish_job
    assert_reported won_bytes 0
    spillway wait "$FILE"
    assert_whole 1:1M 2:2M 1:3M
}

@test "a write that fails after a lost bid leaves nothing in the log" {
    rules "ENOSPC write $FILE"
    at_node 0 start_daemon "$FAULTY"
    at_node 1 start_daemon
    SPILLWAY_TIMEOUT=60s SPILLWAY_FLUSH=onclose start_job "create $FILE" "${FIRST_WRITE[@]}" "@2 ! get 1 0 1K" \
        "@2 ! put 2 1M 2M" "hold failed"
    reach failed
    on_node 1 status_is '.totals | .pending_bytes == 0 and .drained_bytes > 0'
}

@test "a truncation through POSIX waits for a holder that has ceded all" {
    start_paused_nodes
    steps "create $FILE" "${FIRST_WRITE[@]}" "@2 put 2 0 6M" "@2 fwrite $FILE 3 10" barrier "size 10" close
    assert_reported won_bytes $((6 * MIB))
    spillway wait "$FILE"
    assert_whole 3:10
}

@test "two nodes that write over each other's bytes at once both get their way" {
    start_paused_nodes
    SPILLWAY_TIMEOUT=60s steps "create $FILE" "@0 put 1 0 2M" "@2 put 2 2M 2M" barrier "@0 put 3 2M 2M" \
        "@2 put 4 0 2M" barrier "get 4 0 2M" "get 3 2M 2M" close
    # One that has lost its bid may find the lease not yet released, and write directly.
    (($(reported leased_bytes) >= 4 * MIB))
    each_node spillway resume
    spillway wait "$FILE"
    assert_whole 4:2M 3:2M
}

@test "a file whose close waits makes no bid" {
    SPILLWAY_CLOSE=wait SPILLWAY_FLUSH=onclose steps "create $FILE" "${FIRST_WRITE[@]}" "@2 put 2 1M 2M" close
    assert_reported won_bytes 0
    assert_whole 1:1M 2:2M 1:3M
}

number_at() { od -An -tx8 -j "$1" -N8 pfs/.out.spillway; }

@test "a holder cedes nothing that a later open is waiting for" {
    local bell=$((4096 + 16)) answered=$((3 * 4096 + 40)) first reader
    rules "stall write $FILE"
    at_node 0 start_daemon "$FAULTY"
    at_node 1 start_daemon
    SPILLWAY_FLUSH=onclose start_job "create $FILE" "@0 put 1 0 1M" "hold begun" "@0 put 1 1M 2M" "hold filled" \
        "@2 put 1 1M 2M" "hold bid" close
    # The holder is still in the round of an earlier ring when the reader's comes.
    reach begun
    printf x | dd of=pfs/.out.spillway bs=1 seek=$bell conv=notrunc status=none
    await was_hit
    release begun
    reach filled
    first=$(number_at $bell)
    RANKS=1 background elsewhere steps "inspect $FILE" "get 1 0 3M" close
    reader=$!
    bidder_has_answered() { [[ $(number_at $bell) != "$first" && $(number_at $bell) == "$(number_at $answered)" ]]; }
    await bidder_has_answered
    on_node 1 spillway pause
    release filled
    await grep -qE "READ .*:$(stat -c %i pfs/.out.spillway) [0-9]{19} " /proc/locks
    rules "stall write $FILE" "note read $WORK/pfs/.*.spillway*"
    holder_has_looked() { (($(grep -c note "$FAULTS.hits") >= 2)); }
    await holder_has_looked
    rules
    wait "$reader"
    on_node 1 spillway resume
    release bid
    finish_job
    spillway wait "$FILE"
    assert_whole 1:3M
}

@test "nor while a waiter whose ring is lost holds the bell's lock" {
    start_paused_nodes
    SPILLWAY_TIMEOUT=20s start_job "create $FILE" "${FIRST_WRITE[@]}" "hold filled" "@2 put 2 1M 2M" close
    reach filled
    background python3 -c 'import fcntl, signal
ledger = open("pfs/.out.spillway")
fcntl.lockf(ledger, fcntl.LOCK_SH, 4096, 4096)
signal.pause()'
    await grep -qE "READ .*:$(stat -c %i pfs/.out.spillway) 4096 8191" /proc/locks
    release filled
    finish_job
    assert_reported won_bytes 0
    spillway wait "$FILE"
    assert_whole 1:1M 2:2M 1:3M
}
