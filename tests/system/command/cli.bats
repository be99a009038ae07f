#!/usr/bin/env bats
# shellcheck disable=SC2030,SC2031 # each test sets its own variables
# The spillway command: its options, `run`, and the completion. cli_drains.bats has the rest.

load ../../support/helpers
load ../../support/cli

# reporting LINE...: a command that reports these lines, as the library would.
reporting() {
    # shellcheck disable=SC2016
    spillway run sh -c 'printf "%s\n" "$@" >>"$SPILLWAY_REPORT"' sh "$@"
}

@test "every command has --help and --version, even with a broken configuration" {
    echo 'nonsense' >bad.conf
    export SPILLWAY_CONFIG=$WORK/bad.conf
    for command in '' run status wait pause resume recover discard check; do
        run -0 spillway ${command:+"$command"} --help
        [[ ${lines[0]} == "Usage: spillway $command"* ]]
        run -0 spillway ${command:+"$command"} --version
        [[ $output =~ ^spillway\ [0-9]+\.[0-9]+ ]]
    done
}

@test "bad usage gets one line and status 2" {
    local words
    for line in 'frob' 'run' 'run --close=soon true' 'run --close' 'run --close= true' \
        'status --jsn' 'status -x' 'status --json=1' 'status --metrics --json' 'status missing' \
        'status no/where' 'wait --timeout=soon' 'wait --job=1 .' 'wait missing' 'pause now' \
        'discard' 'recover --to=x' 'recover a b' 'check missing'; do
        read -ra words <<<"$line"
        run -2 spillway "${words[@]}"
        [[ ${#lines[@]} == 1 && $output == 'spillway: '* ]]
    done
    run -2 spillway run --flsh=onclose true
    [[ $output == *flush* ]]
    run -2 spillway run --close=soon true
    [[ $output == *'wait, finalize, detach'* ]]
}

@test "a bad configuration stops check with its file and line" {
    printf '\nclose = "soon";\n' >bad.conf
    SPILLWAY_CONFIG=$WORK/bad.conf run -2 spillway check
    [[ ${#lines[@]} == 1 && $output == "$WORK/bad.conf:2:"*finalize* ]]
}

@test "run, status and wait warn of a mistake in the site's file, and go on" {
    export SPILLWAY_CONFIG=$WORK/bad.conf
    for mistake in 'close = "soon";' 'bandwith = "1G";' 'close = = ;'; do
        printf '\n%s\n' "$mistake" >bad.conf
        for command in status wait; do
            run -0 --separate-stderr spillway "$command"
            # shellcheck disable=SC2154 # run sets it
            [[ $stderr == "spillway: "*"$WORK/bad.conf:2:"* ]]
        done
        run -7 spillway run sh -c 'exit 7'
        [[ ${#lines[@]} == 1 && $output == *"$WORK/bad.conf:2:"* ]]
    done
}

@test "the rest of a file with a mistake counts, and the user's own mistake still stops run" {
    printf 'bandwith = "1G";\nspool = "%s";\n' "$WORK/named" >bad.conf
    export SPILLWAY_CONFIG=$WORK/bad.conf
    unset SPILLWAY_SPOOL
    status_is ".daemon.spool | startswith(\"$WORK/named/\")"
    SPILLWAY_CLOSE=soon run -2 spillway run touch ran
    [[ $output == *finalize* && ! -e ran ]]
}

@test "run accepts every option that its help lists" {
    local options
    mapfile -t options < <(spillway run --help |
        sed -nE '/^  --[a-z_]+\[?=VALUE/ {N; s/^  (--[a-z_]+).*\(default: (.*)\)$/\1=\2/p}')
    ((${#options[@]} > 10 && ${#options[@]} == $(spillway run --help | grep -c =VALUE)))
    spillway run "${options[@]}" true
    run -2 spillway run --user_spools=disable true
    [[ $output == *"the site's file"* ]]
}

@test "a spool that begins with a tilde is in the home directory" {
    mkdir home
    HOME=$WORK/home spillway run '--spool=~/x' "$(job)" write data size=1048576
    assert_staged 1048576
    [[ -d home/x && ! -e ./~ ]]
}

@test "output that cannot be written is a failure" {
    run -1 sh -c 'spillway status --json >/dev/full'
}

@test "run passes settings on, and leaves the command's own options alone" {
    run -0 spillway run --close=finalize --spool relative --log=error \
        printenv -- SPILLWAY_CLOSE SPILLWAY_SPOOL SPILLWAY_SUMMARY
    [[ ${lines[*]} == "finalize $WORK/relative 1" ]]
    run -0 spillway run --log=error echo --close=soon --help
    [[ $output == '--close=soon --help' ]]
}

@test "run keeps other preloads, and puts ours last and once" {
    run -0 spillway run --log=error env LD_PRELOAD="$BUILD/lib/libspillway.so libm.so.6" \
        spillway run printenv LD_PRELOAD
    [[ $output == "libm.so.6:$BUILD/lib/libspillway.so" ]]
}

@test "run works from a prefix with a space in its name" {
    mkdir 'my prefix'
    cp -r "$BUILD/bin" "$BUILD/lib" 'my prefix'
    'my prefix/bin/spillway' run "$(job)" write data size=1048576
    assert_staged 1048576
    "$(job)" check data size=1048576
}

@test "run exits as the command does, and leaves no temporary file" {
    unset SPILLWAY_REPORT
    mkdir temporary
    export TMPDIR=$WORK/temporary
    run -42 spillway run sh -c 'exit 42'
    run -127 spillway run ./missing
    run -126 spillway run "$WORK"
    # shellcheck disable=SC2016
    run -0 perl -e 'system @ARGV; print $? & 127' spillway run sh -c 'kill -USR1 $$'
    [[ $output == "$(kill -l USR1)" ]]
    [[ -z $(ls -A temporary) ]]
}

@test "run passes signals on, and takes its command with it when killed" {
    background spillway run sh -c \
        'trap "touch usr1" USR1; trap "exit 7" TERM; touch ready; while :; do sleep 0.05; done'
    local wrapper=$! code=0
    await test -e ready
    kill -USR1 "$wrapper"
    await test -e usr1
    kill -TERM "$wrapper"
    wait "$wrapper" || code=$?
    ((code == 7))

    # shellcheck disable=SC2016
    background spillway run sh -c 'echo $$ >pid; exec sleep 600'
    await test -s pid
    kill -KILL $!
    await is_gone "$(<pid)"
}

@test "the summary counts what a job staged, around the launcher or around each rank" {
    unset SPILLWAY_REPORT
    launcher=$(mpi_variable MPIEXEC)
    run -0 spillway run "$launcher" -n 2 "$(job)" write one size=2097152 rounds=2
    [[ $output == *'spillway: 4.0 MiB staged, 0 B written directly, in 2 files'* ]]
    [[ $output == *'spillway: blocked for '*' in writes'* ]]
    check_job one rounds=2

    run -0 "$launcher" -n 2 spillway run "$(job)" write "$ODD_NAME" size=2097152
    [[ $(grep -c 'staged' <<<"$output") == 1 && $output == *'2.0 MiB staged'* ]]

    run -0 spillway run --cache=disable "$launcher" -n 2 "$(job)" write two size=2097152
    [[ $output == *'0 B staged, 2.0 MiB written directly'*'direct: staging is off'* ]]
}

@test "the summary says when nothing was staged, but not for a single rank" {
    run -0 spillway run true
    [[ $output == *'nothing staged'* ]]
    PMI_RANK=0 run -0 spillway run true
    [[ -z $output ]]
}

@test "the summary covers only this job's lines of the user's report, and skips torn ones" {
    echo '{"path": "/old", "staged_bytes": 999999}' >"$REPORT"
    run -0 reporting '{"path": "/a", "staged_bytes": 1024, "direct": {"fences": 2048}}' '{"pa'
    [[ ${lines[0]} == 'spillway: 1.0 KiB staged, 2.0 KiB written directly, in 1 file' ]]
    [[ ${lines[1]} == *'2.0 KiB direct: '*'staging stopped'* ]]
    [[ $(wc -l <"$REPORT") == 3 ]]
}

@test "the advice names the setting that would hide the wait" {
    local file='"path": "/a", "staged_bytes": 1, "write_ns": 1000000000'
    local modes='"close": "wait", "sync": "global"'
    run -0 reporting "{$file, $modes, \"close_ns\": 9000000000}"
    [[ $output == *'9.00 s, was waiting for the drain in close'*'use --overlap (man '* ]]
    run -0 reporting "{$file, $modes, \"sync_ns\": 9000000000}"
    [[ $output == *'in sync;'*'use --overlap (man '* ]]
    run -0 reporting "{$file, $modes, \"sync_ns\": 9e9, \"close_is_set\": true}"
    [[ $output == *'in sync;'*'use --overlap --close=finalize (man '* ]]
    run -0 reporting "{$file, $modes, \"close_ns\": 9e9, \"overlap\": \"enable\"}"
    [[ $output != *'use --'* ]]
    run -0 reporting "{$file, \"rename\": \"wait\"}" '{"posix_ns": 9e9, "rename_ns": 1e9}'
    [[ $output != *'use --'* ]]
    run -0 reporting "{$file, $modes, \"close_ns\": 900000000}"
    [[ $output != *'use --'* ]]
    run -0 reporting "{$file, \"close\": \"detach\", \"sync\": \"local\", \"sync_ns\": 9000000000}"
    [[ $output != *'use --'* && $output == *'spillway wait FILE'* ]]
    # Processes wait side by side.
    run -0 reporting "{$file, \"pid\": 1}" "{$file, \"pid\": 2}" '{"pid": 2, "finalize_ns": 2000000000}'
    [[ $output == *'blocked for 3.00 s: 1.00 s in writes, 2.00 s in MPI_Finalize' ]]
}

@test "a job that waits for a slow drain gets the advice" {
    run -0 spillway run --bandwidth=2M "$(job)" write data size=4194304
    [[ $output == *'in close;'*'use --overlap (man '* ]]
}

@test "a job whose rename waits gets the advice, with the key that overlap would not change" {
    run -0 spillway run --bandwidth=2M --close=finalize --rename=wait "$(job)" write data \
        size=3145728 style=rename
    [[ $output == *'in renames;'*'use --overlap --rename=defer (man '* ]]
}

@test "--overlap needs no value, and takes one only after an equals sign" {
    run -0 spillway run --log=error --overlap printenv SPILLWAY_OVERLAP
    [[ $output == enable ]]
    SPILLWAY_OVERLAP=enable run -0 spillway run --log=error --overlap=disable printenv SPILLWAY_OVERLAP
    [[ $output == disable ]]
    run -2 spillway run --overlap=soon true
    [[ $output == *'enable, disable'* ]]
    run -0 spillway run --help
    [[ $output == *'--overlap[=VALUE] '*'close=finalize, sync=local, rename=defer'* ]]
}

@test "check stages and drains a write, and leaves nothing behind" {
    mkdir target
    run -0 spillway check target
    [[ $output == *'ok    back end for MPICH'*'ok    trial write'* ]]
    status_is '.totals.staged_bytes == 4096 and .totals.target_bytes == 4096'
    [[ -z $(ls -A target) ]]
}

@test "check says what to mend" {
    touch file
    run -1 spillway check --spool=file/spool
    [[ $output == *'FAIL  daemon: '*'file/spool'* ]]
    run -1 spillway check /proc
    [[ $output == *'FAIL  trial write: cannot make a file in /proc'* ]]
    run -1 spillway check --spool=full --reserve=100%
    [[ $output == *'FAIL  trial write: no room'* ]]
    run -0 spillway status --spool=full
    mkdir alone
    cp -r "$BUILD/bin" alone
    run -1 alone/bin/spillway check
    [[ $output == *'FAIL  library'*'FAIL  no back end'* ]]
}

@test "check warns of a spool in memory" {
    [[ $(stat -fc %T /dev/shm) == tmpfs ]] || skip "/dev/shm is not a tmpfs"
    spool=$(mktemp -d -p /dev/shm)
    run spillway check --spool="$spool" --reserve=0
    kill_daemons "$spool"
    rm -r "$spool"
    [[ $status == 0 && $output == *'warn  the spool is on tmpfs'* ]]
}

completions() {
    COMP_WORDS=(spillway "$@")
    COMP_CWORD=$#
    _spillway
    echo "${COMPREPLY[*]}"
}

@test "bash completes commands, options, values and files" {
    # shellcheck source=scripts/completion/spillway.bash
    source "$ROOT/scripts/completion/spillway.bash"
    touch 'check point'
    [[ $(completions re) == 'resume recover' ]]
    [[ $(completions status --w) == --watch ]]
    [[ $(completions run --cl) == --close= ]]
    [[ $(completions run --ov) == --overlap && $(completions run --overlap = d) == disable ]]
    [[ $(completions run --close =) == 'wait finalize detach' ]]
    [[ $(completions run --sync = local --flush = on) == onclose ]]
    [[ $(completions run --sync = local spillwayd) == spillwayd* ]]
    [[ $(completions wait che) == 'check point' ]]
    [[ -z $(completions pause '') ]]
}

@test "the manual page names every command and every option that is not a setting" {
    page=$ROOT/docs/man/spillway.1.scd
    commands=$(spillway --help | sed -nE 's/^  ([a-z]+) .*/\1/p')
    [[ $(wc -w <<<"$commands") -ge 8 ]]
    for command in $commands; do
        grep -qF "*$command*" "$page"
        [[ $command != run && $command != check ]] || continue
        for option in $(spillway "$command" --help | sed -nE 's/^  (--[a-z_]+).*/\1/p'); do
            grep -qF -e "$option*" "$page"
        done
    done
}
