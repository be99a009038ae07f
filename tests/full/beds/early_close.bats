#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# Closing early with real clients, other languages and the test bed. The daemons are paused, so a
# file stays pending until something waits for it.

load ../../support/helpers
load ../../support/clients
load ../../support/bed

setup() {
    common_setup
    need_mpi
    export NODES=2 SPILLWAY_CLOSE=finalize
}

@test "another mount sees only whole checkpoints under the final name" {
    bed_up 3 --rate 50
    NODES=2 rename_checkpoints "$BED/mnt2"
}

# Node 1 finishes last, and so does the renames. Node 0's mount remembers a name for a second.
@test "a deferred rename is seen on a mount that caches names, and spares the file that it moved" {
    local seed job=()
    bed_up 2 --mode stale
    start_nodes
    on_node 1 spillway pause
    for seed in 1 2 3; do
        job+=("create temporary" "size 0" "interleave $seed 0 1M 1" close "@0 rename temporary final"
            "hold $seed")
    done
    SPILLWAY_OVERLAP=enable start_job "${job[@]}" "@0 fread final 3 4M" "@1 ! fread temporary 3 4M"
    for seed in 1 2 3; do
        reach "$seed"
        await on_node 0 status_is '.totals.pending_bytes == 0'
        stat "$BED/mnt0/temporary" >/dev/null
        on_node 1 spillway wait "$BED/mnt1/final"
        assert_holds "$BED/brick/final" "$seed:4M"
        release "$seed"
    done
    finish_job
    assert_reported deferred 3
    assert_no_ledger "$BED/brick"
}

@test "after a detached job, another mount sees the file pending and can wait for it" {
    bed_up 3
    export NODES=2
    start_paused_nodes
    SPILLWAY_CLOSE=detach steps "create out" "interleave 1 0 1M 1" "interleave 2 4M 4K 512" close
    assert_reported staged_bytes '12 * MIB'
    run -3 spillway status "$BED/mnt2/out"
    [[ $output == *pending* && ! -s $BED/brick/out ]]
    run -0 spillway wait "$BED/mnt2/out"
    assert_holds "$BED/mnt2/out" 1:4M 2:8M
    run -0 spillway status "$BED/mnt2/out"
    assert_no_ledger "$BED/brick"
}

@test "a file system that fills after the close makes the job exit non-zero under either MPI" {
    bed_up 2 --size 2M
    start_paused_nodes
    for MPI in mpich openmpi; do
        need_mpi
        run ! steps "create $MPI" "interleave 1 0 1M 1" close barrier "@0 mark $MPI.closed"
        [[ -e $MPI.closed && $status != 124 ]]
        [[ $output == *"/$MPI"*"No space left on device"* ]]
        bed_resize 16M
        for node in 0 1; do on_node "$node" spillway recover; done
        assert_holds "$BED/brick/$MPI" 1:4M
        rm "$BED/mnt0/$MPI"
        await bed_resize 2M 2>/dev/null
    done
}

@test "PnetCDF clobbers a file that is still pending" {
    use_client pnetcdf
    bed_up 2 --mode strict
    start_paused_nodes
    same_as_native clobber
}

@test "netCDF-4 reopens a file that is still pending" {
    use_client netcdf4
    bed_up 2 --mode strict
    start_paused_nodes
    SPILLWAY_SYNC=local same_as_native reopen
}

@test "Fortran's open, inquire and rename wait, under either MPI" {
    start_paused_nodes
    for MPI in mpich openmpi; do
        [[ $(mpi_variable MPIFC) ]] || skip "$MPI has no Fortran compiler"
        mkdir "$WORK/$MPI"
        cd "$WORK/$MPI"
        "$(mpi_variable MPIFC)" "$CLIENTS/guards.f90" -o guards
        staged 2 ./guards
        [[ $(<replaced) == short && $(stat -c %s replaced) == 5 ]]
    done
    assert_reported staged_bytes '2 * 4 * 2 * 16384'
    assert_no_ledger
}

@test "Python's file functions wait" {
    need_python mpi4py
    start_paused_nodes
    run -0 staged 2 /usr/bin/python3 "$CLIENTS/guards.py"
    ((${#lines[@]} == 11))
    assert_reported staged_bytes '11 * 4 * 120 * 600'
    assert_no_ledger
}

# trace_guards native|staged: prints the system calls on files that each POSIX call makes.
trace_guards() {
    mkdir "$WORK/$1"
    cd "$WORK/$1" || return
    "$1" 1 strace -o "$WORK/$1.trace" -e trace=%file,%desc "$(program clients/guards)" -u relative \
        >/dev/null
    # The kernel answers getcwd, and what is asked of /proc, without any other file system.
    sed -n '/call-begins/,/call-ends/p' "$WORK/$1.trace" | grep -Ev '^getcwd|"/proc/' | cut -d '(' -f 1
}

@test "with a file pending, a POSIX call on another file makes no further call on a file system" {
    command -v strace >/dev/null || skip "strace is not installed"
    export NODES=1
    start_paused_nodes
    (trace_guards native) >native.calls
    (trace_guards staged) >staged.calls
    assert_staged
    grep -qx statx native.calls
    diff native.calls staged.calls
}
