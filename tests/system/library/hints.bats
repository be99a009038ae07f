#!/usr/bin/env bats
# A job's settings: their effect from each source, their precedence, and mistakes in them.
# bats file_tags=each-mpi

load ../../support/helpers
load ../../support/scenes

SHARE=$((4 * 65536))
declare -gA HINT=(
    [cache]=local_cache [spool]=local_cache_path [flush]=local_cache_flush_flag
    [discard]=local_cache_discard_flag [close]=local_cache_close [sync]=local_cache_sync
    [independent]=local_cache_independent [fence_limit]=local_cache_fence_limit
    [overlap]=local_cache_overlap [rename]=local_cache_rename
)

configure() {
    cat >"$WORK/site.conf"
    export SPILLWAY_CONFIG=$WORK/site.conf
}

# through SOURCE "KEY=VALUE..." ARGUMENT...: a job of one rank that gets these settings from there.
through() (
    local source=$1 setting key value text='' options=()
    for setting in $2; do
        key=${setting%%=*} value=${setting#*=}
        unset "SPILLWAY_${key^^}"
        case $source:$key in
        e10:cache | e10:spool | e10:flush | e10:discard)
            options+=(-h "${HINT[$key]/local/e10}=$value")
            ;;
        e10:* | hint:*) options+=(-h "${HINT[$key]}=$value") ;;
        environment:*) export "SPILLWAY_${key^^}=$value" ;;
        *) text+="$key = \"$value\"; " ;;
        esac
    done
    if [[ $source == rule ]]; then text="rules = ({ path = \"$WORK\"; $text });"; fi
    configure <<<"$text"
    segments 1 -g "${options[@]}" "${@:3}" >hints
)

# in_force FILE HINT=VALUE...: MPI_File_get_info said so.
in_force() {
    local hint
    for hint in "${@:2}"; do equal "$(grep "^$1 ${hint%%=*}=" hints)" "$1 $hint" || return; done
}

show_effects() {
    through "$1" cache=disable uncached
    in_force uncached local_cache=disable
    equal "$(reported direct.disabled)" "$SHARE"
    through "$1" independent=direct -i independent
    in_force independent local_cache_independent=direct
    equal "$(reported direct.independent)" "$SHARE"
    equal "$(reported staged_bytes)" 0

    # One job shows the rest. Its daemon is paused just before close, which would start the drain.
    background through "$1" "spool=$WORK/chosen flush=flush_onclose sync=local close=finalize
        discard=disable fence_limit=3" -p -s data
    local job=$!
    reached written
    export SPILLWAY_SPOOL=$WORK/chosen
    status_is ".totals.pending_bytes == $SHARE"
    go_on written
    reached synced
    status_is ".totals.pending_bytes == $SHARE"
    spillway pause
    go_on synced
    reached closed
    size_is data 0
    go_on closed
    wait "$job"
    in_force data local_cache=enable "local_cache_path=$WORK/chosen" local_cache_sync=local \
        local_cache_flush_flag=onclose local_cache_close=finalize \
        local_cache_discard_flag=disable local_cache_fence_limit=3
    spillway recover data --to copy
    cmp copy uncached
}

@test "settings take effect as hints" { show_effects hint; }
@test "settings take effect in E10's spelling" { show_effects e10; }
@test "settings take effect from the environment" { show_effects environment; }
@test "settings take effect from the configuration" { show_effects file; }
@test "settings take effect from a rule" { show_effects rule; }

@test "by default independent writes are staged, sync drains, and drained logs are not kept" {
    start_daemon
    spillway pause
    background through hint "" -i -p -s data
    local job=$!
    reached written
    size_is data 0
    go_on written closed
    reached synced
    size_is data "$SHARE"
    go_on synced
    wait "$job"
    in_force data local_cache=enable local_cache_flush_flag=immediate local_cache_close=wait \
        local_cache_sync=global local_cache_discard_flag=enable local_cache_independent=auto
    equal "$(reported staged_bytes)" "$SHARE"
    run ! spillway recover data --to copy
}

@test "overlap changes three defaults, but no key that is set itself, even in a weaker place" {
    through rule overlap=enable data
    in_force data local_cache_overlap=enable local_cache_close=finalize local_cache_sync=local \
        local_cache_rename=defer
    configure <<<"close = \"wait\"; rules = ({ path = \"$WORK\"; sync = \"global\"; });"
    SPILLWAY_RENAME='wait' segments 1 -g -h local_cache_overlap=enable data >hints
    in_force data local_cache_overlap=enable local_cache_close=wait local_cache_sync=global \
        local_cache_rename=wait
    configure <<<'overlap = "enable";'
    segments 1 -g -h local_cache_sync=global data >hints
    in_force data local_cache_close=finalize local_cache_sync=global local_cache_rename=defer
    SPILLWAY_OVERLAP=disable segments 1 -g data >hints
    in_force data local_cache_overlap=disable local_cache_close=wait local_cache_sync=global \
        local_cache_rename=wait
    equal "$(reported staged_bytes)" $((4 * SHARE))
}

@test "fence_limit ends the staging of a file that is read after every write" {
    configure <<<'rules = ({ path = "*/soon"; fence_limit = 1; }, { path = "*/never"; fence_limit = 0; });'
    SPILLWAY_FLUSH=onclose run -0 segments 1 -r -n 20 -b 4096 soon never
    equal "$output" ""
    equal "$(reported_for never staged_bytes)" $((20 * 4096))
    (($(reported_for soon direct.fences) >= 10 * 4096))
}

@test "a hint beats the environment, which beats a rule, which beats the top level" {
    configure <<EOF
fence_limit = 1; sync = "local"; discard = "disable"; flush = "onclose";
rules = (
    { path = "$WORK/ruled*"; fence_limit = 2; sync = "global"; discard = "enable"; },
    { path = "*.later"; fence_limit = 3; }
);
EOF
    segments 2 -g plain ruled ruled.later >hints
    in_force plain local_cache_fence_limit=1 local_cache_sync=local
    in_force ruled local_cache_fence_limit=2 local_cache_sync=global
    in_force ruled.later local_cache_fence_limit=3 local_cache_sync=global

    SPILLWAY_FENCE_LIMIT=4 SPILLWAY_SYNC=local segments 2 -g -h local_cache_fence_limit=5 ruled >hints
    in_force ruled local_cache_fence_limit=5 local_cache_sync=local local_cache_discard_flag=enable \
        local_cache_flush_flag=onclose local_cache_close=wait
}

@test "a rule picks the files to stage and sets MPI's own hints, unless the program does" {
    mkdir scratch
    ln -s scratch link
    configure <<EOF
cache = "disable";
rules = ({ path = "$WORK/scratch"; cache = "enable";
           hints = { cb_buffer_size = 123456; cb_nodes = 2; }; });
EOF
    segments 2 -g -h cb_nodes=1 scratch/a link/b outside >hints
    in_force scratch/a local_cache=enable cb_buffer_size=123456 cb_nodes=1
    in_force link/b local_cache=enable cb_buffer_size=123456
    run ! in_force outside cb_buffer_size=123456
    equal "$(reported staged_bytes)" $((4 * SHARE))
    equal "$(reported_for outside direct.disabled)" $((2 * SHARE))
}

@test "values ignore case and outer spaces, and have the usual synonyms" {
    SPILLWAY_DISCARD=' OFF ' segments 1 -g -h local_cache=True -h local_cache_flush_flag=OnClose \
        data >hints
    in_force data local_cache=enable local_cache_discard_flag=disable local_cache_flush_flag=onclose
}

@test "a bad value warns once in a job of several ranks and files, and the default applies" {
    configure <<<'independent = "sometimes";'
    SPILLWAY_SYNC=never run -0 segments 3 -g -h local_cache_close=soon first second
    equal "$(warnings '"soon" for close; valid: wait, finalize, detach')" 1
    equal "$(warnings '"never" for sync')" 1
    equal "$(warnings 'site.conf:1: bad value "sometimes"')" 1
    equal "$(warnings)" 3
    echo "$output" >hints
    in_force second local_cache_close=wait local_cache_sync=global local_cache_independent=auto
    equal "$(reported staged_bytes)" $((6 * SHARE))
}

@test "with user_spools = disable a job's own spool is ignored, with one warning" {
    configure <<<"user_spools = \"disable\"; spool = \"$WORK/site\";"
    run -0 segments 2 -h "local_cache_path=$WORK/own" data
    equal "$(warnings user_spools)" 1
    [[ -d site && ! -e own && ! -e spool ]]
    equal "$(reported staged_bytes)" $((2 * SHARE))
}

@test "log chooses what a job prints" {
    SPILLWAY_LOG=error run -0 segments 1 -h local_cache_close=soon data
    equal "$output" ""
    SPILLWAY_LOG=info SPILLWAY_FLUSH=onclose SPILLWAY_FENCE_LIMIT=1 run -0 segments 1 -r data
    equal "$(warnings 'read back at once')" 1
}

@test "a job sets the daemon's own settings only for a daemon that it starts" {
    SPILLWAY_CAPACITY=96M SPILLWAY_BANDWIDTH=300M segments 1 data
    status_is ".daemon.capacity_bytes == $((96 << 20)) and .daemon.bandwidth == $((300 << 20))"
    SPILLWAY_CAPACITY=64M SPILLWAY_BANDWIDTH=100M segments 1 data
    status_is ".daemon.capacity_bytes == $((96 << 20)) and .daemon.bandwidth == $((300 << 20))"
}

@test "timeout ends a close that a stopped daemon leaves unanswered" {
    start_daemon
    JOB_SECONDS=40 SPILLWAY_FLUSH=onclose SPILLWAY_TIMEOUT=2s background segments 1 -p -u data
    local job=$!
    reached written
    kill -STOP "$DAEMON"
    go_on written
    wait "$job"
}
