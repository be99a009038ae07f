#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# Two nodes on CephFS. `make soak-bed` runs every client and more seeds.

load ../../support/helpers
load ../../support/clients
load ../../support/model
load ../../support/bed_kinds
load ../../support/bed_cases

export RANKS=2

setup_file() { servers_up ceph 2; }
teardown_file() { servers_down; }

@test "CephFS: writes, reads and sizes keep their order" {
    need_mpi
    on_bed cache_cases
}

@test "CephFS: the same under Open MPI" {
    only_in_soak
    export MPI=openmpi
    need_mpi
    on_bed cache_cases
}

@test "CephFS: another node sees that a file is pending" {
    need_mpi
    on_bed pending_file_seen_from_afar
}

@test "CephFS: locks prove that a job is dead" {
    need_mpi
    on_bed job_is_killed
}

@test "CephFS: the model" {
    need_mpi
    on_bed run_model 5001 3
}

overwrite_own_bytes() {
    steps "create out" "@0 put 1 0 1M" "@0 put 2 512K 1M" barrier "@1 get 2 512K 1M" close
    assert_reported direct.independent '2 * MIB'
}

@test "CephFS: independent writes take no leases, which its server would garble" {
    need_mpi
    on_bed overwrite_own_bytes
}

@test "CephFS: HDF5" {
    client_on_bed hdf5 contiguous chunked fill small
}

@test "CephFS: netCDF-4" {
    only_in_soak
    client_on_bed netcdf4 fixed records
}

@test "CephFS: PnetCDF" {
    only_in_soak
    client_on_bed pnetcdf fill redef nonblocking
}
