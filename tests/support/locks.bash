# Runs a scenario where locks cross nodes, and again where they do not. Load it after faults.
#
#   LOCKS  "yes" the first time, and empty the second
# shellcheck shell=bash disable=SC2034,SC2119,SC2120 # for helpers, and for the tests

# Nothing may wait this out, unless a test lowers it.
setup() {
    faults_setup
    export SPILLWAY_TIMEOUT=60min JOB_SECONDS=30 RANKS=2 PRELOAD=$BUILD/tests/preloads/faults.so
}

spillway() { LD_PRELOAD=$PRELOAD command spillway "$@"; }

# more_rules [RULE...]: as `rules`. With no locks, pfs is a FUSE mount that nobody knows.
more_rules() {
    if [[ $LOCKS ]]; then rules "$@"; else rules "$@" "remote statfs $WORK/pfs*"; fi
}

# both_ways FUNCTION [ARGUMENT...]
both_ways() {
    for LOCKS in yes ''; do
        echo "locks cross nodes: ${LOCKS:-no}"
        more_rules
        "$@"
        common_teardown
        STARTED=()
        cd "$WORK" && mkdir pfs
    done
}

# if_locks TEXT OTHER: the one that applies.
if_locks() { if [[ $LOCKS ]]; then echo "$1"; else echo "$2"; fi; }

# impatient COMMAND...: where only `timeout` can tell that a node is dead, with a short one.
impatient() { SPILLWAY_TIMEOUT=$(if_locks 60min 1s) "$@"; }

# leave_pending STEP...: a job of clients/steps closes early, and nothing drains unasked.
leave_pending() {
    start_paused_nodes "$FAULTY"
    SPILLWAY_CLOSE=detach steps "$@"
    (($(total_of_nodes pending_bytes) > 0))
}
