#!/usr/bin/env bats
# The model test on a file system whose locks are not trusted, so that nothing is leased or sieved.

load ../../support/helpers
load ../../support/clients
load ../../support/faults
load ../../support/model

setup() {
    faults_setup
    rules "remote statfs $WORK/pfs*"
    cd pfs || return
}

model_without_locks() {
    local count=${MODEL_SEEDS:-10}
    start_nodes "$FAULTY"
    PRELOAD=${FAULTY#*=} run_model $((${MODEL_FIRST:-1} + (BATS_TEST_NUMBER - 1) * count)) "$count"
    (($(reported leased_bytes) == 0 && $(reported direct.independent) > 0 && $(reported deferred) > 0))
}

@test "the model without locks, on 2 nodes" {
    NODES=2 model_without_locks
}

@test "the model without locks, on 4 nodes" {
    NODES=4 model_without_locks
}
