#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# The guards on the process's own POSIX calls. The daemons are paused, so a file stays pending until
# something waits for it.

load ../../support/helpers
load ../../support/clients

setup() {
    common_setup
    need_mpi
    export NODES=2
}

# Each call in turn: see clients/guards.c

# try_guards TABLE ARGUMENT...: TABLE is the letter that begins the rows of the calls tried.
try_guards() {
    start_paused_nodes
    SPILLWAY_CLOSE=finalize run -0 staged 2 "$(program clients/guards)" "${@:2}"
    (($(grep -c '^[a-z_0-9]*$' <<<"$output") == $(grep -c "^    $1(" "$CLIENTS/guards.c")))
    assert_staged
    assert_no_ledger
}

@test "POSIX calls wait for all nodes, by a relative name" {
    try_guards X relative
}

@test "POSIX calls wait by an absolute name, on one node" {
    NODES=1 try_guards X absolute
}

@test "POSIX calls wait by a name with dots and a linked directory" {
    try_guards X roundabout
}

@test "POSIX calls on other files do not wait" {
    try_guards X -u relative
}

@test "calls on an older descriptor wait for a file that was closed early" {
    try_guards D relative descriptors
}

@test "after an early close, listings, removing the directory and new programs find no ledger" {
    try_guards S relative surroundings
}

@test "POSIX calls wait for all nodes of a file that is open" {
    try_guards X -o roundabout
}

# bats test_tags=each-mpi
@test "calls on an older descriptor wait for a file that is open, on one node" {
    NODES=1 try_guards D -o relative descriptors
}

# Whole programs: see mpi/own_calls.c

own_calls() {
    start_paused_nodes
    run -0 staged 2 "$(program own_calls)" "$1"
    [[ -z $output ]]
    assert_staged $((2 * MIB))
    assert_no_ledger
}

@test "an append lands after the pending bytes, and an overwrite is not undone by them" {
    SPILLWAY_CLOSE=finalize own_calls append
    assert_holds data 4:100 3:$((2 * MIB - 100)) 2:100
}

@test "a truncation stays, and every node knows the new size" {
    own_calls cut
    assert_holds data 1:100
}

@test "an open file is guarded under the name that the process gives it" {
    own_calls rename
    assert_holds moved 1:4M
}

@test "a guard needs no call by another rank, and the summary has its time" {
    start_paused_nodes
    run -0 staged 2 "$(program own_calls)" alone
    (($(reported posix_ns) > 0 && $(reported fence_ns) == 0))
}

# bats test_tags=each-mpi
@test "MPI's own calls, calls on other files and a new program leave an open file pending" {
    NODES=1 own_calls pending
    assert_reported fences 0
}

@test "the child of a fork sees the pending bytes, and its exit disturbs nothing" {
    own_calls child
    assert_holds data 1:6M
    assert_reported staged_bytes '6 * MIB'
}

# bats test_tags=each-mpi
@test "another thread sees all that was written, through writes, early closes and opens" {
    SPILLWAY_CLOSE=finalize SPILLWAY_FENCE_LIMIT=0 own_calls thread
    assert_holds data 1:40M
    assert_reported staged_bytes '40 * MIB'
}

@test "a signal handler may write and stat, whatever it interrupts" {
    NODES=1 SPILLWAY_FENCE_LIMIT=0 own_calls handler
    assert_holds data 1:40M
    assert_reported staged_bytes '40 * MIB'
}

@test "an open file whose drain has failed cannot be read, cut or renamed" {
    start_paused_nodes
    prlimit --pid "${DAEMONS[1]}" --fsize="$((1024 * MIB)):"
    run -0 staged 2 "$(program own_calls)" failure
    [[ $output == *"$WORK/data"*"File too large"* && ! -e moved ]]
}

@test "a job that exits with its file open still gets a summary of what it wrote" {
    NODES=1 start_paused_nodes
    unset SPILLWAY_REPORT
    run spillway run "$(mpi_variable MPIEXEC)" -n 1 "$(program own_calls)" exit
    [[ $output == *"1.0 MiB staged, 0 B written directly, in 1 file"* ]]
    [[ $output != *"nothing staged"* ]]
}
