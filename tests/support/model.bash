# Runs the model test, for bats. Load it after helpers. It heeds NODES, PLACEMENT and MOUNTS, and
# leaves out the groups of steps in LEFT_OUT. With BIDS, most writes bid for leases.
# shellcheck shell=bash

# model_job PART FIRST-SEED COUNT [RANKS]. A call that waits out the timeout counts as a hang.
model_job() {
    local status=0 timeout=10min
    # Many bids are lost, each after a thousandth of it.
    [[ ! ${BIDS-} ]] || timeout=1min
    SPILLWAY_TIMEOUT=$timeout PRELOAD="$BUILD/tests/preloads/nap.so ${PRELOAD-}" \
        JOB_SECONDS=$((120 + 5 * $3)) staged "${4:-4}" "$(program model)" -n "${NODES:-1}" \
        -x "${LEFT_OUT-}" -p "$1" ${BIDS:+-b} "$2" "$3" >"$WORK/model.out" 2>&1 || status=$?
    cat "$WORK/model.out"
    [[ $status == 0 || $1 == leave ]]
    grep -qx "$3 seeds from $2: no difference" "$WORK/model.out"
}

# run_model FIRST-SEED COUNT [RANKS]
run_model() {
    model_job whole "$@"
    assert_staged
    assert_no_ledger "${MOUNTS:+${MOUNTS}0}"
}
