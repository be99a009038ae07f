# Shared by the tests of rename = defer. Load it after helpers, clients and faults. A job writes
# checkpoint 3 to "new", renames it over checkpoint 2 in "final", and deletes checkpoint 1 in "old".
# shellcheck shell=bash disable=SC2034

CHECKPOINT=("create new" "interleave 3 0 1M 2" close)
PLAN=("@0 rename new final" "@0 remove old")

defer_setup() {
    faults_setup
    export NODES=2 RANKS=2 SPILLWAY_OVERLAP=enable
    write_older_checkpoints
}

write_older_checkpoints() {
    "$BUILD/tests/clients/pattern" 1:4M >old
    "$BUILD/tests/clients/pattern" 2:4M >final
}

assert_as_before() {
    assert_holds old 1:4M
    assert_holds final 2:4M
    [[ -e new ]]
}

assert_as_planned() {
    assert_holds final 3:4M
    [[ ! -e old && ! -e new ]]
    await assert_no_ledger 2>/dev/null
}

# leave_plan [STEP...]: a job takes these steps, or PLAN, and ends with all of it pending.
leave_plan() {
    (($#)) || set -- "${PLAN[@]}"
    SPILLWAY_CLOSE=detach steps "${CHECKPOINT[@]}" "$@"
    assert_as_before
}
