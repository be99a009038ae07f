#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test is meant to be a subshell
# Two nodes on kernel NFS. `make soak-bed` runs every client and more seeds.

load ../../support/helpers
load ../../support/clients
load ../../support/model
load ../../support/bed_kinds
load ../../support/bed_cases

export RANKS=2

setup_file() { servers_up nfs4.2 2; }
teardown_file() { servers_down; }

@test "NFS 4.2: writes, reads and sizes keep their order" {
    need_mpi
    on_bed cache_cases
}

@test "NFS 4.2: the same under Open MPI" {
    only_in_soak
    export MPI=openmpi
    need_mpi
    on_bed cache_cases
}

@test "NFS 3: writes, reads and sizes keep their order" {
    only_in_soak
    need_mpi
    KIND=nfs3 on_bed cache_cases
}

@test "NFS 3: the same under Open MPI" {
    export MPI=openmpi
    need_mpi
    KIND=nfs3 on_bed cache_cases
}

@test "NFS 4.2: another node sees that a file is pending" {
    need_mpi
    on_bed pending_file_seen_from_afar
}

@test "NFS 3: another node sees that a file is pending, under Open MPI" {
    only_in_soak
    export MPI=openmpi
    need_mpi
    KIND=nfs3 on_bed pending_file_seen_from_afar
}

write_nothing_then_all() {
    JOB_SECONDS=120 staged 2 "$(program extremes)" empty_with_gaps
    assert_staged
}

@test "NFS 4.2: an empty write whose type has gaps leaves no lock behind" {
    need_mpi
    on_bed write_nothing_then_all
}

@test "NFS 4.2: locks prove that a job is dead" {
    only_in_soak
    need_mpi
    on_bed job_is_killed
}

@test "NFS 3: the model" {
    only_in_soak
    need_mpi
    KIND=nfs3 on_bed run_model 7001 2 2
}

@test "NFS 4.2: HDF5" {
    only_in_soak
    client_on_bed hdf5 contiguous chunked
}

@test "NFS 3: netCDF-4" {
    only_in_soak
    KIND=nfs3 client_on_bed netcdf4 fixed records
}

@test "NFS 4.2: PnetCDF" {
    only_in_soak
    client_on_bed pnetcdf fill redef
}
