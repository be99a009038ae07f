#!/usr/bin/env bats
# Each write, fsync, rename, unlink and allocation of a daemon goes wrong in turn. The calls on the
# target, on the ledger and in the spool are counted apart, since threads interleave them. On two
# nodes, the calls are those of node 1.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

# With flush=onclose the same job makes the same calls in every run. The second write overlaps the
# first, so a batch that was replayed out of turn would show.
setup() {
    faults_setup
    export SPILLWAY_FLUSH=onclose
    FIRST=(write 1 0 32K) SECOND=(write 2 16K 32K) SPOOL_GLOB="$SPILLWAY_SPOOL/*"
    "$BUILD/tests/clients/pattern" 1:16K 2:32K >expected
    STAGED=$((64 * 1024))
}

# How a daemon starts is the same as on one node, so those calls are left out.
two_nodes() {
    export NODES=2
    FIRST=(write 1 0 2M) SECOND=(write 2 1M 2M) SPOOL_GLOB="$(on_node 1 folder)/*/*"
    "$BUILD/tests/clients/pattern" 1:1M 2:2M >expected
    STAGED=$((4 * MIB))
    on_node 0 start_daemon
}

last_node() { at_node $((${NODES:-1} - 1)) "$@"; }

# sweep ROUND [CALL...]: calls `ROUND 'CALLS GLOB' N` for N = 1, 2... until there is no Nth call. Each
# round must leave the exact file, and nothing else. In the spool each CALL is counted apart.
sweep() {
    local series n more calls=("${@:2}")
    (($# > 1)) || calls=(change)
    for series in "change $FILE" "change $WORK/pfs/.*" "${calls[@]/%/ $SPOOL_GLOB}"; do
        for ((n = 1, more = 1; more; n++)); do
            "$1" "$series" "$n"
            cmp expected "$FILE"
            await is_tidy
            if was_hit; then head -n 1 "$FAULTS.hits" | tee -a swept; else more=0; fi
            : >"$FAULTS"
            last_node clear_node
        done
    done
}

# The keeper leaves with its folder.
clear_node() { rm -rf "$FILE" "$(folder)"; }

# assert_swept PATTERN...: the sweep came by each of these calls.
assert_swept() {
    local pattern
    for pattern; do grep -q " $pattern" swept; done
}

assert_swept_drain() {
    assert_swept "write $FILE" "sync $FILE" 'write .*/files/' 'sync .*/files/' 'unlink .*/files/' \
        'rename .*/logs/' '\(write\|unlink\) .*/pfs/\..*\.spillway'
}

assert_swept_job() {
    assert_swept_drain
    assert_swept 'allocate .*/logs/' 'allocate .*/files/'
}

small_job() { job create "$FILE" "${FIRST[@]}" sync "${SECOND[@]}" "$@"; }

# The job must not notice.
killed_job() {
    last_node start_keeper || was_hit
    : >"$REPORT"
    small_job close
    cmp expected "$FILE"
    grep -q "\"staged_bytes\": *$STAGED," "$REPORT"
}

# The next daemon dies too, in the middle of its first call on such a file.
kill_twice() {
    rules "kill $1 $2 $2" "tear $1 $2 $2"
    killed_job
}

tear_once() {
    rules "tear $1 $2 $2"
    killed_job
}

kill_recovery() {
    last_node start_keeper
    begin_job create "$FILE" "${FIRST[@]}" sync "${SECOND[@]}" hold written
    reach written
    last_node kill_own_daemons
    kill_tree "$JOB"
    rmdir written
    cat job.out
    run ! cmp -s expected "$FILE"
    rules "kill $1 $2 $2" "tear $1 $2 $2"
    last_node start_keeper || was_hit
    run -1 last_node spillway wait "$FILE"
    assert_says aborted
    await last_node status_is '.files | all(.state == "aborted")'
    elsewhere spillway recover --force "$FILE"
}

# One thread flushes a dead job's logs while another drains them, so their calls have no fixed order.
sweep_recovery() { sweep kill_recovery write sync rename unlink; }

kill_own_daemons() { kill_daemons "$SPILLWAY_SPOOL"; }

# What a daemon could not remove from its spool is left to the next.
clear_leftovers() {
    : >"$FAULTS"
    is_tidy && return
    last_node kill_own_daemons
    last_node start_keeper
}

# A passing error may cost the job its staging, and nothing else.
fail_once() {
    rules "EIO $1 $2 $2"
    last_node start_keeper || was_hit
    small_job close
    cmp expected "$FILE"
    clear_leftovers
}

# EROFS is not retried, so it reaches the job.
fail_for_good() {
    local said
    rules "EROFS $1 $2"
    last_node start_keeper || was_hit
    run small_job close
    said=$output
    if ((status == 0)); then
        cmp expected "$FILE"
    else
        assert_all_fail close MPI_ERR_READ_ONLY
        assert_says "spillway recover"
        run ! spillway status "$FILE"
        touch reported
    fi
    : >"$FAULTS"
    last_node spillway recover "$FILE"
    # With no new log and no drain, the second write could go nowhere, and was refused.
    if [[ $said == *": write: "* ]]; then job open "$FILE" "${SECOND[@]}" close; fi
    clear_leftovers
}

@test "a daemon that is killed before each call, and again while it recovers, loses nothing" {
    sweep kill_twice
    assert_swept_job
}

@test "nor does one that is killed in the middle of each call" {
    sweep tear_once
    assert_swept_job
}

@test "nor does one that is killed at each call while it drains a dead job's logs" {
    sweep_recovery
    assert_swept_drain
}

@test "any one call may fail, and the job ends with the exact file" {
    sweep fail_once
    assert_swept_job
}

@test "when all calls fail from any one on, the file is exact, or close fails and recover mends it" {
    sweep fail_for_good
    assert_swept_job
    [[ -e reported ]]
}

@test "two nodes: one daemon is killed before each call, and again while it recovers" {
    two_nodes
    sweep kill_twice
    assert_swept_job
}

@test "two nodes: one daemon is killed at each call while it drains a dead job's logs" {
    two_nodes
    sweep_recovery
    assert_swept_drain
}

@test "two nodes: all calls of one daemon fail from any one on" {
    two_nodes
    sweep fail_for_good
    assert_swept_job
    [[ -e reported ]]
}

# Each node has a rank that joins its leader's entry, and every rank reads the other node's bytes.
@test "two nodes: each reply of one daemon is lost, by an error or by its death" {
    local action n more
    two_nodes
    export RANKS=4 JOB_SECONDS=30
    "$BUILD/tests/clients/pattern" 1:4M >expected
    for action in ENOBUFS kill; do
        for ((n = 1, more = 1; more; n++)); do
            rules "$action send socket:* $n $n"
            last_node start_keeper
            : >"$REPORT"
            job create "$FILE" write 1 0 4M check 1 0 4M close
            was_hit || more=0
            : >"$FAULTS"
            cmp expected "$FILE"
            assert_reported staged_bytes '4 * MIB'
            await is_tidy
            spillway status "$FILE"
            last_node clear_node
        done
        # Two greetings, the attach, the join, and more.
        ((n > 6))
    done
}
