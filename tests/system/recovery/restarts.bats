#!/usr/bin/env bats
# Chains of jobs on one checkpoint, each killed at random. The jobs rename, unlink and reopen it, and
# between them it is moved, deleted or copied. Each restarts on one of two sets of nodes, "here" and
# "there", and records what it finds. At every turn:
#
#   - a file that is called complete was closed, and holds every write that returned;
#   - a restart finds all those writes, unless dead nodes owe them or the file is aborted;
#   - nothing of an earlier job lands after a later one has read the file;
#   - nothing waits for `timeout`, which is longer than the test's patience.
#
#   SOAK_KILLS  how many jobs and daemons are killed (12); `make soak-kill` makes it 1,000
#   SOAK_SEED   decides the writes, the settings, the victims and the pauses (1)

load ../../support/helpers
load ../../support/clients
load ../../support/dice
load ../../support/faults
load ../../support/scheduler

count() { COUNTS[$1]=$((${COUNTS[$1]-0} + ${2:-1})); }

# at SITE COMMAND...
at() { NODES=${SITES[$1]} SPILLWAY_SPOOL=$WORK/spool/$1 "${@:2}"; }

# promptly COMMAND...: whatever its status.
promptly() {
    timeout 30 "$@" && return
    (($? != 124))
}

recover_at() {
    at "$1" each_node promptly spillway recover
    at "$1" each_node promptly spillway wait
    unset "OWING[$1]"
}

# The checkpoint

# FILE is in the folder TOP. WRITER is the seed of the last job that began to write it. TORN says
# that it lacks writes, and MARKED that it may say so. OWING has the places whose logs nobody drains.
# LATE says that a restart took a dead node at its last word, which may be some milliseconds old.
new_checkpoint() { FILE=$TOP/ckpt.0 WRITER='' TORN='' MARKED='' LATE='' CLOSED='' OWING=(); }

# check verify|complete|fresh FILE
check() { "$(program soak)" "$1" "$2" "journals/$WRITER" "$WRITER"; }

judge_verdict() {
    WAS=''
    [[ $WRITER ]] || return 0
    WAS=$({ elsewhere spillway status --json "$FILE" || :; } | jq -er .state)
    echo "$FILE is $WAS"
    count "verdicts of $WAS"
    [[ $WAS == complete ]] || return 0
    [[ ! $TORN ]]
    check complete "$FILE"
}

# Call once every node has drained what it will.
judge_at_last() {
    [[ $WRITER ]] || return 0
    elsewhere promptly spillway wait "$FILE"
    judge_verdict
    if [[ $MARKED || $LATE ]]; then check fresh "$FILE"; else check verify "$FILE"; fi
    [[ $MARKED || ! $CLOSED ]] || elsewhere spillway status "$FILE"
}

set_aside() { ASIDE+=("FILE=$1 WRITER=$WRITER TORN=$TORN MARKED=$MARKED LATE=$LATE CLOSED=$CLOSED"); }

# With the daemons stopped, as a snapshot would be taken.
go_on_in_copy() {
    local daemons
    mapfile -t daemons < <(live_daemons spool)
    kill -STOP "${daemons[@]}" 2>/dev/null || :
    cp -a "$TOP" "pfs/$seed"
    kill -CONT "${daemons[@]}" 2>/dev/null || :
    set_aside "$FILE"
    FILE=pfs/$seed${FILE#"$TOP"} TOP=pfs/$seed MARKED=yes OWING=([original]=yes)
}

# Only that ties a copy to its ledger once another program has renamed it, or its original.
has_pointer() {
    local value
    value=$(getfattr --only-values -n user.spillway.ledger "$FILE" 2>/dev/null) &&
        [[ -e ${FILE%/*}/.${value%%/*}.spillway-inode ]]
}

tidy_up() {
    pick nothing nothing nothing nothing mv mv rm aside copy recover
    [[ -e $FILE && $PICKED != nothing ]] || return 0
    [[ $PICKED != mv && $PICKED != aside || ! ${OWING[original]-} ]] || has_pointer || return 0
    [[ $PICKED != copy || -e ${FILE%/*}/.${FILE##*/}.spillway ]] || has_pointer || return 0
    echo "then: $PICKED"
    count "$PICKED"
    case $PICKED in
    mv) mv "$FILE" "${FILE%/*}/ckpt.$seed" && FILE=${FILE%/*}/ckpt.$seed ;;
    rm) rm "$FILE" && new_checkpoint ;;
    aside) mv "$FILE" "${FILE%/*}/old.$seed" && set_aside "${FILE%/*}/old.$seed" && new_checkpoint ;;
    copy) go_on_in_copy ;;
    recover) for site in here there; do recover_at $site; done ;;
    esac
}

# A job

live_daemons() {
    local lock
    while read -r lock; do
        flock -n -s "$lock" true || cat "$lock"
    done < <(find "$1" -name daemon.lock 2>/dev/null)
}

kill_a_daemon() {
    # shellcheck disable=SC2046
    pick $(live_daemons "spool/$site") none
    [[ $PICKED != none ]] && kill -KILL "$PICKED" 2>/dev/null || return 0
    count "kills of daemons"
}

writer() {
    cd "$TOP" || return
    staged "$ranks" "$(program soak)" write "${FILE#"$TOP"/}" "$WORK/journals/$seed" "$seed" \
        "$WORK/stop.$seed" "$how"
}

has_said() { (($(grep -c "$1" job.out) == ranks)) || is_gone "$JOB"; }

end_somehow() {
    case $ending in
    rank)
        # The launcher then ends the other ranks.
        # shellcheck disable=SC2046
        pick $(sed -n 's/^rank . is //p' job.out | sort -n)
        kill -KILL "$PICKED"
        ;;
    term) signal_job TERM "$id" && dawdle && end_job "$id" ;;
    job | opening) end_job "$id" ;;
    nodes) end_job "$id" && kill_daemons "spool/$site" ;;
    close*) touch "stop.$seed" ;;
    esac
    await is_gone "$JOB"
    [[ $ending != close-nodes ]] || kill_daemons "spool/$site"
}

# Whether a dead node that this job cannot reach may owe the file data.
may_lack_data() { printf '%s\n' "${!OWING[@]}" | grep -qvx -e "$site" -e ''; }

judge_refusal() {
    count refusals
    [[ $how != create ]]
    may_lack_data || [[ $MARKED ]]
    grep -q 'is incomplete.*spillway recover' job.out
}

judge_found() {
    local found=journals/$seed.found
    if [[ ! $WRITER ]]; then
        [[ ! -s $found ]]
    elif check verify "$found"; then
        :
    elif [[ $LATE ]]; then
        count "restarts that lacked a dead job's last writes"
        check fresh "$found"
    else
        count "restarts that gave up on a node"
        check fresh "$found"
        [[ $MARKED ]]
        grep -q 'is incomplete' job.out
        TORN=yes
    fi
    [[ -s $found ]] || TORN=''
    WRITER=$seed LATE='' OWING=()
}

judge_job() {
    local ended=0
    wait "$JOB" || ended=$?
    unset "STARTED[-1]"
    cat job.out
    run ! grep '^soak: .* failed' job.out
    if [[ $how == create ]] && may_lack_data; then MARKED=yes; fi
    if may_lack_data && [[ $WAS == aborted ]]; then LATE=yes; fi
    if [[ $ending == refused ]]; then
        ((ended == 3))
        judge_refusal
        return
    fi
    [[ ! -e journals/$seed.found ]] || judge_found
    if [[ $ending == close* ]]; then
        ((ended == 0))
        CLOSED=yes
    else
        CLOSED=''
        count kills
    fi
    [[ ($ending == rank || $ending == close) && ! $hurt ]] || OWING[$site]=yes
    count "renames by jobs" "$(grep -c ^renaming job.out)"
    count reopens "$(grep -c ^reopening job.out)"
    FILE=$(find "$TOP" -name 'ckpt.*')
    if [[ ! $FILE ]]; then
        [[ ! $WRITER ]] || { grep -q ^unlinking job.out && count "unlinks by jobs"; }
        new_checkpoint
    fi
}

one_job() {
    local site ranks how ending id hurt
    seed=$((seed + 1))
    choose_settings
    pick wait finalize detach && export SPILLWAY_CLOSE=$PICKED
    pick here there && site=$PICKED
    pick 0 1 && ranks=$((SITES[$site] + PICKED))
    pick read read update create && how=$PICKED
    [[ -e $FILE ]] || how=create
    pick rank job job term nodes nodes opening close close-nodes && ending=$PICKED
    id=$KIND=$seed
    echo "job $seed: $how $FILE, $ranks ranks on ${SITES[$site]} nodes $site, ending: $ending;" \
        "$KIND $(chosen_settings) $SPILLWAY_CLOSE"
    count jobs
    : >job.out
    background at "$site" within "$id" writer >job.out 2>&1
    JOB=$!
    if [[ $ending == opening ]]; then await has_said ^opening; else await has_said '^rank'; fi
    if [[ $ending != opening ]] && is_gone "$JOB"; then ending=refused; fi
    if [[ $ending != opening && $ending != refused ]]; then
        # Nodes that were given up come back under the running job.
        if [[ $site == here ]] && one_in 2; then (recover_at there); fi
        if one_in 3; then dawdle && kill_a_daemon && hurt=yes; fi
    fi
    dawdle
    end_somehow
    judge_job
}

chain() {
    local -A SITES OWING
    local TOP=pfs/first WAS='' KIND WRITER TORN MARKED LATE CLOSED ASIDE=() hop aside site
    for site in here there; do pick 1 1 2 2 3 && SITES[$site]=$PICKED; done
    pick SLURM_JOB_ID NO_SCHEDULER && KIND=$PICKED
    mkdir -p "$TOP/below" journals spool
    new_checkpoint
    for hop in {1..8}; do
        one_job
        judge_verdict
        tidy_up
        judge_verdict
    done
    echo "after $hop jobs"
    set_aside "$FILE"
    for site in here there; do recover_at $site; done
    for aside in "${ASIDE[@]}"; do
        echo "$aside"
        within "$aside" judge_at_last
    done
    kill_daemons "$WORK"
    rm -rf pfs/* journals spool stop.*
}

@test "chains of killed jobs: nothing stale, nothing torn called complete, no wait for the dead" {
    local -A COUNTS=([kills]=0)
    local name seed=$((${SOAK_SEED:-1} * 100000))
    export SPILLWAY_TIMEOUT=10min
    RANDOM=${SOAK_SEED:-1}
    while ((COUNTS[kills] + ${COUNTS[kills of daemons]-0} < ${SOAK_KILLS:-12})); do chain; done
    for name in "${!COUNTS[@]}"; do echo "# $name: ${COUNTS[$name]}"; done | sort >&3
    [[ ${COUNTS[verdicts of pending]-} && ${COUNTS[verdicts of complete]-} ]]
}

@test "the checks notice a stale word, and a file that was never closed" {
    local WRITER=2
    mkdir journals below
    touch stop
    staged 2 "$(program soak)" write out journals/1 1 stop create
    cp out first
    truncate -s 0 out
    staged 2 "$(program soak)" write out journals/2 2 stop create
    assert_staged
    check complete out
    check fresh /dev/null
    run -1 check verify /dev/null
    run -1 check fresh first
    printf '\1' | patch_bytes journals/2 8
    run -1 check complete out
    assert_says "never closed"
}
