# For the programs that are built on tests/programs/mpi/scene.h. Load it after helpers.
# shellcheck shell=bash

setup() {
    common_setup
    need_mpi
}

# play RANKS PROGRAM SCENE...: with the drain held back, so that whatever was written is pending.
play() {
    SPILLWAY_FLUSH=onclose SPILLWAY_FENCE_LIMIT=0 staged "$1" "$(program "$2")" "${@:3}"
}

# segments RANKS ARGUMENT...
segments() { staged "$1" "$(program segments)" "${@:2}"; }

# reached STEP: until a job has paused there. go_on STEP lets it continue.
reached() {
    local pid
    # shellcheck disable=SC2317 # await calls it
    paused_or_failed() {
        [[ ! -e $WORK/at-$1 ]] || return 0
        for pid in "${STARTED[@]}"; do if is_gone "$pid" && ! wait "$pid"; then return 0; fi; done
        return 1
    }
    await paused_or_failed "$1"
    rm "$WORK/at-$1"
}

go_on() { touch "${@/#/$WORK/go-}"; }

size_is() { [[ $(stat -c %s "$1") == "$2" ]]; }

# equal GOT WANTED
equal() {
    [[ $1 == "$2" ]] || {
        printf 'got:    %s\nwanted: %s\n' "$1" "$2" >&2
        return 1
    }
}

# reported_for NAME FIELD: the sum of a field over the report's lines for one file.
reported_for() {
    jq -s --arg name "/$1" "map(select(.path // \"\" | endswith(\$name)) | .$2 // 0) | add // 0" \
        "$REPORT"
}

# warnings [TEXT]: how many of the library's messages in $output hold the text.
# shellcheck disable=SC2154 # bats sets output
warnings() { grep '^spillway: ' <<<"$output" | grep -cF -- "${1-}" || :; }
