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

# One rank's window ends 28 bytes past the file, while the other rank writes the next window.
sieves_at_a_growing_end() {
    local i job=()
    for i in {1..100}; do
        job+=("create $i" "@0 put 1 0 2M" barrier "get 1 0 2M" "view 0 100" "weave 2 0 8000" barrier
            "weave 2 8000 12 singly" "view 0 100" "weave 2 8012 7988" "view 0" "get 2 0 3200000" close)
        ((i % 20 == 0)) || continue # mpiexec crashes on some 1,000 arguments
        JOB_SECONDS=300 steps "${job[@]}"
        job=()
    done
    for i in {1..100}; do assert_holds "$BED/brick/$i" 2:3200000; done
}

@test "CephFS: a sieve keeps the bytes at the end of a file that another node extends" {
    only_in_soak
    need_mpi
    on_bed sieves_at_a_growing_end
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

ring_through_the_same_mount() {
    NODES=1 on_node 0 start_paused_nodes
    NODES=1 SPILLWAY_CLOSE=detach on_node 0 staged 1 "$(program clients/steps)" "create out" \
        "put-all 1 0 1M" close
    assert_staged "$MIB"
    on_node 1 spillway wait --timeout=20s "${MOUNTS}0/out"
    assert_holds "$BED/brick/out" 1:1M
}

@test "CephFS: a daemon hears a bell that is rung through its own mount" {
    need_mpi
    on_bed ring_through_the_same_mount
}

read_around_a_direct_drain() {
    NODES=1 SPILLWAY_DRAIN=direct on_node 0 staged 1 "$(program clients/steps)" "create out" \
        "put 1 0 1M" sync "get 1 0 1M" "put 2 0 1M" sync "get 2 0 1M" close
    assert_staged $((2 * MIB))
}

@test "CephFS: a read after a drain with drain = direct finds its bytes" {
    need_mpi
    on_bed read_around_a_direct_drain
}
