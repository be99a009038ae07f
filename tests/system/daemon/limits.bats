#!/usr/bin/env bats
# What a job may run short of: rlimits, its memory cgroup, MPI's communicators, patience.

load ../../support/helpers
load ../../support/clients
load ../../support/faults

teardown() {
    if [[ ${IN_MEMORY-} ]]; then
        kill_daemons "$IN_MEMORY"
        rm -rf "$IN_MEMORY"
    fi
    common_teardown
    if [[ ${GROUP-} ]]; then await rmdir "$GROUP"; fi
}

# limited 'ULIMIT-ARGUMENTS' COMMAND...
# shellcheck disable=SC2086
limited() (ulimit $1 && "${@:2}")

# Below the test's own group, so that its limits still hold. Sets GROUP and LIMIT_FILE.
make_group() {
    local own
    own=$(sed -n 's|^[0-9]*:memory:|/sys/fs/cgroup/memory|p' /proc/self/cgroup)
    LIMIT_FILE=memory.limit_in_bytes
    [[ $own ]] || own=$(sed -n 's|^0::|/sys/fs/cgroup|p' /proc/self/cgroup) LIMIT_FILE=memory.max
    GROUP=$(mktemp -d "$own/spillway-test-XXXXXX") || skip "no cgroup can be made here"
    [[ -w $GROUP/$LIMIT_FILE ]] || skip "the memory controller is not delegated to this cgroup"
    [[ $(stat -f -c %T "$WORK") != tmpfs ]] || skip "the tests' folder is in memory"
}

# in_group MIB COMMAND...
in_group() (
    echo $(($1 * MIB)) >"$GROUP/$LIMIT_FILE" && echo "$BASHPID" >"$GROUP/cgroup.procs" && "${@:2}"
)

# Writes more than the group could hold, and only then takes most of the memory for itself.
grow_late() {
    local i writes=()
    for ((i = 0; i < 320; i += 8)); do writes+=("put 1 ${i}M 8M"); done
    "$1" 1 "$(program clients/steps)" "create $FILE" "${writes[@]}" sync "get 1 0 96M" close
}

fits_with_128_to_spare() {
    in_group 128 grow_late native
    rm "$FILE"
    SPILLWAY_FLUSH=onclose in_group 256 grow_late staged
    assert_holds "$FILE" 1:320M
}

spool_in_memory() {
    [[ $(stat -f -c %T /dev/shm) == tmpfs ]] || skip "/dev/shm is no tmpfs"
    IN_MEMORY=$(mktemp -d /dev/shm/spillway-test-XXXXXX)
    export SPILLWAY_SPOOL=$IN_MEMORY
}

@test "a job that fits its memory cgroup with 128 MiB to spare finishes, with the spool on a disk" {
    make_group
    fits_with_128_to_spare
    assert_reported staged_bytes '320 * MIB'
    (($(du -sm "$(folder)/free" | cut -f 1) <= 256 / 8 + 1))
}

@test "so it does with the spool in tmpfs" {
    make_group
    spool_in_memory
    fits_with_128_to_spare
    assert_reported staged_bytes '320 * MIB'
}

@test "a capacity that is given as a size holds in tmpfs, as far as the cgroup has room" {
    make_group
    spool_in_memory
    SPILLWAY_CAPACITY=1G SPILLWAY_FLUSH=onclose RANKS=1 in_group 256 steps "create $FILE" \
        "put 1 0 96M" "put 1 96M 96M" "put 1 192M 96M" close
    status_is ".daemon.capacity_bytes == 256 * $MIB"
    assert_staged $((64 * MIB))
    assert_holds "$FILE" 1:288M
}

@test "an earlier job's limit on file size, soft or hard, is not the next job's" {
    local kind
    for kind in -S ''; do
        limited "$kind -f 32768" job create "$FILE.small" write 1 0 1M close
        rm -f "$REPORT" "$FILE"
        job create "$FILE" write 2 64M 1M close
        assert_reported staged_bytes MIB
        assert_holds "$FILE" 0:64M 2:1M
        kill_daemons "$WORK"
    done
}

@test "nor are its limits on descriptors and processor time" {
    local daemon
    limited '-n 1024 -t 1000' job create "$FILE" write 1 0 1M close
    job create "$FILE" write 2 0 2M close
    daemon=$(spillway status --json | jq ".daemons[] | select(.totals.staged_bytes == 2 * $MIB).pid")
    [[ $(prlimit --pid "$daemon" --nofile --cpu --raw --noheadings -o HARD) == \
        "$(prlimit --nofile --cpu --raw --noheadings -o HARD)" ]]
}

@test "a daemon that has no descriptors for more handles still answers those that go directly" {
    # 64 spare descriptors are too few for six files of four ranks each.
    local i opens=()
    start_nodes prlimit --nofile=640
    for i in {1..6}; do
        SPILLWAY_FLUSH=onclose RANKS=4 start_job "create $FILE$i" "interleave $i 0 4K 1" "hold $i" close
        reach "$i"
        opens+=("$JOB")
    done
    grep -q "too many files open" job.out
    RANKS=4 steps "inspect ${FILE}1" "get 1 0 16K" close
    for i in {1..6}; do
        release "$i"
        wait "${opens[i - 1]}"
        assert_holds "$FILE$i" "$i:16K"
    done
    assert_staged 16384
}

@test "an open does not wait for ever for another that has stalled half way" {
    rules "stall write $WORK/pfs/.*"
    PRELOAD_FIRST=${FAULTY#*=} RANKS=1 start_job "create $FILE" close
    await was_hit
    SPILLWAY_TIMEOUT=300ms JOB_SECONDS=40 RANKS=1 run steps "create $FILE" "put 1 0 4K" close
    ((status == 0))
    assert_says "just opening it"
    rules
    finish_job
    assert_holds "$FILE" 1:4K
}

@test "a program that has used up MPI's communicators writes directly" {
    [[ $MPI == mpich ]] || skip "only MPICH has so few"
    native 2 "$(program communicators)" running_out
    export NODES
    for NODES in 1 2; do
        rm -f ./? "$REPORT"
        run -0 staged 2 "$(program communicators)" running_out
        assert_says "no communicator to spare"
        [[ $(reported_for 1 staged_bytes) == 0 && $(reported_for 6 staged_bytes) == 2000 ]]
    done
}
