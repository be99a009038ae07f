#!/usr/bin/env bats
# Faults that are real: a full GlusterFS, a frozen mount, and a spool on a disk that fills.

load ../../support/helpers
load ../../support/clients
load ../../support/faults
load ../../support/bed

teardown() {
    bed_teardown
    [[ -z ${DISK-} ]] || umount -l "$DISK"
}

# On GlusterFS, each of these closes can take the error of another descriptor's buffered write.
open_and_close() { while :; do : 2>/dev/null <"$1" || :; done; }

# really_full NODES STEP...: the steps write 16 MiB of seed 1 to a volume that has room for ROOM (4).
really_full() {
    local node
    bed_up "$1" --size 24M ${BED_RATE:+--rate "$BED_RATE"}
    head -c $((24 - ${ROOM:-4}))M /dev/zero >"$BED/mnt0/ballast"
    touch "$BED/mnt0/out"
    for ((node = 0; node < NODES; node++)); do
        background timeout 60 nice bash -c "$(declare -f open_and_close); open_and_close $BED/mnt$node/out"
    done
    SPILLWAY_FLUSH=onclose run -1 job open out "${@:2}" close
    assert_all_fail close MPI_ERR_NO_SPACE
    assert_says "No space left" "spillway recover"
    assert_staged $((8 * MIB))
    run ! spillway status "$BED/mnt0/out"

    rm "$BED/mnt0/ballast"
    each_node spillway recover
    spillway status "$BED/mnt0/out"
    assert_no_ledger "$BED/brick"
}

@test "on a full GlusterFS close fails on every rank, and recover then gives the exact file" {
    really_full 1 write 1 0 16M
    assert_holds "$BED/brick/out" 1:16M
}

@test "the same on two nodes" {
    really_full 2 write 1 0 16M
    assert_holds "$BED/brick/out" 1:16M
}

@test "the same on a slow link, where the drain turns to synchronous writes" {
    ROOM=12 BED_RATE=20 really_full 1 write 1 0 16M
    assert_holds "$BED/brick/out" 1:16M
}

@test "the same with drain = direct" {
    SPILLWAY_DRAIN=direct really_full 1 write 1 0 16M
    assert_holds "$BED/brick/out" 1:16M
}

@test "the same with drain = sync" {
    SPILLWAY_DRAIN=sync really_full 1 write 1 0 16M
    assert_holds "$BED/brick/out" 1:16M
}

@test "the same for scattered pieces, which the daemon buffers" {
    local i writes=() stretches=()
    for ((i = 0; i < 128; i++)); do
        writes+=(alone 1 $((128 * i + 64))K 64K)
        stretches+=(0:64K 1:64K)
    done
    really_full 1 "${writes[@]}"
    assert_holds "$BED/brick/out" "${stretches[@]}"
}

# Out of order, one can wait for ever behind another that a full volume has refused.
@test "buffered writes reach GlusterFS from low offsets to high" {
    bed_up 1
    rules "trace write $BED/mnt0/out"
    start_nodes "$FAULTY"
    SPILLWAY_FLUSH=onclose job create out write 1 0 64M close
    assert_staged $((32 * MIB))
    assert_holds "$BED/brick/out" 1:64M
    (($(grep -c buffered "$FAULTS.writes") >= 2))
    grep buffered "$FAULTS.writes" | sort -c -n -k2
}

@test "with one mount frozen, status answers within a second and another mount's file drains" {
    local i steps=()
    bed_up 2
    export NODES=1 MOUNTS='' SPILLWAY_CLOSE=detach
    start_paused_nodes SPILLWAY_THREADS=2
    for i in {1..6}; do steps+=(create "$BED/mnt0/out$i" write "$i" 0 1M close); done
    job "${steps[@]}"
    bed_stall 0
    spillway resume

    timeout 1 spillway status
    SPILLWAY_CLOSE='wait' job create "$BED/mnt1/other" write 7 0 4M close
    assert_holds "$BED/brick/other" 7:4M
    timeout 1 spillway status --json | jq -e '.totals.pending_bytes == 6 * 1048576'

    bed_resume 0
    spillway wait
    for i in {1..6}; do assert_holds "$BED/brick/out$i" "$i:1M"; done
}

@test "two nodes: a dead job's logs drain on GlusterFS if untouched, and are held if rewritten" {
    bed_up 2
    export SPILLWAY_TIMEOUT=2s
    strand create out write 1 0 2M
    each_node spillway wait
    assert_holds "$BED/brick/out" 1:2M
    kill_daemons "$WORK"

    strand open out write 2 0 2M
    "$BUILD/tests/clients/pattern" 3:2M >"$BED/mnt1/out"
    start_nodes
    each_node await_state held
    assert_holds "$BED/brick/out" 3:2M
}

small_disk() {
    ((EUID == 0)) || skip "a mount needs root"
    DISK=$BATS_FILE_TMPDIR/disk$BATS_TEST_NUMBER
    mkdir "$DISK"
    mount -t tmpfs -o size=4M spool "$DISK"
    export SPILLWAY_SPOOL=$DISK SPILLWAY_FLUSH=onclose
    start_nodes SPILLWAY_CAPACITY=1G
}

@test "one call writes ten times the size of the spool's disk, all of it staged" {
    small_disk
    job create "$FILE" write 1 0 40M close
    assert_reported staged_bytes '40 * MIB'
    assert_holds "$FILE" 1:40M
}

@test "another program fills the spool's disk under a job, which gets no SIGBUS" {
    small_disk
    begin_job create "$FILE" write 1 0 8K hold written write 2 4K 8M write 3 1M 1M close
    reach written
    run ! cp /dev/zero "$DISK/ballast"
    release written
    finish_job
    assert_holds "$FILE" 1:4K 2:1020K 3:1M 2:6148K
}
