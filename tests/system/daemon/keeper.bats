#!/usr/bin/env bats
# spillwayd's command line, and the keeper that a job starts on demand.

load ../../support/helpers

setup() {
    common_setup
    FOLDER=$SPILLWAY_SPOOL/spillway-$(id -u)-$(uname -n)
}

holder() { tr -d ' ' <"$FOLDER/$1.lock"; }

start_keeper() {
    "$@" spillwayd --on-demand "$FOLDER"
    KEEPER=$(holder keeper)
    DAEMON=$(holder daemon)
}

has_new_daemon() {
    local pid
    pid=$(holder daemon)
    [[ $pid && $pid != "$DAEMON" ]] && status_is ".daemon.pid == $pid" && DAEMON=$pid
}

# field PID NAME, of /proc/PID/status
field() { sed -n "s/^$2:[[:space:]]*//p" "/proc/$1/status"; }

is_asleep() { [[ $(field "$1" State) == S* ]]; }

serving_processes() { pgrep -f -c -- "^spillwayd --on-demand $FOLDER\$" || :; }

only_two_serve() { (($(serving_processes) == 2)); }

@test "spillwayd explains itself, and refuses what it does not know" {
    run -0 spillwayd --help
    [[ $output == *--service* ]]
    run -0 spillwayd --service --version
    [[ $output =~ ^spillwayd\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    run -2 spillwayd --servise
    [[ $output == *"unexpected argument '--servise'"* ]]
    run -2 spillwayd --on-demand
    run -2 spillwayd --service extra
    run -2 spillwayd --for-service "$FOLDER" 3>&-
    [[ ! -e $SPILLWAY_SPOOL ]]
}

@test "a bad setting stops a foreground daemon, but not one that a job starts" {
    printf '\nflush = "sometimes";\n' >site.conf
    export SPILLWAY_CONFIG=site.conf
    run -2 spillwayd
    [[ ${#lines[@]} == 1 && $output == *site.conf:2:*onclose* ]]
    start_keeper
    grep -q 'site.conf:2:' "$FOLDER/daemon.log"
}

@test "a second daemon for one spool exits 1, and a starter is content with the first" {
    start_daemon
    run -1 spillwayd
    [[ $output == *already* ]]
    spillwayd --on-demand "$FOLDER"
    status_is ".daemon.pid == $DAEMON"
    await flock -n "$FOLDER/keeper.lock" true
}

@test "the starter returns with a daemon that answers" {
    start_keeper
    status_is ".daemon.pid == $DAEMON and .daemon.on_demand"
    [[ $(field "$DAEMON" PPid) == "$KEEPER" ]]
}

@test "racing starters all succeed and leave one keeper and one daemon" {
    local starters=() pid
    for _ in {1..32}; do
        background spillwayd --on-demand "$FOLDER"
        starters+=($!)
    done
    for pid in "${starters[@]}"; do wait "$pid"; done
    await daemon_answers
    await only_two_serve
    [[ ! -s $FOLDER/daemon.log ]]
}

@test "the keeper replaces a killed daemon, again and again" {
    start_keeper
    for _ in {1..5}; do
        kill -KILL "$DAEMON"
        await has_new_daemon
    done
    [[ $(field "$DAEMON" PPid) == "$KEEPER" ]]
    [[ $(grep -c 'killed by signal 9' "$FOLDER/daemon.log") == 5 ]]
}

@test "the daemon outlives a killed keeper" {
    start_keeper env SPILLWAY_LOG=debug
    kill -KILL "$KEEPER"
    await is_gone "$KEEPER"
    spillway pause
    status_is ".daemon.pid == $DAEMON and .daemon.paused"
}

@test "both leave once the daemon has been idle" {
    start_keeper env SPILLWAY_IDLE=1s
    await is_gone "$DAEMON"
    await is_gone "$KEEPER"
    [[ ! -s $FOLDER/daemon.log ]]
}

@test "both leave when the folder is removed, and do not make it again" {
    start_keeper
    rm -rf "$SPILLWAY_SPOOL"
    await is_gone "$KEEPER"
    is_gone "$DAEMON"
    [[ ! -e $SPILLWAY_SPOOL ]]
}

@test "a daemon that crashes after its folder has gone is not replaced" {
    start_keeper
    kill -STOP "$DAEMON"
    rm -rf "$SPILLWAY_SPOOL"
    kill -KILL "$DAEMON"
    await is_gone "$KEEPER"
    [[ ! -e $SPILLWAY_SPOOL ]]
}

@test "SIGTERM to the keeper ends both" {
    start_keeper
    kill -TERM "$KEEPER"
    await is_gone "$KEEPER"
    is_gone "$DAEMON"
}

@test "SIGTERM to both, as a scheduler sends it, still lets the daemon drain" {
    need_mpi
    head -c 8M /dev/urandom >in
    start_keeper env SPILLWAY_BANDWIDTH=8M
    spillway pause
    SPILLWAY_CLOSE=detach staged 2 "$(program copy_in)" in out
    status_is '.totals.pending_bytes == 8388608'
    kill -TERM "$DAEMON"
    await test -s out
    kill -TERM "$KEEPER"
    await is_gone "$KEEPER"
    cmp in out
}

@test "an idle keeper never wakes" {
    start_keeper
    await is_asleep "$KEEPER"
    local before
    before=$(field "$KEEPER" voluntary_ctxt_switches)
    sleep 1.5 # the time observed, not a wait for something
    [[ $(field "$KEEPER" voluntary_ctxt_switches) == "$before" ]]
}

@test "a folder that is a link is refused, with one line on stdout" {
    mkdir -p "$SPILLWAY_SPOOL"
    mkdir -m 700 elsewhere
    ln -s "$WORK/elsewhere" "$FOLDER"
    run -1 --separate-stderr spillwayd --on-demand "$FOLDER"
    [[ ${#lines[@]} == 1 && $output == *"$FOLDER"* ]]
    [[ -z $(ls -A elsewhere) ]]
}

@test "a folder that others may enter is refused" {
    mkdir -p "$FOLDER"
    chmod 777 "$FOLDER"
    run -1 spillwayd --on-demand "$FOLDER"
    [[ $output == *"$FOLDER"* && -z $(ls -A "$FOLDER") ]]
}

@test "a folder that someone else made is refused" {
    ((EUID == 0)) || skip "only root can give a folder away"
    install -d -m 700 -o 61001 "$FOLDER"
    run -1 spillwayd --on-demand "$FOLDER"
    [[ $output == *"$FOLDER"* && -z $(ls -A "$FOLDER") ]]
}

@test "the starter passes on why the daemon could not start" {
    install -d -m 700 "$FOLDER" "$FOLDER/control"
    run -1 --separate-stderr spillwayd --on-demand "$FOLDER"
    [[ ${#lines[@]} == 1 && $output == *control* ]]
    await flock -n "$FOLDER/keeper.lock" true
}

@test "the rank's CPU binding is not inherited" {
    (($(nproc) > 1)) || skip "there is only one CPU"
    local all
    all=$(field $$ Cpus_allowed_list)
    start_keeper taskset -c "${all%%[-,]*}"
    [[ $(field "$DAEMON" Cpus_allowed_list) == *[-,]* ]]
}

@test "the rank's descriptors, session, directory and signals are not inherited" {
    local pid
    (
        trap '' TERM USR2
        spillwayd --on-demand "$FOLDER" <"$BATS_TEST_FILENAME" >held.1 2>held.2 7>held.7 200>held.200
    )
    for pid in "$(holder keeper)" "$(holder daemon)"; do
        run -0 readlink "/proc/$pid/fd/"*
        [[ $output != *held.* && $output != *.bats* ]]
        [[ $(readlink "/proc/$pid/cwd") == / ]]
        (($(ps -o sid= -p "$pid") == $(holder keeper)))
        (((0x$(field "$pid" SigIgn) >> ($(kill -l USR2) - 1) & 1) == 0))
    done
}

@test "a starter with no standard streams, and a relative folder, works" {
    (cd "$WORK" && spillwayd --on-demand "${FOLDER#"$WORK"/}" <&- >&- 2>&-)
    status_is ".daemon.spool == \"$FOLDER\""
}

@test "the daemon's messages take bounded room" {
    start_keeper
    yes 'a message that is repeated' | head -c 5M >"/proc/$DAEMON/fd/2"
    echo 'the last message' >"/proc/$DAEMON/fd/2"
    await grep -qs 'the last message' "$FOLDER"/daemon{,.old}.log
    (($(cat "$FOLDER"/daemon*.log | wc -c) < 2300000))
}
