#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# Two nodes on GlusterFS mounts that cache. `make soak-bed` runs every client and more seeds.

load ../../support/helpers
load ../../support/clients
load ../../support/model
load ../../support/bed_kinds
load ../../support/bed_cases

export RANKS=2

setup_file() { servers_up caching 2; }
teardown_file() { servers_down; }

@test "caching GlusterFS: writes, reads and sizes keep their order" {
    need_mpi
    on_bed cache_cases
}

@test "caching GlusterFS: the same under Open MPI" {
    export MPI=openmpi
    need_mpi
    on_bed cache_cases
}

@test "caching GlusterFS: another node sees that a file is pending" {
    need_mpi
    on_bed pending_file_seen_from_afar
}

@test "caching GlusterFS: the model" {
    need_mpi
    on_bed run_model 6001 3
}

@test "caching GlusterFS: HDF5" {
    client_on_bed hdf5 contiguous chunked fill small
}

@test "caching GlusterFS: netCDF-4" {
    client_on_bed netcdf4 fixed records
}

@test "caching GlusterFS: PnetCDF" {
    client_on_bed pnetcdf fill redef nonblocking
}

@test "caching GlusterFS: h5py reads no page that a drain left" {
    UNSTAGED=defaults RANKS=5 client_on_bed h5py collective defaults
}

@test "caching GlusterFS: locks prove that a job is dead" {
    need_mpi
    on_bed job_is_killed
}
