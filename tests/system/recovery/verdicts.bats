#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # a test and the functions that it calls share one shell
# What `status` and `wait` say of a file or a tree, on a machine with no daemon.

load ../../support/helpers
load ../../support/clients
load ../../support/faults
load ../../support/locks

WRITE="interleave 1 0 1M 1"

# never_closed VARIABLE=VALUE: the setting of the job that then writes it.
never_closed() {
    abandon create "$FILE" write 1 0 2M
    run -1 elsewhere spillway wait "$FILE"
    assert_says aborted "recover --force"
    elsewhere job inspect "$FILE" check 1 0 2M close
    run -1 elsewhere spillway status "$FILE"
    local -x "$1"
    run elsewhere job open "$FILE" write 2 0 1M sync die
    await verdict_is aborted
    elsewhere job open "$FILE" write 3 0 512K close
    verdict_is complete
    assert_whole 3:512K 2:512K 1:1M
}

@test "a file that was never closed stays aborted until a writer closes it" {
    both_ways never_closed SPILLWAY_CACHE=enable
}

@test "that writer need not be staged" { both_ways never_closed SPILLWAY_CACHE=disable; }

deleted_by_reader() {
    abandon create "$FILE" write 1 0 2M
    run -1 elsewhere spillway wait "$FILE"
    elsewhere begin_job inspect "$FILE" hold read close
    reach read
    rm "$FILE"
    [[ -e pfs/.out.spillway ]]
    release read
    finish_job
    assert_no_ledger
}

@test "an aborted file that is deleted while a job reads it leaves no ledger" {
    both_ways deleted_by_reader
}

# dropped_by_reader STEP...: those that take the file's name away.
dropped_by_reader() {
    abandon create "$FILE" write 1 0 2M
    run -1 elsewhere spillway wait "$FILE"
    elsewhere steps "inspect $FILE" close "@1 rename $FILE $FILE"
    run -1 elsewhere spillway status "$FILE"
    assert_says aborted
    elsewhere steps "inspect $FILE" close "$@"
    assert_no_ledger
}

@test "nor does one that a job has read and closed, and then deletes or replaces by POSIX" {
    both_ways dropped_by_reader "@1 remove $FILE"
    both_ways dropped_by_reader "@1 fwrite pfs/new 2 1K" "@1 rename pfs/new $FILE"
}

moved_while_its_replacement_waits() {
    abandon create "$FILE" write 1 0 2M
    run -1 elsewhere spillway wait "$FILE"
    await getfattr -n user.spillway.ledger "$FILE"
    more_rules "stall write $WORK/pfs/new"
    SPILLWAY_CLOSE=detach start_job "inspect $FILE" close "create pfs/new" "$WRITE" close \
        "@0 rename pfs/new $FILE"
    await grep -qs stall "$FAULTS.hits" # the nodes are paused, so the rename has asked for it
    mkdir pfs/old
    mv "$FILE" pfs/old/out
    more_rules
    finish_job
    assert_holds "$FILE" 1:2M
    verdict_is aborted pfs/old/out
}

@test "one that is moved away while its replacement waits for a drain stays aborted" {
    setfattr -n user.test pfs || skip "the file system has no extended attributes"
    both_ways moved_while_its_replacement_waits
}

one_node_closed() {
    start_nodes "$FAULTY"
    SPILLWAY_CLOSE=detach start_job "create $FILE" "$WRITE" "@0 mark closing" "@1 await never" close
    reach closing
    kill_tree "$JOB"
    assert_aborted 1:2M
}

@test "a close that not every rank has called does not count" { NODES=2 both_ways one_node_closed; }

failed_rewrite() {
    abandon create "$FILE" write 1 0 2M
    spillway discard "$FILE"
    truncate -s 2M "$FILE"
    more_rules "ENOSPC write $FILE"
    SPILLWAY_INDEPENDENT=direct run -1 elsewhere job create "$FILE" alone 2 0 2M close
    was_hit
    verdict_is failed
    more_rules
    SPILLWAY_INDEPENDENT=direct elsewhere job create "$FILE" alone 2 0 2M close
    assert_whole 2:2M
}

@test "a mark is cleared only by writes that succeeded" { both_ways failed_rewrite; }

read_only_directory() {
    local powerless=()
    ((EUID != 0)) || powerless=(setpriv '--bounding-set=-dac_override')
    start_paused_nodes "$FAULTY" "${powerless[@]}"
    SPILLWAY_CLOSE=detach steps "create $FILE" "$WRITE" close
    chmod a-w pfs
    elsewhere spillway wait "$FILE"
    each_node spillway wait
    [[ -e pfs/.out.spillway ]]
    verdict_is complete
    elsewhere steps "inspect $FILE" "get 1 0 2M" close
    chmod u+w pfs
}

@test "a finished file is complete, although its ledger cannot be removed" {
    both_ways read_only_directory
    NODES=2 both_ways read_only_directory
}

removed_before_the_wait_ends() {
    leave_pending "create $FILE" "$WRITE" close
    more_rules "stall unlink $WORK/pfs/.*"
    background eval "elsewhere spillway wait pfs/out && ls -A pfs >listing"
    local waiter=$!
    await grep -qs stall "$FAULTS.hits"
    await verdict_is complete
    more_rules
    wait "$waiter"
    [[ $(<listing) == out ]]
}

@test "a wait ends after the ledger has gone, so that no name vanishes under the next command" {
    NODES=2 both_ways removed_before_the_wait_ends
}

tree() {
    mkdir -p pfs/a/b pfs/c
    echo whole >pfs/c/whole
    leave_pending "create pfs/a/b/new" "$WRITE" close
    mv pfs/a/b/new pfs/a/b/out
    run -3 elsewhere spillway status --json pfs
    jq -e --arg path "$WORK/pfs/a/b/out" '[.files[].path] == [$path]' <<<"$output"
    elsewhere spillway status pfs/c
    elsewhere spillway wait pfs
    assert_holds pfs/a/b/out 1:2M
    run job create pfs/c/torn write 1 0 1M die
    run -1 elsewhere spillway wait pfs
    assert_says "pfs/c/torn: aborted"
}

@test "status and wait of a directory cover the tree below it" { both_ways tree; }

# ledger_mode FILE-MODE UMASK
ledger_mode() {
    install -m "$1" /dev/null "$FILE"
    umask "$2"
    leave_pending "open $FILE" "$WRITE" close
    [[ $(stat -c %a pfs/.out.spillway) == "$1" ]]
}

@test "the ledger has the file's mode, whatever the umask" {
    both_ways ledger_mode 664 077
    both_ways ledger_mode 600 000
}
