# Every kind of test bed behind one interface, for bats. Load it after helpers and clients.
#
#   strict, caching   GlusterFS in that mode
#   ceph              CephFS
#   nfs4.2, nfs3      kernel NFS, in a guest with two nodes. One bed serves both versions
#
#   KIND      one of those
#   SERVERS   the folder that the bed's script was given
# shellcheck shell=bash disable=SC2030,SC2031 # leave_folder runs in the subshell

bed_script() {
    case $KIND in
    strict | caching) "$ROOT/scripts/pfs-bed" "$1" "$SERVERS" "${@:2}" ;;
    ceph) "$ROOT/scripts/ceph-bed" "$1" "$SERVERS" "${@:2}" ;;
    nfs4.2 | nfs3) "$ROOT/scripts/nfs-bed" "$1" "$SERVERS" "${@:2}" ;;
    *) echo "no such kind of bed: $KIND" >&2 && return 2 ;;
    esac
}

only_in_soak() { [[ ${BED_SOAK-} ]] || skip "too slow for every run: make soak-bed has it"; }

# servers_up KIND NODES: for one test, or from setup_file for all. Only root gets a bed.
servers_up() {
    ((EUID == 0)) || return 0
    KIND=$1 SERVERS=$(realpath "$BATS_FILE_TMPDIR")/servers
    export KIND SERVERS NODES=$2
    case $KIND in
    nfs*) bed_script up ;;
    ceph) bed_script up --nodes $((NODES + 1)) ;;
    *) bed_script up --nodes "$NODES" --mode "$KIND" ;;
    esac
}

servers_down() {
    [[ ${SERVERS-} ]] || return 0
    bed_script down
    unset SERVERS
}

# enter_bed FOLDER: lays BED out as bed_up does, with links to that folder of the file system.
# Ceph keeps no plain files, so there the brick is a mount that no node uses.
enter_bed() {
    local node mounts=$SERVERS/mnt brick=$SERVERS/brick
    [[ $KIND != ceph ]] || brick=$mounts$NODES
    [[ $KIND != nfs* ]] || mounts=/$KIND/mnt brick=/export
    BED=$WORK/bed
    export MOUNTS=$BED/mnt
    mkdir -p "$BED"
    for ((node = 0; node < NODES; node++)); do
        mkdir -p "$mounts$node/$1"
        ln -sfn "$mounts$node/$1" "$MOUNTS$node"
    done
    ln -sfn "$brick/$1" "$BED/brick"
}

# in_folder FOLDER COMMAND...: with spools of that name too, which outlast it. Its daemons do not.
in_folder() (
    WORK=$WORK/$1
    export REPORT=$WORK/report.jsonl SPILLWAY_REPORT=$WORK/report.jsonl
    export SPILLWAY_SPOOL=$WORK/spool MARKS=$WORK
    STARTED=()
    mkdir -p "$WORK"
    cd "$WORK" || exit
    trap 'leave_folder $?' EXIT
    enter_bed "$1"
    "${@:2}"
)

leave_folder() {
    local pid
    for pid in "${STARTED[@]}"; do kill_tree "$pid"; done
    kill_daemons "$WORK"
    (($1 == 0)) || find "$WORK" -xdev -name 'daemon*.log' -size +0 -exec tail -v -n 30 {} +
} 2>/dev/null

# in_guest COMMAND...: runs a function of the test in the NFS bed's guest, where bats itself would
# be slow. It gets the test's other functions and its settings, and a WORK on the guest's disk.
in_guest() {
    local name script
    script=$(mktemp "$SERVERS/share/script.XXXXXX")
    {
        for name in $(compgen -A function -X '@(bats|test)_*'); do declare -f "$name"; done
        for name in ROOT BUILD BATS_FILE_TMPDIR KIND SERVERS NODES RANKS PLACEMENT MPI MIB CLIENT \
            SUFFIX UNSTAGED CASE FILES CLIENTS_SYNC PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS; do
            declare -p "$name" 2>/dev/null || :
        done
        # Natively too, a file that one NFS client has unlinked is stale on the others.
        echo LEFT_OUT=names
        # shellcheck disable=SC2016 # for the guest
        printf '%s\n' 'WORK=/ssd JOB_SECONDS=900 AWAIT_SECONDS=300' \
            'trap '\''echo "failed in ${FUNCNAME[*]}: $BASH_COMMAND" >&2'\'' ERR' "${*@Q}"
    } >"$script"
    (cd / && bed_script run bash -eE "$script")
}

# on_bed_in FOLDER COMMAND...: runs a function where the bed's mounts are. What it sets is lost.
on_bed_in() {
    ((EUID == 0)) || skip "the test bed needs root"
    if [[ $KIND == nfs* ]]; then in_guest in_folder "$@"; else in_folder "$@"; fi
}

# on_bed COMMAND...: the same, in a new folder.
on_bed() { on_bed_in "$KIND-$SRANDOM" "$@"; }

# client_on_bed NAME SCENARIO...: same_as_native, whose reference is written outside any guest.
client_on_bed() {
    use_client "$1"
    write_natively "${@:2}"
    on_bed same_as_native "${@:2}"
}
