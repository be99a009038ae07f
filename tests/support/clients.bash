# Runs the programs of this folder from bats. Load it after helpers.
# shellcheck shell=bash

export MARKS=${BATS_TEST_TMPDIR-}
export PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1
CLIENTS=$ROOT/tests/programs/clients
export MIB=$((1 << 20))

# Scripted jobs: see steps.c

# steps STEP...: a staged job of RANKS ranks.
steps() { staged "${RANKS:-4}" "$(program clients/steps)" "$@"; }

# start_job STEP...: the same in the background, with its output in job.out.
start_job() {
    background steps "$@" >"$WORK/job.out" 2>&1
    JOB=$!
}

held_or_ended() { [[ -e $WORK/$1 ]] || is_gone "$JOB"; }

# reach NAME and release NAME: wait until the job is at the step "hold NAME", and let it go on.
reach() {
    await held_or_ended "$1" || :
    [[ -e $WORK/$1 ]] || {
        cat "$WORK/job.out"
        return 1
    }
}

release() { mkdir "$WORK/$1.go"; }

# finish_job: waits for the job and returns its status.
finish_job() {
    local status=0
    wait "$JOB" || status=$?
    cat "$WORK/job.out"
    return "$status"
}

# assert_holds FILE SEED:LENGTH...: the file is exactly those stretches of the steps' pattern.
assert_holds() { "$BUILD/tests/clients/pattern" "${@:2}" | cmp - "$1"; }

assert_reported() {
    local found
    found=$(reported "$1")
    ((found == $2)) || {
        echo "$1 is $found, not $(($2)), in: $(<"$REPORT")" >&2
        return 1
    }
}

# Nodes

# start_nodes [VARIABLE=VALUE...]: a daemon for each of NODES. Their pids are in DAEMONS.
start_nodes() {
    local node
    DAEMONS=()
    for ((node = 0; node < ${NODES:-1}; node++)); do
        at_node "$node" start_daemon "$@"
        DAEMONS+=("$DAEMON")
    done
}

# As on_node, but a single node has the spool itself.
at_node() { if ((${NODES:-1} > 1)); then on_node "$@"; else "${@:2}"; fi; }

each_node() {
    local node
    for ((node = 0; node < ${NODES:-1}; node++)); do at_node "$node" "$@" || return; done
}

start_paused_nodes() {
    start_nodes "$@"
    each_node spillway pause >/dev/null
}

# total FIELD: one of the totals of this spool's daemon.
total() { { spillway status --json || :; } | jq ".totals.$1"; }

total_of_nodes() { each_node total "$1" | jq -s add; }

# Real clients: see client.h

need_python() {
    MPI=openmpi
    need_mpi
    H5PY_ALWAYS_USE_MPI='' /usr/bin/python3 -c \
        'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' "$1" ||
        skip "$1 is not installed"
}

# use_client NAME: sets CLIENT (the command), SUFFIX (of its files) and, for a client that exists
# for one MPI only, MPI.
use_client() {
    case $1 in
    hdf5) SUFFIX=h5 ;;
    netcdf4) SUFFIX=nc4 MPI=openmpi ;;
    pnetcdf) SUFFIX=nc MPI=openmpi ;;
    h5py) SUFFIX=hdf ;;
    mpi4py) SUFFIX=raw ;;
    petsc4py)
        # Debian puts it on Python's path only with PETSc's far larger development package.
        SUFFIX=petsc PYTHONPATH=$(echo /usr/lib/petscdir/*/*-real/lib/python3/dist-packages)
        export PYTHONPATH
        ;;
    esac
    if [[ -e $CLIENTS/$1_client.py ]]; then
        need_python "$1"
        CLIENT=(/usr/bin/python3 "$CLIENTS/$1_client.py")
    else
        need_mpi
        CLIENT=("$(program "clients/$1")")
        [[ -x ${CLIENT[0]} ]] || skip "$1 is not installed for $MPI"
    fi
}

# write_natively SCENARIO...: sets REFERENCE to a folder with what the client writes without
# Spillway, checked value by value. The tests of a bats file share it.
write_natively() {
    local key="${CLIENT[*]} $MPI ${RANKS-} ${CLIENTS_SYNC-} $*"
    REFERENCE=$BATS_FILE_TMPDIR/native-$(cksum <<<"$key" | tr ' ' -)
    [[ ! -e $REFERENCE/checked ]] || return 0
    mkdir -p "$REFERENCE"
    (cd "$REFERENCE" && native "${RANKS:-4}" "${CLIENT[@]}" write "$@" &&
        native 1 "${CLIENT[@]}" check "$@" && touch checked)
}

# reported_for NAME FIELD: as `reported`, for the files of that name only.
reported_for() {
    jq -s --arg name "/$1" "map(select(.path // \"\" | endswith(\$name)) | .$2 // 0) | add // 0" \
        "$REPORT"
}

# same_as_native SCENARIO...: the client writes the same files with Spillway, and stages some of
# each, except for the scenarios in UNSTAGED. On a bed the files are read from the server's brick.
same_as_native() {
    local scenario file folder=${BED:+$BED/brick}
    write_natively "$@"
    rm -f "$REPORT"
    staged "${RANKS:-4}" "${CLIENT[@]}" write "$@"
    for scenario; do
        file=$scenario.$SUFFIX
        if [[ $scenario == compressed || $scenario == reopen ]]; then
            # Even two native runs differ here, in bytes that hold no data.
            (($(stat -c %s "$REFERENCE/$file") == $(stat -c %s "${folder:-$WORK}/$file")))
            cmp -s "$REFERENCE/$file" "${folder:-$WORK}/$file" ||
                (cd "${folder:-$WORK}" && native 1 "${CLIENT[@]}" check "$scenario")
        else
            cmp "$REFERENCE/$file" "${folder:-$WORK}/$file"
        fi
        if [[ " ${UNSTAGED-} " != *" $scenario "* ]]; then
            (($(reported_for "$file" staged_bytes) > 0)) || {
                echo "nothing of $scenario was staged: $(<"$REPORT")" >&2
                return 1
            }
        fi
    done
    assert_no_ledger "${folder:-$WORK}"
}

need_lammps() {
    MPI=openmpi
    need_mpi
    command -v lmp >/dev/null || skip "LAMMPS is not installed"
}

# run_lammps native|staged: runs lammps.in in the working directory, or on the bed's mounts.
run_lammps() {
    awk -f "$CLIENTS/lammps.awk" >"$WORK/atoms.data"
    "$1" "${RANKS:-4}" lmp -in "$CLIENTS/lammps.in" -var atoms "$WORK/atoms.data" \
        -log none -screen none
}

# assert_lammps_dumps FOLDER. The late dumps also prove the restart file, which they come from.
assert_lammps_dumps() {
    awk -v steps="0 4 8 12" -f "$CLIENTS/lammps.awk" | cmp - "$1/early.mpiio"
    awk -v steps=12 -f "$CLIENTS/lammps.awk" | cmp - "$1/late.12.mpiio"
    awk -v steps=16 -f "$CLIENTS/lammps.awk" | cmp - "$1/late.16.mpiio"
}

# Closing early

# rename_checkpoints FOLDER: a job writes five checkpoints under one temporary name and renames each
# to "final", while a program without Spillway keeps reading FOLDER/final.
rename_checkpoints() {
    local seed watcher job=()
    background "$BUILD/tests/clients/watch_whole" "$1/final" 4M 5 >"$WORK/seen"
    watcher=$!
    for seed in {1..5}; do
        job+=("create temporary" "interleave $seed 0 1M 1" close "@0 rename temporary final"
            "hold $seed")
    done
    SPILLWAY_CLOSE=finalize start_job "${job[@]}"
    for seed in {1..5}; do
        reach "$seed"
        AWAIT_SECONDS=20 await grep -qx "$seed" "$WORK/seen" || cat "$WORK/seen"
        release "$seed"
    done
    finish_job
    wait "$watcher"
    assert_holds "$1/final" 5:4M
    assert_reported staged_bytes '5 * 4 * MIB'
    jq -se 'map(select(.path)) | all(.close == "finalize" and .nodes == 2)' "$REPORT"
    assert_no_ledger "$1"
}
