#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# Real clients on a bed, each node with its own mount and spool. Each file must equal that of a
# run without Spillway on a local disk. `make soak-bed` runs the whole matrix; see bed_matrix.

load ../../support/helpers
load ../../support/clients
load ../../support/bed
load ../../support/bed_kinds
load ../../support/bed_matrix

HDF5=(contiguous chunked fill independent compressed small)
H5PY=(collective defaults compressed alone)
NETCDF4=(fixed records compressed reopen)
PNETCDF=(fill redef independent nonblocking clobber)

@test "HDF5 across mounts" {
    UNSTAGED=independent client_matrix hdf5 "${HDF5[@]}"
}

@test "HDF5 under Open MPI across mounts" {
    export MPI=openmpi
    UNSTAGED=independent client_matrix hdf5 "${HDF5[@]}"
}

@test "h5py across mounts" {
    UNSTAGED=defaults client_matrix h5py "${H5PY[@]}"
}

@test "netCDF-4 across mounts" {
    client_matrix netcdf4 "${NETCDF4[@]}"
}

@test "PnetCDF across mounts" {
    client_matrix pnetcdf "${PNETCDF[@]}"
}

@test "LAMMPS on a bed that buffers writes" {
    need_lammps
    bed_up 2
    run_lammps staged
    assert_lammps_dumps "$BED/brick"
    assert_staged
    assert_no_ledger "$BED/brick"
}

@test "ranks race for the shared pointer after an ordered write, on a bed that buffers writes" {
    bed_up 2
    PLACEMENT=turn staged 3 "$(program forms)" race_after_ordered
    assert_staged $((2 * 3 * 8))
    assert_no_ledger "$BED/brick"
}

@test "clients that sync as MPI asks, on a bed that buffers writes" {
    export CLIENTS_SYNC=1 SPILLWAY_FLUSH=onclose
    bed_up 2
    use_client hdf5
    UNSTAGED=independent same_as_native "${HDF5[@]}"
    use_client netcdf4
    same_as_native fixed compressed
    use_client pnetcdf
    same_as_native "${PNETCDF[@]}"
    use_client h5py
    UNSTAGED=defaults same_as_native "${H5PY[@]}"
}
