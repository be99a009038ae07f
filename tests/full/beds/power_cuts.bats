#!/usr/bin/env bats
# Real power cuts on the NFS bed, for `make soak-power`. SOAK_CUTS is their number, and SOAK_FIRST
# the first seed. A seed picks the settings, the NFS version, and a moment of a job on two nodes.
#
# The job marks its progress in a folder of the host, so a mark outlives the cut. Every file is
# judged as the cut left it, and again after `spillway recover` on both nodes.

load ../../support/helpers
load ../../support/clients
load ../../support/bed_kinds

export RANKS=2

# What a promise of close and sync is worth: the bytes are on the server, or in the spool.
WAYS=("server" "server SPILLWAY_FLUSH=onclose" "spool SPILLWAY_CLOSE=detach SPILLWAY_SYNC=local")
STAGES=(opened written synced rewritten closed)

# Each of FILES files gets 2 MiB, a sync, and 2 MiB more.
export FILES=6

# write_files MARKS [VARIABLE=VALUE...]
write_files() {
    local i job=()
    for ((i = 1; i <= FILES; i++)); do
        job+=("create f$i" "@0 mark opened$i" "segments $i 256K 256K 4" "@0 mark written$i"
            sync barrier "@0 mark synced$i" "interleave $i 2M 4K 256" "@0 mark rewritten$i"
            close barrier "@0 mark closed$i")
    done
    MARKS=$1 staged 2 env "${@:2}" "$(program clients/steps)" "${job[@]}" "hold end"
}

# survey MOMENT: prints "MOMENT FILE STATUS CONTENT" for each file.
survey() {
    local i file status content
    for ((i = 1; i <= FILES; i++)); do
        file=$BED/brick/f$i status=0 content=part
        if [[ ! -e $file ]]; then echo "$1 $i 2 empty" && continue; fi
        [[ -s $file ]] || content=empty
        if assert_holds <(head -c 2M "$file") "$i:2M" >&2; then content=half; fi
        if assert_holds "$file" "$i:4M" >&2; then content=whole; fi
        on_node 1 spillway status "${MOUNTS}1/f$i" >&2 || status=$?
        echo "$1 $i $status $content"
    done
}

survey_and_recover() {
    survey cut
    each_node recover_what_there_is >&2
    survey recovered
}

# Held logs and silent nodes show in the survey.
recover_what_there_is() { SPILLWAY_TIMEOUT=20 spillway recover || :; }

# judge SEED PROMISE MARKS <SURVEY: adds a line to `lost` or `miscalled` for each fault.
judge() {
    local moment i status content line
    while read -r moment i status content; do
        line="seed $1, f$i, $moment: $content, status $status"
        [[ $content == empty && ! -e $3/opened$i ]] && continue
        echo "$line" >>"$BATS_FILE_TMPDIR/judged"
        if [[ $status == 0 && $content != whole ]]; then
            echo "$line" >>"$BATS_FILE_TMPDIR/miscalled"
        fi
        [[ $2 == server || $moment == recovered ]] || continue
        if [[ -e $3/closed$i && $content != whole ]] ||
            [[ -e $3/closed$i && $moment == recovered && $status != 0 ]] ||
            [[ -e $3/synced$i && $content != whole && $content != half ]]; then
            echo "$line" >>"$BATS_FILE_TMPDIR/lost"
        fi
    done
}

reached_or_ended() { [[ -e $1 ]] || is_gone "$2"; }

# cut_once SEED
cut_once() {
    local way mark delay job marks=$SERVERS/share/marks$1 kinds=(nfs4.2 nfs3)
    RANDOM=$1
    KIND=${kinds[$1 % 2]}
    read -ra way <<<"${WAYS[$1 % ${#WAYS[@]}]}"
    mark=${STAGES[RANDOM % ${#STAGES[@]}]}$((RANDOM % (FILES - 1) + 1))
    printf -v delay 0.%03d $((RANDOM % 400))
    mkdir "$marks"
    background on_bed_in "cut$1" write_files "$marks" "${way[@]:1}" &>"$WORK/job.out"
    job=$!
    AWAIT_SECONDS=600 await reached_or_ended "$marks/$mark" "$job"
    [[ -e $marks/$mark ]] || { cat "$WORK/job.out" && false; }
    sleep "$delay"
    bed_script cut
    await is_gone "$job"
    on_bed_in "cut$1" survey_and_recover >"$WORK/survey"
    (($(wc -l <"$WORK/survey") == 2 * FILES))
    judge "$1" "${way[0]}" "$marks" <"$WORK/survey"
    echo "# seed $1, $KIND, ${way[*]}: cut $delay s after $mark:" \
        "$(awk '$4 != "empty" || $3 != 2 { printf "%s f%s %s/%s; ", $1, $2, $4, $3 }' \
            "$WORK/survey")" >&3
}

setup() {
    [[ ${SOAK_CUTS-} ]] || skip "each cut boots a machine: run make soak-power"
    ((EUID == 0)) || skip "the test bed needs root"
    common_setup
    need_mpi
}

teardown() {
    servers_down
    [[ -z ${WORK-} ]] || common_teardown
}

# assert_none FAULT
assert_none() {
    [[ -s $BATS_FILE_TMPDIR/judged ]]
    echo "# $(wc -l <"$BATS_FILE_TMPDIR/judged") looks at a file" >&3
    ! cat "$BATS_FILE_TMPDIR/$1" 2>/dev/null
}

@test "after a power cut, all that was closed or synced is whole" {
    local seed first=${SOAK_FIRST:-1}
    servers_up nfs4.2 2
    for ((seed = first; seed < first + SOAK_CUTS; seed++)); do cut_once "$seed"; done
    assert_none lost
}

@test "after those cuts, no file that lacks bytes was called complete" {
    assert_none miscalled
}
