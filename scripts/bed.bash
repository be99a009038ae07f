# What the scripts of the test beds share. Such a script sets `synopsis`, calls take_arguments, and
# has a function for each action but `down`.
#
#   action   the first argument
#   dir      the bed's folder. Each of its processes names it in its command line, and has its pid
#            in dir/NAME.pid
# shellcheck shell=bash

readonly bed=${0##*/}

# die MESSAGE [STATUS]
die() {
    echo "$bed: $1" >&2
    exit "${2:-1}"
}

# shellcheck disable=SC2154 # the script sets it
usage() { die "usage: $synopsis" 2; }

# take_arguments "OPTION..." ARGUMENT...: takes "up DIR [--OPTION VALUE]...", or another action
# and DIR alone. Each value goes into the variable that is named after its option.
take_arguments() {
    local known=" $1 " name
    (($# >= 3)) || usage
    action=$2
    dir=$(realpath -m "$3")
    shift 3
    while (($#)); do
        name=${1#--}
        [[ $action == up && $# -ge 2 && $1 =~ ^--[a-z]+$ && $known == *" $name "* ]] || usage
        printf -v "$name" %s "$2"
        shift 2
    done
    [[ $dir =~ ^[[:alnum:]/._+-]+$ ]] || die "DIR may hold only letters, digits and / . _ + -" 2
}

# check_nodes COUNT MOST
check_nodes() {
    if [[ ! $1 =~ ^[1-9][0-9]{0,2}$ ]] || (($1 > $2)); then
        die "--nodes takes a number from 1 to $2" 2
    fi
}

# Ends the script unless the action can go ahead.
check_access() {
    ((EUID == 0)) || die "must be run as root"
    [[ $action != down || -e $dir ]] || exit 0
    [[ $action == up || -e $dir/.$bed ]] || die "$dir is not a test bed"
}

# need_tools GROUP PROGRAM...: installs that group of packages.txt if a program is missing.
need_tools() {
    local tool
    for tool in "${@:2}"; do
        command -v "$tool" >/dev/null || "${BASH_SOURCE[0]%/*}/install-deps" "$1" >&2
        command -v "$tool" >/dev/null || die "$tool is missing: run scripts/install-deps $1"
    done
}

# Until `up` clears the trap, a failure shows the logs and takes the bed down.
make_folder() {
    mkdir "$dir"
    touch "$dir/.$bed"
    trap 'tail -n 5 "$dir"/*.log >&2 || :; down' EXIT
}

add_namespace() {
    touch "$dir/$1.ns"
    unshare --net="$dir/$1.ns" ip link set lo up
}

# Reads the mount table only, so a dead or stuck FUSE mount cannot block it.
mounted() { grep -qF " $1 " /proc/self/mounts; }
# Also true if the pid now belongs to some other process.
gone() { ! grep -qsaF "$dir/" "/proc/$1/cmdline"; }

# await COMMAND...: until it succeeds, for at most a minute, or `patience` seconds.
await() {
    local deadline=$((SECONDS + ${patience:-60}))
    until "$@"; do
        ((SECONDS <= deadline)) || return 1
        sleep 0.05
    done
}

await_mount() {
    await mounted "$dir/$1" || die "$1 was not mounted"
    timeout 30 stat -f "$dir/$1" >/dev/null || die "$1 does not answer"
}

# spawn NAME PROGRAM [ARG...]. Inherited descriptors are closed: a daemon that kept one would hold
# the caller's flock or pipe until `down`.
spawn() (
    for fd in /proc/self/fd/*; do
        fd=${fd##*/}
        if ((fd > 2)); then exec {fd}>&-; fi
    done
    setsid "${@:2}" </dev/null &>"$dir/$1.log" &
    echo $! >"$dir/$1.pid"
)

# stop PID-FILE...
stop() {
    local file pid
    for file; do
        [[ -s $file ]] || continue
        pid=$(<"$file")
        gone "$pid" || kill -KILL "$pid" 2>/dev/null || :
        await gone "$pid" || die "the process in $file ($pid) did not exit"
    done
}

down() {
    local point
    while read -r point; do
        umount --lazy --no-canonicalize "$point"
    done < <(awk -v under="$dir/" 'index($2, under) == 1 { print $2 }' /proc/self/mounts | tac)
    stop "$dir"/*.pid
    rm -rf --one-file-system "$dir"
}
