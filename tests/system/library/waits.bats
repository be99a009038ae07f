#!/usr/bin/env bats
# No wait is silent. The jobs' clocks run 30 times as fast, so that what is due after 10 s soon is.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

setup() {
    faults_setup
    export PRELOAD=$BUILD/tests/preloads/hasty.so SPILLWAY_TIMEOUT=60min RANKS=2
}

# await_line REGEX: about the file, in the job's output.
await_line() {
    AWAIT_SECONDS=20 await grep -Eq "^spillway: $FILE: $1" job.out || {
        cat job.out
        return 1
    }
}

# late RANK STEP FUNCTION [STEP]: that rank takes the step once the other has said that it waits.
late() {
    start_job "create $FILE" "interleave 1 0 1M 1" "@$1 await come" "$2" "${@:4}"
    await_line "rank $((1 - $1)) is waiting in $3 for other ranks .*every rank"
    mkdir come
    finish_job
    assert_reported staged_bytes '2 * MIB'
    assert_whole 1:2M
}

@test "a sync that rank 0 alone has called says that it waits for the others" {
    late 1 sync MPI_File_sync close
}

@test "so does a sync that lacks rank 0, on another node" {
    NODES=2 late 0 sync MPI_File_sync close
}

@test "so does a collective read" {
    late 1 "get-all 1 0 1M" MPI_File_read_at_all close
}

@test "so does a close" {
    late 0 close MPI_File_close
}

@test "so does an open" {
    start_job "@0 await come" "create $FILE" close
    await_line "rank 1 is waiting in MPI_File_open for other ranks"
    mkdir come
    finish_job
}

@test "an open says that its daemon does not answer" {
    start_nodes
    kill -STOP "$DAEMON"
    start_job "create $FILE" "interleave 1 0 1M 1" close
    await_line "waiting in MPI_File_open for the daemon of $(folder), which does not answer"
    kill -CONT "$DAEMON"
    finish_job
    assert_reported staged_bytes '2 * MIB'
    assert_whole 1:2M
}

@test "an open says that it waits for an earlier job's drain" {
    start_paused_nodes "$FAULTY"
    SPILLWAY_CLOSE=detach steps "create $FILE" "interleave 1 0 1M 1" close
    rules "stall write $FILE"
    elsewhere start_job "inspect $FILE" "get 1 0 2M" close
    await_line "waiting in open for .* left .*$HOSTNAME"
    rules
    finish_job
}

@test "writes on a full spool say so, although no one wait is long" {
    start_nodes SPILLWAY_CAPACITY=4M SPILLWAY_BANDWIDTH=16M
    RANKS=1 start_job "create $FILE" "segments 1 256K 256K 128" close
    await_line "waiting in (writes for|a write, for) room in the spool"
    finish_job
    assert_reported staged_bytes '32 * MIB'
    assert_whole 1:32M
}

@test "MPI_Finalize names the daemon that it waits for, on any node" {
    export NODES=2 SPILLWAY_CLOSE=finalize
    start_paused_nodes
    start_job "create $FILE" "interleave 1 0 1M 1" close "hold closed"
    reach closed
    kill -STOP "${DAEMONS[1]}"
    release closed
    await_line "waiting in MPI_Finalize.* for the daemon of $SPILLWAY_SPOOL/1/.*does not answer"
    kill -CONT "${DAEMONS[1]}"
    finish_job
    assert_whole 1:2M
}

@test "a POSIX call says that it waits for a drain" {
    start_paused_nodes "$FAULTY"
    rules "stall write $FILE"
    SPILLWAY_CLOSE=finalize start_job "create $FILE" "interleave 1 0 1M 1" close \
        "@0 fread $FILE 1 2M" barrier
    await_line "waiting in fopen for .* left"
    rules
    finish_job
}
