#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# A ledger belongs to a file, whatever becomes of its name.

load ../../support/helpers
load ../../support/clients
load ../../support/faults
load ../../support/locks

WRITE="interleave 1 0 1M 1"

# die_pending STEP...: a job is killed after these steps, and nothing drains unasked.
die_pending() {
    start_paused_nodes "$FAULTY"
    start_job "$@" "hold doom"
    reach doom
    kill_tree "$JOB"
    await each_node status_is '.files | all(.ranks == 0)'
    (($(total_of_nodes pending_bytes) > 0))
}

# renamed_by_job PATH: it writes on after the rename, and another job then writes the new name.
renamed_by_job() {
    mkdir pfs/below
    die_pending "create pfs/new" "@1 rename pfs/new $1" barrier "$WRITE"
    verdict_is pending "$1"
    elsewhere steps "create $1" "interleave 2 0 1M 1" close
    each_node spillway resume
    each_node spillway wait
    FILE=$1 assert_whole 2:2M
    assert_no_ledger
}

@test "old logs do not overwrite a file that their job had renamed" {
    both_ways renamed_by_job pfs/out
}

@test "nor one that it had moved to another directory, from one of two nodes" {
    NODES=2 both_ways renamed_by_job pfs/below/out
}

killed_in_rename() {
    mkdir pfs/below
    start_nodes "$FAULTY"
    more_rules "kill unlink $WORK/pfs/.out.spillway"
    run ! steps "create $FILE" "$WRITE" "@0 ! rename $FILE pfs/below" "@0 mark failed" \
        "@0 rename $FILE pfs/below/out" barrier
    [[ -e failed ]]
    was_hit
    await verdict_is aborted pfs/below/out
}

@test "a job that dies just after a rename leaves the file aborted" { both_ways killed_in_rename; }

# The ledger still says that the file is away, and has the name that it had there.
killed_in_rename_back() {
    mkdir pfs/below
    start_nodes "$FAULTY"
    start_job "create pfs/below/new" "$WRITE" "@0 rename pfs/below/new $FILE" barrier "hold away" \
        "@0 rename $FILE pfs/below/out" barrier
    reach away
    more_rules "kill unlink $WORK/pfs/.out.spillway"
    release away
    run ! finish_job
    more_rules
    await verdict_is aborted pfs/below/out
    spillway wait
    steps "create $FILE" "$WRITE" close
    verdict_is aborted pfs/below/out
}

@test "also after a rename back to its first directory, when its last name is used again" {
    both_ways killed_in_rename_back
}

known_to_all_ranks() {
    start_paused_nodes "$FAULTY"
    SPILLWAY_CLOSE=detach steps "create pfs/new" "@1 rename pfs/new $FILE" barrier "$WRITE" \
        "@0 fread $FILE 1 2M" barrier "interleave 2 0 1M 1" close "@0 fread $FILE 2 2M"
    assert_reported staged_bytes '4 * MIB'
    assert_whole 2:2M
}

@test "another rank's POSIX calls find the pending bytes under the new name" {
    NODES=2 both_ways known_to_all_ranks
}

moved_by_mv() {
    leave_pending "create pfs/new" "$WRITE" close
    mv pfs/new "$FILE"
    verdict_is pending
    elsewhere steps "create pfs/new" "interleave 2 0 4K 1" close
    verdict_is complete pfs/new
    verdict_is pending
    elsewhere steps "inspect $FILE" "get 1 0 2M" close
    assert_holds pfs/new 2:8K
    assert_whole 1:2M
}

@test "after mv a pending file is known by its new name, and its old name is free" {
    both_ways moved_by_mv
}

moved_away() {
    mkdir pfs/below
    leave_pending "create $FILE" "$WRITE" close
    await has_pointer
    mv "$FILE" pfs/below
    verdict_is pending pfs/below/out
    run -3 elsewhere spillway status pfs/below
    elsewhere steps "inspect pfs/below/out" "get 1 0 2M" close
    await is_tidy
}

has_pointer() { getfattr -n user.spillway.ledger "${1:-$FILE}" &>/dev/null; }

@test "with extended attributes it is known in another directory too" {
    setfattr -n user.test pfs || skip "the file system has no extended attributes"
    both_ways moved_away
}

moved_with_daemon_dead() {
    leave_pending "create pfs/new" "$WRITE" close
    await has_pointer pfs/new
    kill_nodes
    mv pfs/new "$FILE"
    echo other >pfs/new
    spillway wait "$FILE"
    assert_whole 1:2M
    [[ $(<pfs/new) == other ]]
}

@test "a daemon that restarts finds the file under its new name, and spares the old one's" {
    setfattr -n user.test pfs || skip "the file system has no extended attributes"
    both_ways moved_with_daemon_dead
}

unlinked() {
    start_paused_nodes "$FAULTY"
    steps "create $FILE" "$WRITE" "@1 remove $FILE" barrier "interleave 2 1M 1M 1" "get 1 0 1M" \
        "get 2 1M 2M" "size 3M" close barrier "@0 remove pfs"
    assert_reported staged_bytes '4 * MIB'
    [[ ! -e pfs ]]
    await is_tidy
}

@test "an open file can be unlinked, used and closed, and its directory removed" {
    both_ways unlinked
    NODES=2 both_ways unlinked
}

@test "a restarted daemon drains an unlinked file for another node, while its ranks are outside MPI" {
    export NODES=2 SPILLWAY_FLUSH=onclose
    start_job "create $FILE" "@1 remove $FILE" barrier "interleave 1 0 1M 1" "hold written" \
        "@1 get 1 0 1M" barrier close
    reach written
    kill -KILL "$(on_node 0 spillway status --json | jq .daemon.pid)"
    release written
    finish_job
    assert_reported fences 1
}

# The new file has the old one's name, and on most file systems its inode number.
unlinked_then_killed() {
    start_paused_nodes "$FAULTY"
    start_job "create $FILE" "@0 remove $FILE" barrier "$WRITE" "hold doom"
    reach doom
    kill_nodes
    kill_tree "$JOB"
    "$BUILD/tests/clients/pattern" 2:1M >"$FILE"
    each_node spillway wait
    assert_whole 2:1M
}

@test "the logs of a file that its dead job had unlinked are dropped" {
    both_ways unlinked_then_killed
    NODES=2 both_ways unlinked_then_killed
}

directory_moved() {
    mkdir pfs/a pfs/b
    start_paused_nodes "$FAULTY"
    steps "create pfs/a/new" "@0 rename pfs/a/new pfs/b/out" "@0 rename pfs/b pfs/c" barrier \
        "$WRITE" close
    verdict_is complete pfs/c/out
    assert_holds pfs/c/out 1:2M
}

@test "a name of the ledger that is left behind says that the file is complete" {
    both_ways directory_moved
}

replaced() {
    "$BUILD/tests/clients/pattern" 3:1M >pfs/other
    start_paused_nodes "$FAULTY"
    start_job "create $FILE" "@0 rename pfs/other $FILE" barrier "$WRITE" "hold written" \
        "get 1 0 2M" close
    reach written
    verdict_is complete
    release written
    finish_job
    assert_reported staged_bytes '2 * MIB'
    assert_whole 3:1M
}

@test "a file that replaces an open one gets none of its bytes, and none of its state" {
    both_ways replaced
    NODES=2 both_ways replaced
}

exchanged() {
    mkdir pfs/below
    "$BUILD/tests/clients/pattern" 3:1M >pfs/below/other
    die_pending "create $FILE" "@0 exchange pfs/below/other $FILE" barrier "$WRITE"
    verdict_is complete
    verdict_is pending pfs/below/other
    spillway resume
    FILE=pfs/below/other assert_aborted 1:2M
    assert_whole 3:1M
}

@test "the ledger follows an exchange of names" { both_ways exchanged; }

link_removed() {
    ln -s out pfs/link
    touch "$FILE"
    leave_pending "open pfs/link" "@0 rename pfs/link pfs/moved" "@0 remove pfs/moved" barrier \
        "$WRITE" close
    verdict_is pending
    spillway wait "$FILE"
    assert_whole 1:2M
}

@test "it stays when only a symbolic link is renamed and removed" { both_ways link_removed; }

with_tar() { mkdir "$2" && tar -C "$1" -c . | tar -C "$2" -x; }

# copied COMMAND...: it is given the directory and its copy.
copied() {
    leave_pending "create $FILE" "$WRITE" close
    "$@" pfs pfs.copy
    verdict_is failed pfs.copy/out
    run -1 elsewhere spillway wait pfs.copy/out
    run -0 elsewhere steps "! inspect pfs.copy/out"
    assert_says "when this copy was made"
    elsewhere steps "create pfs.copy/out" "interleave 2 0 1M 1" close
    verdict_is complete pfs.copy/out
    verdict_is pending
    spillway wait "$FILE"
    assert_holds pfs.copy/out 2:2M
    assert_whole 1:2M
}

@test "a copy of a pending file is incomplete, and nobody waits for it" {
    both_ways copied cp -a
    both_ways copied cp -r
}

@test "nor for one that came out of an archive" { both_ways copied with_tar; }

# copy_replaced STEP...
copy_replaced() {
    leave_pending "create $FILE" "$WRITE" close
    cp -a pfs pfs.copy
    rm pfs.copy/out
    elsewhere steps "$@" "interleave 2 4K 4K 1" close
    verdict_is complete pfs.copy/out
    assert_no_ledger pfs.copy
}

@test "a file that a job puts in the place of such a copy is complete" {
    both_ways copy_replaced "create pfs.copy/out"
    both_ways copy_replaced "create pfs.copy/new" "@0 rename pfs.copy/new pfs.copy/out"
}

copied_and_moved() {
    leave_pending "create pfs/new" "$WRITE" close
    await has_pointer pfs/new
    mv pfs/new "$FILE"
    cp -a pfs pfs.copy
    mv pfs.copy/out pfs.copy/moved
    verdict_is failed pfs.copy/moved
    (($# == 0)) || elsewhere steps "$@" "interleave 3 0 1M 1" close "fread pfs.copy/out 3 2M"
    verdict_is failed pfs.copy/moved
    elsewhere steps "create pfs.copy/moved" "interleave 2 0 1M 1" close
    verdict_is complete pfs.copy/moved
    assert_no_ledger pfs.copy
}

@test "with extended attributes a copy is known through renames before and after" {
    setfattr -n user.test pfs || skip "the file system has no extended attributes"
    both_ways copied_and_moved
    both_ways copied_and_moved "create pfs.copy/out"
    both_ways copied_and_moved "create pfs.copy/new" "@0 rename pfs.copy/new pfs.copy/out"
}

copied_while_open() {
    start_paused_nodes "$FAULTY"
    start_job "create $FILE" "$WRITE" sync "hold synced" close
    reach synced
    cp -a pfs pfs.copy
    release synced
    finish_job
    verdict_is aborted pfs.copy/out
    elsewhere steps "inspect pfs.copy/out" "get 1 0 2M" close
    assert_whole 1:2M
}

@test "a copy of a file that was synced and still open is aborted, and can be read" {
    both_ways copied_while_open
}
