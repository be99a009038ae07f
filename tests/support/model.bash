# Runs the model test, for bats. Load it after helpers. It heeds NODES, PLACEMENT and MOUNTS.
# shellcheck shell=bash

# run_model FIRST-SEED COUNT [RANKS]
run_model() {
    local status=0
    PRELOAD="$BUILD/tests/preloads/nap.so ${PRELOAD-}" JOB_SECONDS=$((120 + 5 * $2)) \
        staged "${3:-4}" "$(program model)" -n "${NODES:-1}" "$1" "$2" >"$WORK/model.out" 2>&1 ||
        status=$?
    cat "$WORK/model.out"
    ((status == 0))
    grep -qx "$2 seeds from $1: no difference" "$WORK/model.out"
    assert_staged
    assert_no_ledger "${MOUNTS:+${MOUNTS}0}"
}
