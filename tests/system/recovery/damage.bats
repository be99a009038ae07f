#!/usr/bin/env bats
# Damaged logs, entries and ledgers. No bad byte reaches the target, the ranges lost are reported,
# and the file stays marked.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

# Offsets from docs/formats.md. A record of 8 KiB has a head of 64 bytes.
RECORD=$((64 + 8192)) STAMP_VERSION=12 PROGRESS=8192 PROGRESS_ROOM=12288 BOARD=65536
FIRST_TAIL=$((BOARD + 192))

record_at() { echo $((64 + $1 * RECORD)); }

# log N: the path of segment N of the first rank. entry: that of the file's entry.
log() { echo "$(folder)"/logs/*.0."$1"; }
entry() { echo "$(folder)"/files/*; }

# pending RECORDS [STEP...]: after the steps, one rank has logged so many records of seed 1 over a
# file of seed 3.
pending() {
    local i writes=()
    for ((i = 0; i < $1; i++)); do writes+=(alone 1 $((8 * i))K 8K); done
    "$BUILD/tests/clients/pattern" "3:$((8 * $1))K" >"$FILE"
    RANKS=1 strand open "$FILE" "${@:2}" "${writes[@]}"
}

# assert_lost START END: recovery reports that range, and leaves the file marked.
assert_lost() {
    start_nodes
    await_state failed
    file_is ".lost == [[$1, $2]]"
    run -1 spillway recover "$FILE"
    assert_says "bytes $1-$(($2 - 1))"
    assert_marked
}

@test "a torn tail: a write that never returned is left out, and nothing is lost" {
    pending 4
    dd if="$(log 0)" bs=64 skip=1 count=40 status=none | patch_bytes "$(log 0)" "$(record_at 4)"
    spillway recover
    assert_aborted 1:32K
}

@test "a torn tail: a write that did return is reported" {
    pending 4
    head -c 4096 /dev/zero | patch_bytes "$(log 0)" $(($(record_at 4) - 4096))
    assert_lost 24576 32768
    assert_holds "$FILE" 1:24K 3:8K
}

@test "a flipped bit in a payload loses that record alone" {
    pending 4
    flip_bit "$(log 0)" $(($(record_at 1) + 5000))
    assert_lost 8192 16384
    assert_holds "$FILE" 1:8K 3:8K 1:16K
}

@test "a flipped bit in a record's offset sends no byte to the wrong place" {
    pending 4
    flip_bit "$(log 0)" $(($(record_at 1) + 33))
    assert_lost 0 32768
    assert_holds "$FILE" 1:8K 3:8K 1:16K
}

# spoil_verified OFFSET STEP...: a bit of the log flips after the drain has verified it, and before
# the drain reads it again. The steps are those of steps.c, over a file of 16 MiB of seed 3.
spoil_verified() {
    "$BUILD/tests/clients/pattern" 3:16M >"$FILE"
    start_paused_nodes "$FAULTY"
    SPILLWAY_CLOSE=detach RANKS=1 steps "open $FILE" "${@:2}" close
    rules "stall statfs $FILE"
    spillway resume
    await was_hit
    flip_bit "$(log 0)" "$1"
    rules
    await_state failed
    assert_marked
}

@test "a payload that changes during the drain is not written" {
    spoil_verified 5000 "put 1 0 8K"
    file_is '.lost == [[0, 8192]]'
    assert_holds "$FILE" 3:16M
}

@test "nor is one that lies across two windows" {
    spoil_verified 200 "put 1 4092K 8K"
    file_is ".lost == [[$((4092 << 10)), $((4100 << 10))]]"
    assert_holds "$FILE" 3:16M
}

@test "a list of runs that changes during the drain sends no byte to the wrong place" {
    spoil_verified $((64 + 32 + 32 + 2)) "scatter 1 2K 1K"
    assert_holds "$FILE" 3:16M
}

@test "a record that spans many windows is reported if it changes during the drain" {
    spoil_verified 200 "scatter 1 3M 0"
    file_is ".lost[0][0] == 0 and .lost[-1][1] > 12 * $MIB"
}

@test "zeroed pages lose the records that they touch" {
    pending 4
    head -c 8192 /dev/zero | patch_bytes "$(log 0)" 12288
    assert_lost 0 32768
    assert_holds "$FILE" 1:8K 3:16K 1:8K
}

@test "a short segment" {
    pending 4
    truncate -s $(($(record_at 2) + 1000)) "$(log 0)"
    assert_lost 0 32768
    assert_holds "$FILE" 1:16K 3:16K
}

# The least room makes the smallest segments, which hold seven records and a part of the eighth.
@test "a missing segment" {
    SPILLWAY_CAPACITY=256K pending 20
    rm "$(log 1)"
    assert_lost 0 163840
    cmp -n $((56 * 1024)) "$FILE" <("$BUILD/tests/clients/pattern" 1:160K)
    cmp -i 64K -n $((48 * 1024)) "$FILE" <("$BUILD/tests/clients/pattern" 3:160K)
    cmp -i 128K "$FILE" <("$BUILD/tests/clients/pattern" 1:160K)
}

@test "a recycled segment's old records never pass for new ones" {
    start_nodes
    RANKS=1 job create "$FILE.2" alone 2 0 8K alone 2 8K 8K alone 2 16K 8K alone 2 24K 8K close
    await is_tidy
    cp "$(folder)"/free/*.0.0 recycled
    kill_nodes
    pending 4
    # The last two records never reached the disk, which still has the other file's.
    tail -c +$(($(record_at 2) + 1)) recycled | patch_bytes "$(log 0)" "$(record_at 2)"
    assert_lost 0 32768
    assert_holds "$FILE" 1:16K 3:16K
}

@test "a damaged segment header loses nothing" {
    pending 4
    flip_bit "$(log 0)" 20
    spillway recover
    assert_aborted 1:32K
}

@test "a log of an unknown version is held, not dropped" {
    pending 4
    printf '\x63' | patch_bytes "$(log 0)" $STAMP_VERSION
    run -1 spillway recover
    assert_says "unknown version 99"
    file_is '.state == "held"'
    assert_holds "$FILE" 3:32K
    spillway recover --force "$FILE"
    assert_whole 1:32K
}

@test "a log that cannot be read for a while is not taken for damaged" {
    pending 4
    rules "EIO read */logs/* 2 3"
    start_nodes "$FAULTY"
    spillway wait
    was_hit
    assert_aborted 1:32K
}

@test "the loss is still reported after a restart, until recover --force accepts it" {
    pending 4
    flip_bit "$(log 0)" $(($(record_at 1) + 5000))
    assert_lost 8192 16384
    kill_nodes
    assert_lost 8192 16384
    spillway recover --force "$FILE"
    await status_is '.files | all(.state != "failed")'
    assert_marked
    spillway recover --force "$FILE"
    assert_whole 1:8K 3:8K 1:16K
}

@test "recover --to writes what is intact, and fails" {
    pending 4
    flip_bit "$(log 0)" $(($(record_at 1) + 5000))
    rm "$FILE"
    run -1 spillway recover --to rescued "$FILE"
    assert_says "some of the logs are lost"
    assert_holds rescued 1:8K 0:8K 1:16K
}

damaged_under_a_job() {
    start_paused_nodes
    begin_job create "$FILE" write 1 0 2M hold written close
    reach written
    flip_bit "$(at_node $((${NODES:-1} - 1)) log 0)" 1000
    release written
    wait "$JOB" || :
    output=$(<job.out)
    assert_all_fail close MPI_ERR_IO
    assert_says "data was lost within bytes"
    assert_marked
}

@test "damage under a running job fails its close on every rank" {
    damaged_under_a_job
}

@test "two nodes: so does damage on one of them" {
    NODES=2 damaged_under_a_job
}

# assert_unreadable CAUSE: the daemon holds the entry's logs, and serves other files.
assert_unreadable() {
    local id
    id=$(basename "$(entry)")
    start_nodes
    file_is ".state == \"held\" and (.error | contains(\"$1\"))"
    run -1 spillway recover --force "$id"
    job create "$FILE.2" write 2 0 64K close
    assert_holds "$FILE.2" 2:64K
    assert_staged 65536
    [[ -s $(log 0) ]]
    spillway discard "$id"
    await status_is '.daemon.used_bytes == 0'
    run ! spillway status "$FILE"
}

@test "an entry with a flipped bit is held" {
    pending 4
    flip_bit "$(entry)" 200
    assert_unreadable damaged
    assert_holds "$FILE" 3:32K
}

@test "an entry of an unknown version is held" {
    pending 4
    printf '\x63' | patch_bytes "$(entry)" $STAMP_VERSION
    assert_unreadable "unknown version 99"
}

@test "an empty entry that has logs is held" {
    pending 4
    : >"$(entry)"
    assert_unreadable blank
}

# The first records are drained, and then written over directly: replaying them would be stale.
with_progress() {
    RANKS=1 SPILLWAY_INDEPENDENT=direct strand create "$FILE" write 2 0 8K sync write 4 8K 8K sync \
        alone 3 0 16K write 1 16K 8K
}

@test "any one copy of the progress record may be damaged" {
    local copy
    for copy in 0 1 2; do
        with_progress
        flip_bit "$(entry)" $((PROGRESS + copy * PROGRESS_ROOM + 20))
        spillway recover
        assert_aborted 3:16K 1:8K
        kill_daemons "$WORK"
        rm "$FILE"
    done
}

@test "with all of them damaged, the logs are held rather than replayed" {
    local copy
    with_progress
    for copy in 0 1 2; do flip_bit "$(entry)" $((PROGRESS + copy * PROGRESS_ROOM + 20)); done
    assert_unreadable "progress record is damaged"
    assert_holds "$FILE" 3:16K
}

@test "with the tails cut off the entry, the records are found by scanning" {
    pending 4
    truncate -s $BOARD "$(entry)"
    run -1 spillway recover --force "$FILE"
    assert_holds "$FILE" 1:32K
    assert_marked
}

@test "a tail that was damaged does not hide the records beyond it" {
    # A dead job's tails are sealed between two fsyncs of its entry.
    rules "note sync */files/* 2"
    RANKS=1 abandon create "$FILE" alone 1 0 8K alone 1 8K 24K
    await was_hit
    kill_nodes
    printf '\x80\x20' | patch_bytes "$(entry)" $FIRST_TAIL # the start of the second record
    run -1 spillway wait
    assert_holds "$FILE" 1:32K
}

@test "a wild tail is not followed" {
    pending 4
    printf '\x7f' | patch_bytes "$(entry)" $((FIRST_TAIL + 7))
    run -1 spillway wait
    assert_holds "$FILE" 1:32K
}

@test "logs whose entry is gone are dropped, and the ledger still says that data is owed" {
    pending 4
    rm "$(entry)"
    start_nodes
    status_is '.daemon.used_bytes == 0'
    SPILLWAY_TIMEOUT=500ms run -1 job inspect "$FILE"
    assert_holds "$FILE" 3:32K
}

# assert_bad_ledger CAUSE: the logs are held, and readers are turned away.
assert_bad_ledger() {
    export SPILLWAY_TIMEOUT=500ms
    run -1 spillway recover "$FILE"
    assert_says "$1"
    assert_holds "$FILE" 3:32K
    run -1 elsewhere job inspect "$FILE"
    assert_says "$1"
    run ! spillway status "$FILE"
    spillway recover --force "$FILE"
    assert_holds "$FILE" 1:32K
}

@test "a ledger with a damaged header" {
    pending 4
    flip_bit pfs/.out.spillway 20
    assert_bad_ledger "ledger is damaged"
    spillway recover --force "$FILE"
    assert_whole 1:32K
}

@test "a ledger that was emptied" {
    pending 4
    : >pfs/.out.spillway
    assert_bad_ledger "ledger is blank"
    spillway recover --force "$FILE"
    assert_whole 1:32K
}

@test "a ledger of an unknown version is never removed" {
    pending 4
    printf '\x63' | patch_bytes pfs/.out.spillway $STAMP_VERSION
    assert_bad_ledger "unknown version 99"
    run -1 spillway recover --force "$FILE"
    [[ -e pfs/.out.spillway ]]
}

@test "a damaged page of the ledger counts as unfinished, until its node writes it again" {
    pending 4
    flip_bit pfs/.out.spillway $((2 * 4096 + 30))
    run -3 spillway status "$FILE"
    assert_says "has not reported"
    spillway recover
    assert_aborted 1:32K
}
