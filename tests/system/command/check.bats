#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# `spillway check DIRECTORY`, for a directory on another file system than the spool's.

load ../../support/helpers
load ../../support/faults

# The small capacity keeps each timing to 1 + 3 MiB.
setup() {
    common_setup
    [[ $(stat -fc %T /dev/shm) == tmpfs ]] || skip "/dev/shm is not a tmpfs"
    [[ $(stat -c %d /dev/shm) != $(stat -c %d .) ]] || skip "the spool is in /dev/shm"
    TARGET=$(realpath "$(mktemp -d -p /dev/shm)")
    export FAULTS=$WORK/faults SPILLWAY_CAPACITY=18M
}

teardown() {
    common_teardown
    [[ -z ${TARGET-} ]] || rm -r "$TARGET"
}

assert_nothing_left() {
    [[ -z $(ls -A "$TARGET") ]]
    status_is '.daemon.pid and .totals.pending_bytes == 0 and
        (.files | all((.state == "done" or .state == "aborted") and (.kept | not)))'
}

@test "check names the file system, tries locks, times each drain and advises" {
    run -0 spillway check "$TARGET"
    assert_says "ok    file system: $TARGET is on tmpfs, on which Spillway has been tried" \
        'ok    locks: they work' 'advice: '
    for mode in buffered direct sync; do [[ $output =~ "ok    drain = $mode: "[0-9.]+\ [KMG]iB/s ]]; done
    [[ $(grep 'drain = .*in force' <<<"$output") == *buffered* ]]
    [[ $output =~ 'the spool takes '|'is no faster than ' ]]
    status_is '(.files | length) >= 4 and .totals.target_bytes >= 3 * 1048576'
    assert_nothing_left
}

@test "check times nothing unless a directory is named, nor on the spool's file system" {
    run -0 env -C "$TARGET" spillway check
    assert_says 'is on tmpfs' 'ok    trial write'
    run -0 spillway check .
    assert_says 'the spool is no faster'
    status_is '.totals.staged_bytes == 2 * 4096'
}

@test "check says when the file system has not been tried" {
    rules 'remote statfs *'
    # shellcheck disable=SC2153 # faults.bash sets it
    run -0 env "$FAULTY" spillway check .
    assert_says "warn  file system: $WORK is on FUSE, on which Spillway has not been tried" \
        'The drain is sync' 'warn  the spool is on FUSE'
}

@test "check applies the rules for the directory" {
    cat >site.conf <<END
rules = ({ path = "$TARGET/*"; drain = "sync"; spool = "$WORK/ruled"; discard = "disable";
           hints = { striping_factor = 16; }; },
         { path = "$WORK/off"; cache = "disable"; });
END
    mkdir off
    export SPILLWAY_CONFIG=$WORK/site.conf
    SPILLWAY_SPOOL='' run -0 spillway check "$TARGET"
    assert_says "rules for $TARGET/: spool=$WORK/ruled discard=disable drain=sync striping_factor=16" \
        "ok    spool: $WORK/ruled/"
    [[ $(grep 'drain = .*in force' <<<"$output") == *'drain = sync'* ]]
    SPILLWAY_SPOOL=$WORK/ruled assert_nothing_left
    run -0 spillway check off
    assert_says "warn  cache = disable: a rule turns staging off in $WORK/off/"
    run -0 spillway check .
    assert_says "rules for $WORK/: no change"
}

@test "check times a paused daemon too, and keeps out of a spool with little room" {
    spillway pause
    run -0 spillway check "$TARGET"
    assert_says 'ok    drain = sync' 'warn  draining is paused'
    run -0 spillway check --spool=small --capacity=3M "$TARGET"
    assert_says 'warn  the drain is not timed: the spool has only'
}

@test "check leaves nothing behind when the volume fills, in the trial or in a timing" {
    start_daemon "$FAULTY"
    rules "ENOSPC write $TARGET/spillway-check-*"
    run -1 spillway check --timeout=500ms "$TARGET"
    assert_says 'FAIL  trial write: the drain failed: No space left'
    assert_nothing_left
    rules "EDQUOT write $TARGET/spillway-check-* 2"
    run -1 spillway check --timeout=500ms "$TARGET"
    assert_says 'ok    trial write' 'FAIL  drain = buffered: ' 'warn  drain = sync: ' 'quota exceeded'
    [[ $output != *advice* ]]
    assert_nothing_left
}

@test "check leaves nothing behind on a volume with no room for a ledger or for data" {
    unshare -m true 2>/dev/null || skip "needs the right to mount"
    for size in 4k 12k 16k; do
        # shellcheck disable=SC2016
        run -0 unshare -m sh -c 'mount -t tmpfs -o "size=$2" none "$1" && echo >"$1/other" &&
            spillway check --timeout=500ms "$1"; echo "left:" $(ls -A "$1")' sh "$TARGET" "$size"
        [[ $output =~ 'FAIL  trial write: '.*'No space left'|'the drain is not timed' ]]
        [[ ${lines[-1]} == 'left: other' ]]
        assert_nothing_left
    done
}

@test "check leaves nothing behind when it is interrupted" {
    start_daemon "$FAULTY"
    for signal in TERM HUP; do
        rules "stall write $TARGET/spillway-check-* 2"
        background spillway check "$TARGET" >output
        local check=$! code=0
        await was_hit
        kill "-$signal" "$check"
        rules
        wait "$check" || code=$?
        ((code == 128 + $(kill -l "$signal")))
        run -1 grep 'drain = ' output
        assert_nothing_left
    done
}

has_ended_at_signal() { ! kill "$1" 2>/dev/null || is_gone "$1"; }

@test "a later signal ends a check whose drain hangs" {
    start_daemon "$FAULTY"
    rules "stall write $TARGET/spillway-check-*"
    background spillway check "$TARGET" >output 2>&1
    local check=$!
    await was_hit
    kill "$check"
    await grep -q "a second signal leaves it there" output
    await has_ended_at_signal "$check"
}
