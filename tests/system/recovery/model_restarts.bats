#!/usr/bin/env bats
# The model test over two jobs: the first is killed with its files pending, closed or not. Some are
# renamed, all are copied, and other jobs go on in both. Each test takes MODEL_SEEDS seeds of its
# own, counted from MODEL_FIRST.

load ../../support/helpers
load ../../support/clients
load ../../support/model

setup() {
    common_setup
    need_mpi
    COUNT=${MODEL_SEEDS:-10}
    FIRST=$((${MODEL_FIRST:-1} + (BATS_TEST_NUMBER - 1) * COUNT))
    # With so few seeds, these groups might leave nothing pending.
    [[ ${MODEL_SEEDS-} ]] || LEFT_OUT=defer,leases
    mkdir pfs
}

# in_directory DIRECTORY COMMAND...
in_directory() {
    cd "$1" || return
    "${@:2}"
    cd "$WORK" || return
}

on_other_nodes() { SPILLWAY_SPOOL=$WORK/others "$@"; }

leave_files() {
    start_paused_nodes
    in_directory pfs model_job leave "$FIRST" "$COUNT" "$1"
    await each_node status_is '.files | all(.ranks == 0)'
    (($(total_of_nodes pending_bytes) > 0))
    [[ ${LEFT_OUT-} || $(find pfs -name '*.spillway-plan') ]]
}

files_in() { find "$1" -name '*.model' | sed 's/.model$//' | sort; }

tidy_up() {
    local file
    cp -a pfs copy
    for file in $(files_in pfs | sed -n '1~2p'); do
        [[ -e $file ]] || continue # its rename is deferred
        mv "$file" "$file.moved"
        mv "$file.model" "$file.moved.model"
    done
    for file in $(files_in .); do
        if SPILLWAY_SPOOL=$WORK/login spillway status "$file"; then cp "$file" "$file.complete"; fi
    done
}

# No log of the first job may be left over, or held.
assert_settled() {
    each_node spillway wait
    assert_staged
    assert_no_ledger
}

# moves_on RANKS OTHER-NODES OTHER-RANKS
moves_on() {
    leave_files "$1"
    tidy_up
    NODES=$2 on_other_nodes in_directory copy model_job copy "$FIRST" "$COUNT" "$3"
    NODES=$2 on_other_nodes in_directory pfs model_job resume "$FIRST" "$COUNT" "$3"
    assert_settled
}

# comes_back RANKS
comes_back() {
    leave_files "$1"
    kill_daemons "$WORK"
    tidy_up
    PLACEMENT=turn in_directory pfs model_job resume "$FIRST" "$COUNT" "$1"
    in_directory copy model_job copy "$FIRST" "$COUNT" "$1"
    assert_settled
}

@test "model: a job on one node, and then on two others" {
    moves_on 2 2 3
}

@test "model: a job on two nodes, and then on one other" {
    NODES=2 moves_on 3 1 2
}

@test "model: a job is killed with its daemon, and comes back to its node" {
    comes_back 2
}

@test "model: a job is killed with its daemons, and comes back to its two nodes" {
    NODES=2 comes_back 3
}

@test "model: the same with renames that are still deferred" {
    LEFT_OUT='' NODES=2 comes_back 3
}

@test "a copy is not called complete after its file was renamed unseen, and its name used again" {
    setfattr -n user.test pfs || skip "the file system has no extended attributes"
    export MPI=mpich # seed 16 makes other calls under Open MPI, and leaves no such file
    need_mpi
    LEFT_OUT=''
    NODES=2 start_paused_nodes
    NODES=2 in_directory pfs model_job leave 16 1 3
    NODES=2 await each_node status_is '.files | all(.ranks == 0)'
    await getfattr -n user.spillway.ledger "$(files_in pfs)"
    cp -a pfs copy
    run -1 spillway status "$(files_in copy)"
}
