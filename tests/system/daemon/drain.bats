#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# How a drain writes: the `drain` and `threads` settings, and what it leaves in the page cache.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

setup() {
    faults_setup
    export SPILLWAY_FLUSH=onclose
}

need_disk() { [[ $(stat -f -c %T pfs) != tmpfs ]] || skip "it needs a disk"; }

# drains_as FILE-SYSTEM WRITE...: 1 MiB at byte 1000 reaches such a file system in these writes.
drains_as() {
    need_disk
    (($(getconf PAGESIZE) == 4096)) || skip "it needs pages of 4 KiB"
    start_nodes "$FAULTY"
    rules "$1 statfs $FILE" "trace write $FILE"
    job create "$FILE" write 1 1000 1M close
    diff <(printf '%s\n' "${@:2}") "$FAULTS.writes"
    assert_staged "$MIB"
    assert_whole 0:1000 1:1M
}

@test "drain = auto buffers on a local file system" {
    drains_as note "buffered 1000 1048576"
}

@test "drain = auto writes synchronously to an unknown file system" {
    drains_as remote "sync 1000 1048576"
}

@test "drain = auto on Lustre writes whole pages directly, and nothing synchronously" {
    drains_as lustre "buffered 1000 3096" "direct 4096 1044480" "buffered 1048576 1000"
}

@test "drain = auto on NFS buffers only whole pages" {
    drains_as nfs "sync 1000 3096" "buffered 4096 1044480" "sync 1048576 1000"
}

@test "drain = buffered buffers on an unknown file system too" {
    SPILLWAY_DRAIN=buffered drains_as remote "buffered 1000 1048576"
}

@test "drain = direct uses O_DIRECT for whole pages" {
    SPILLWAY_DRAIN=direct drains_as note \
        "buffered 1000 3096" "direct 4096 1044480" "buffered 1048576 1000"
}

@test "drain = sync uses O_DSYNC" {
    SPILLWAY_DRAIN=sync drains_as note "sync 1000 1048576"
}

@test "a daemon that adopts a dead job's logs drains them as that job asked" {
    SPILLWAY_DRAIN=sync strand create "$FILE" write 1 0 1M
    rules "trace write $FILE"
    start_nodes "$FAULTY"
    await_state aborted
    [[ $(<"$FAULTS.writes") == "sync 0 1048576" ]]
    assert_aborted 1:1M
}

@test "with every value of drain, an overwrite that the file system lost fails the close" {
    local mode
    start_nodes "$FAULTY"
    for mode in buffered direct sync; do
        "$BUILD/tests/clients/pattern" 2:1M >"$FILE"
        rules "remote statfs $FILE" "swallow write $FILE"
        SPILLWAY_DRAIN=$mode SPILLWAY_TIMEOUT=300ms run -1 job open "$FILE" write 1 0 1M close
        assert_all_fail close MPI_ERR_NO_SPACE
        rules "remote statfs $FILE"
        spillway recover "$FILE"
        assert_whole 1:1M
    done
}

hits_are() { [[ $(grep -sEc " (write|sync) " "$FAULTS.hits") == "$1" ]]; }

# in_flight THREADS
in_flight() {
    start_nodes "$FAULTY" "SPILLWAY_THREADS=$1"
    rules "stall write $FILE" "nfs statfs $FILE"
    begin_job create "$FILE" write 1 0 24M close
    await hits_are "$1"
    status_is '.totals.drained_bytes == 0'
    hits_are "$1"
    rules
    finish_job
    assert_whole 1:24M
}

@test "threads = 1 keeps one write in flight" { in_flight 1; }

@test "threads = 8 keeps eight writes of one file in flight" { in_flight 8; }

# A quarter of the spool makes a batch, so these logs are three batches.
three_batches() {
    SPILLWAY_CAPACITY=32M strand create "$FILE" write 1 0 20M
    rules "$@"
    start_nodes "$FAULTY" SPILLWAY_CAPACITY=32M
}

has_size() { (($(stat -c %s "$FILE") >= $1)); }

@test "the next batch is written while one is flushed, and the logs of both are kept meanwhile" {
    three_batches "stall sync $FILE"
    await has_size $((16 * MIB))
    kill_nodes
    dd if=/dev/zero of="$FILE" bs=1M count=16 conv=notrunc status=none
    rules
    start_nodes
    spillway recover --force "$FILE"
    assert_holds "$FILE" 1:20M
}

@test "when that flush fails, the batch before is written again" {
    three_batches "swallow write $FILE 1 1" "EIO sync $FILE 1 1"
    await_state aborted
    hits_are 2
    assert_aborted 1:20M
}

@test "a drain reads the log once" {
    start_nodes
    [[ -r /proc/$DAEMON/io ]] || skip "the kernel does not count I/O"
    job create "$FILE" write 1 0 16M close
    local bytes
    bytes=$(sed -n 's/^rchar: //p' "/proc/$DAEMON/io")
    ((bytes >= 16 * MIB && bytes < 17 * MIB))
    assert_whole 1:16M
}

@test "a drain leaves none of the file in the page cache" {
    need_disk
    command -v fincore >/dev/null || skip "fincore is not installed"
    start_nodes
    job create "$FILE" write 1 1000 9M close
    (($(fincore -nbo RES "$FILE") == 0))
    assert_staged $((9 * MIB))
    assert_whole 0:1000 1:9M
}

@test "a write that is lost fails the close, also if the file was made read-only meanwhile" {
    local powerless=()
    ((EUID != 0)) || powerless=(setpriv '--bounding-set=-dac_override')
    start_nodes "$FAULTY" "${powerless[@]}"
    SPILLWAY_FLUSH=onclose SPILLWAY_TIMEOUT=500ms begin_job create "$FILE" write 1 0 64K hold written close
    reach written
    chmod 444 "$FILE"
    rules "swallow write $FILE"
    release written
    finish_job || :
    output=$(<job.out)
    assert_all_fail close MPI_ERR_
    rules
    spillway recover "$FILE"
    assert_whole 1:64K
}
