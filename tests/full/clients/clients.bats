#!/usr/bin/env bats
# Real clients on one node. Each file must equal that of a run without Spillway, whose values are
# checked. Where nothing drains unasked, every missing fence shows.

load ../../support/helpers
load ../../support/clients

# The array of the Python clients.
ARRAY_BYTES=$((4 * 120 * 600))

with_either_flush() {
    same_as_native "$@"
    SPILLWAY_FLUSH=onclose same_as_native "$@"
}

@test "h5py writes the same files" {
    use_client h5py
    with_either_flush collective defaults compressed alone
    (($(reported_for alone.hdf staged_bytes) >= ARRAY_BYTES))
}

@test "h5py's write_direct on one rank of two nodes needs no call from the others" {
    use_client h5py
    NODES=2 SPILLWAY_FLUSH=onclose same_as_native alone
    assert_staged "$ARRAY_BYTES"
    (($(reported fences) > 0))
}

@test "h5py and netCDF-4 stage their default, independent writes on two nodes" {
    local client direct
    for client in h5py netcdf4; do
        use_client $client
        # These pieces are under 512 KiB, which only an early close stages.
        SPILLWAY_CLOSE=finalize NODES=2 RANKS=2 same_as_native rows
        jq -se 'map(select(.path)) | all(.nodes == 2)' "$REPORT"
        direct=$(jq -s '[.[].direct[]?] | add // 0' "$REPORT")
        assert_staged $((19 * direct))
    done
}

@test "mpi4py writes the same files" {
    use_client mpi4py
    with_either_flush subarray overwrite ordered
    (($(reported_for subarray.raw staged_bytes) == ARRAY_BYTES))
    (($(reported_for overwrite.raw staged_bytes) == 5 * ARRAY_BYTES))
    (($(reported_for ordered.raw staged_bytes) == 2 * ARRAY_BYTES))
}

@test "netCDF-4 writes the same files" {
    use_client netcdf4
    with_either_flush fixed records compressed reopen
}

@test "PnetCDF writes the same files" {
    use_client pnetcdf
    with_either_flush fill redef independent nonblocking clobber
}

lammps_as_native() {
    need_lammps
    mkdir native
    (cd native && run_lammps native)
    assert_lammps_dumps native
    run_lammps staged
    assert_lammps_dumps .
    cmp native/restart.mpiio restart.mpiio
    assert_no_ledger
}

@test "LAMMPS writes the same dumps and restart file" {
    lammps_as_native
    (($(reported_for early.mpiio staged_bytes) == $(stat -c %s early.mpiio)))
    (($(reported_for restart.mpiio staged_bytes) > 0))
}

@test "LAMMPS restarts from a file that is still pending, with sync=local and an early close" {
    export NODES=2 SPILLWAY_SYNC=local SPILLWAY_CLOSE=finalize
    start_paused_nodes
    lammps_as_native
    (($(reported_for early.mpiio staged_bytes) > 0))
    (($(reported_for restart.mpiio staged_bytes) > 0))
    jq -se 'map(select(.staged_bytes > 0)) | all(.sync == "local" and .close == "finalize")' "$REPORT"
}
