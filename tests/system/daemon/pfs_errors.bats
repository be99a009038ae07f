#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# Errors of the target's file system: passing ones are retried, and lasting ones reach the job.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

# lasting ERRNO CALL CLASS TEXT: sync and close fail on every rank, and nothing is lost.
lasting() {
    start_nodes "$FAULTY"
    rules "$1 $2 $FILE"
    SPILLWAY_TIMEOUT=1s run -1 job create "$FILE" write 1 0 2M sync close
    assert_all_fail sync "$3"
    assert_all_fail close "$3"
    assert_says "$4" "$HOSTNAME" "is safe in its spool" "spillway recover $FILE"
    assert_staged $((2 * MIB))
    each_node file_is '.state == "failed" and .pending_bytes > 0'
    run -1 spillway status "$FILE"
    rules
    each_node spillway recover "$FILE"
    assert_whole 1:2M
}

@test "ENOSPC becomes MPI_ERR_NO_SPACE" {
    lasting ENOSPC write MPI_ERR_NO_SPACE "No space left"
}

@test "EDQUOT becomes MPI_ERR_QUOTA, also when only the fsync reports it" {
    lasting EDQUOT sync MPI_ERR_QUOTA "quota exceeded"
}

@test "EIO becomes MPI_ERR_IO" {
    lasting EIO write MPI_ERR_IO "Input/output error"
}

@test "ESTALE becomes MPI_ERR_IO" {
    lasting ESTALE write MPI_ERR_IO "Stale file handle"
}

@test "EACCES becomes MPI_ERR_ACCESS" {
    lasting EACCES write MPI_ERR_ACCESS "Permission denied"
}

@test "two nodes: the class is the same on every rank" {
    NODES=2 lasting EDQUOT write MPI_ERR_QUOTA "quota exceeded"
}

@test "ENOSPC is retried with back-off, and reported long before the timeout" {
    start_nodes "$FAULTY"
    rules "ENOSPC write $FILE"
    SPILLWAY_TIMEOUT=10min run -1 job create "$FILE" write 1 0 64K close
    assert_all_fail close MPI_ERR_NO_SPACE
    (($(reported close_ns) < 10 * 1000 ** 3))
    status_is '.totals.retries | . >= 2 and . <= 12'
}

@test "errors that pass are retried, and the job never learns of them" {
    local error
    start_nodes "$FAULTY"
    for error in EIO ESTALE ENOSPC EDQUOT ENOTCONN EINTR; do
        rules "$error write $FILE 1 2" "$error sync $FILE 1 1"
        rm -f "$FILE"
        run -0 job create "$FILE" write 1 0 64K close
        [[ -z $output ]]
        (($(wc -l <"$FAULTS.hits") == 3))
        assert_whole 1:64K
    done
    assert_staged $((6 * 64 * 1024))
}

@test "after a failed fsync the bytes are written again, since the kernel has dropped them" {
    start_nodes "$FAULTY"
    rules "swallow write $FILE 1 1" "EIO sync $FILE 1 1"
    SPILLWAY_FLUSH=onclose job create "$FILE" write 1 0 64K close
    (($(wc -l <"$FAULTS.hits") == 2))
    assert_whole 1:64K
}

@test "short writes are carried on, by the daemon and by the ranks" {
    start_nodes "$FAULTY"
    rules "short write $FILE" "short write */files/*" "short write */logs/*"
    PRELOAD=${FAULTY#*=} job create "$FILE" write 1 0 2M close
    SPILLWAY_INDEPENDENT=direct PRELOAD=${FAULTY#*=} job open "$FILE" alone 2 1M 512K close
    (($(grep -c "$FILE" "$FAULTS.hits") > 20))
    assert_staged $((2 * MIB))
    assert_whole 1:1M 2:512K 1:512K
}

# swallowed STEP...: on a network file system that is full, and whose fsync says nothing of it.
swallowed() {
    start_nodes "$FAULTY"
    rules "remote statfs $FILE" "swallow write $FILE"
    SPILLWAY_TIMEOUT=1s run -1 job create "$FILE" "$@" close
    assert_all_fail close MPI_ERR_NO_SPACE
    [[ ! -s $FILE ]]
    rules "remote statfs $FILE"
    spillway recover "$FILE"
}

@test "an error that another descriptor swallowed still fails the close" {
    swallowed write 1 0 1M
    assert_whole 1:1M
}

@test "it does for scattered pieces too, which are buffered and read back" {
    local i writes=() stretches=()
    for ((i = 0; i < 40; i++)); do
        writes+=(alone 1 $((200 * i + 100)) 100)
        stretches+=(0:100 1:100)
    done
    SPILLWAY_FLUSH=onclose swallowed "${writes[@]}"
    assert_whole "${stretches[@]}"
}

@test "a read of bytes that cannot be drained fails on other nodes, and does not return old ones" {
    export NODES=2
    start_nodes "$FAULTY"
    rules "EROFS write $FILE 2"
    SPILLWAY_FLUSH=onclose run -1 job create "$FILE" write 1 0 64K sync write 2 0 64K check 2 0 64K close
    assert_says "rank 1: check: MPI_ERR_READ_ONLY"
    [[ $output != *"rank 0: check"* ]]
}

@test "a job goes on once the cause of a failed sync is mended" {
    start_nodes "$FAULTY"
    rules "EROFS write $FILE"
    begin_job create "$FILE" write 1 0 64K sync hold failed write 2 32K 64K close
    reach failed
    rules
    release failed
    wait "$JOB" || :
    output=$(<job.out)
    assert_all_fail sync MPI_ERR_READ_ONLY
    [[ $output != *": close: "* && $output != *": write: "* ]]
    assert_whole 1:32K 2:64K
}

@test "one rank's failed fsync of its direct writes fails the close on all" {
    rules "EIO sync $FILE"
    start_nodes
    SPILLWAY_INDEPENDENT=direct PRELOAD=${FAULTY#*=} run -1 job create "$FILE" alone 1 0 64K close
    assert_all_fail close MPI_ERR_IO
}

@test "logs wait for a mount that is missing, and are not held" {
    strand create "$FILE" write 1 0 64K
    mv pfs unmounted
    mkdir pfs
    start_nodes
    await file_is '.error // "" | contains("mounted")'
    file_is '.state == "draining"'
    mv -T unmounted pfs
    await_state aborted
    assert_aborted 1:64K
}

@test "a claim on the ledger that cannot be removed fails no close, and goes when it can" {
    export NODES=2
    start_nodes "$FAULTY"
    # Where locks are trusted, a close needs no claim.
    rules "remote statfs $WORK/pfs*" "EROFS unlink $WORK/pfs/.*.spillway-inode.*"
    job create "$FILE" write 1 0 2M close
    assert_staged $((2 * MIB))
    await grep -q EROFS "$FAULTS.hits"
    rules
    assert_whole 1:2M
}

@test "with one mount stalled, status answers and another mount's file drains" {
    local i
    OTHER=$(mktemp -d -p /dev/shm) || skip "/dev/shm cannot be written"
    [[ $(stat -c %d "$OTHER") != "$(stat -c %d pfs)" ]] || skip "it needs two file systems"
    start_nodes "$FAULTY" SPILLWAY_THREADS=1
    rules "stall write,sync,unlink,read $WORK/pfs/*"
    # More files than the mount has workers.
    begin_job create "$FILE" write 1 0 64K close
    for i in 1 2 3; do SPILLWAY_CLOSE=detach job create "$FILE$i" write 1 0 64K close; done
    await was_hit

    timeout 1 spillway status
    job create "$OTHER/out" write 2 0 1M close
    assert_holds "$OTHER/out" 2:1M
    status_is '.totals.drained_bytes == 1048576'
    [[ ! -s $FILE ]]

    rules
    finish_job
    spillway wait
    assert_whole 1:64K
    for i in 1 2 3; do assert_holds "$FILE$i" 1:64K; done
}

teardown() {
    common_teardown
    [[ -z ${OTHER-} ]] || rm -rf "$OTHER"
}

@test "bytes that their domain's owner can neither log nor write fail on the rank that sent them" {
    local start
    NODES=2 start_nodes "$FAULTY"
    rules "ENOSPC allocate */logs/*" "EIO write $FILE"
    # Within the first domain, and across its end.
    for start in 0 4094K; do
        NODES=2 PRELOAD=$BUILD/tests/preloads/faults.so run -1 job create "$FILE" write 1 $start 8K close
        assert_all_fail write MPI_ERR_IO
    done
    (($(reported exchanged_bytes) > 0))
}
