# Shared by the tests of faults. Load it after helpers and clients/clients.
#
#   FILE    the target: pfs/out
#   FAULTS  the rules of tests/programs/preloads/faults.c, which `rules` sets
# shellcheck shell=bash

# shellcheck disable=SC2034
FAULTY=LD_PRELOAD=$BUILD/tests/preloads/faults.so

faults_setup() {
    common_setup
    need_mpi
    mkdir pfs
    export FAULTS=$WORK/faults FILE=$WORK/pfs/out
}

setup() { faults_setup; }

# rules [RULE...]: replaces the rules, and forgets the counts and the hits.
rules() {
    printf '%s\n' "$@" >"$FAULTS.next"
    rm -f "$FAULTS".{0..3} "$FAULTS".{hits,writes}
    mv "$FAULTS.next" "$FAULTS"
}

was_hit() { [[ -s $FAULTS.hits ]]; }

# job STEP...: a staged run of tests/programs/mpi/fault_job.c on RANKS ranks.
job() { staged "${RANKS:-2}" "$(program fault_job)" "$@"; }

# begin_job STEP...: the same in the background, for `reach`, `release` and `finish_job`.
begin_job() {
    background job "$@" >"$WORK/job.out" 2>&1
    export JOB=$!
}

# elsewhere COMMAND...: on another node that mounts the file system.
elsewhere() { NODES=1 SPILLWAY_SPOOL=$WORK/elsewhere "$@"; }

folder() { echo "$SPILLWAY_SPOOL/spillway-$EUID-$HOSTNAME"; }

# start_keeper: an on-demand keeper whose daemons obey the rules.
start_keeper() { env "$FAULTY" spillwayd --on-demand "$(folder)" 3>&-; }

kill_nodes() {
    local pid
    for pid in "${DAEMONS[@]}"; do kill_tree "$pid"; done
}

# abandon STEP...: a job takes these steps and is killed, with its data pending on paused nodes.
abandon() {
    start_paused_nodes "$FAULTY"
    run job "$@" mark written die
    rmdir "$WORK/written"
    await each_node status_is '.files | all(.ranks == 0)'
}

# strand STEP...: the same, and then the daemons are killed too.
strand() {
    abandon "$@"
    kill_nodes
}

# file_is JQ-CONDITION: holds for the newest file of this node's daemon.
file_is() { status_is ".files[-1] | $1"; }

await_state() { await file_is ".state == \"$1\""; }

# assert_says TEXT...: the output of `run` has each of them.
assert_says() {
    local text
    for text; do
        # shellcheck disable=SC2154
        [[ $output == *"$text"* ]] || {
            echo "\"$text\" is not in: $output" >&2
            return 1
        }
    done
}

# assert_all_fail STEP CLASS: on every rank, by the output of `run`.
assert_all_fail() {
    local rank
    for ((rank = 0; rank < ${RANKS:-2}; rank++)); do assert_says "rank $rank: $1: $2"; done
}

# Nothing of any file is left in a spool, or beside the target.
is_tidy() { [[ -z $(find "$WORK" -regex '.*/\(files\|logs\)/[^/]*' -o -path '*/pfs/.*') ]]; }

# assert_whole SEED:LENGTH...: the target is exactly that, and nothing says otherwise.
assert_whole() {
    assert_holds "$FILE" "$@"
    await is_tidy
}

# assert_aborted SEED:LENGTH...: the same, but its job never closed it. It is then accepted.
assert_aborted() {
    await verdict_is aborted
    assert_holds "$FILE" "$@"
    elsewhere spillway recover --force "$FILE"
    await is_tidy
}

# verdict_is STATE [PATH]: what any machine says of the target.
verdict_is() { [[ $({ elsewhere spillway status --json "${2:-$FILE}" || :; } | jq -r .state) == "$1" ]]; }

# assert_marked: the target counts as incomplete, and a reader gets an error.
assert_marked() {
    run -1 elsewhere spillway status "$FILE"
    assert_says incomplete
    run -1 elsewhere job inspect "$FILE"
    assert_all_fail inspect MPI_ERR_
}

# patch_bytes FILE OFFSET: overwrites the file there with the standard input.
patch_bytes() { dd of="$1" bs=64K seek="$2" oflag=seek_bytes conv=notrunc status=none; }

# flip_bit FILE OFFSET
flip_bit() {
    local byte
    byte=$(od -An -tu1 -j "$2" -N 1 "$1")
    printf '%b' "\\x$(printf %x $((byte ^ 1)))" | patch_bytes "$@"
}
