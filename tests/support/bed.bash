# The GlusterFS test bed, for bats. Load it after helpers: it brings a teardown that takes the
# bed down. A file with a teardown of its own calls bed_teardown in place of common_teardown.
#
#   BED      the bed's folder, outside WORK. Node K's mount is $BED/mntK
# shellcheck shell=bash

need_bed() {
    ((EUID == 0)) || skip "the test bed needs root"
    command -v glusterfsd >/dev/null || skip "GlusterFS is not installed"
    [[ -c /dev/fuse ]] || skip "the test bed needs /dev/fuse"
}

# bed_up NODES [PFS-BED-OPTION...]: starts a bed, and has `staged` spread its ranks over it, each
# node with its own spool and, for relative names, its own mount. The test stays in WORK.
bed_up() {
    need_bed
    BED=$(realpath "$BATS_FILE_TMPDIR")/bed$BATS_TEST_NUMBER
    "$ROOT/scripts/pfs-bed" up "$BED" --nodes "$@"
    export NODES=$1 MOUNTS=$BED/mnt
}

bed_down() {
    [[ ${BED-} ]] || return 0
    "$ROOT/scripts/pfs-bed" down "$BED"
    unset BED NODES MOUNTS
}

# The bed goes first: a process that waits on a stalled mount cannot be killed until it has.
bed_teardown() {
    local status=0
    cd / && bed_down || status=$?
    common_teardown
    return "$status"
}

teardown() { bed_teardown; }

# bed_stall [K] and bed_resume [K]: freeze and thaw the server, or only node K's mount.
bed_stall() { kill -STOP "$(bed_pid "$@")"; }
bed_resume() { kill -CONT "$(bed_pid "$@")"; }
bed_pid() { if (($#)); then cat "$BED/client$1.pid"; else cat "$BED/server.pid"; fi; }

# bed_resize BYTES: the new size of a bed that was started with --size.
bed_resize() { mount -o "remount,size=$1" "$BED/brick"; }

# native_on_bed RANKS COMMAND...: as `native`, with the ranks in the mounts that `staged` uses.
native_on_bed() {
    native "$1" "$ROOT/tests/support/as-node" "$NODES" "${PLACEMENT:-block}" "$MOUNTS" "${@:2}"
}
