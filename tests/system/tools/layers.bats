#!/usr/bin/env bats
# scripts/check-layers, on a small tree with planted faults.

load ../../support/helpers

# plant FILE HEADER...: a header that has no angle brackets gets quotes.
plant() {
    mkdir -p "${1%/*}"
    printf '#include %s\n' '<stdio.h>' "${@:2}" | sed -E 's/ ([^<].*)/ "\1"/' >>"$1"
}

check() { "$ROOT/scripts/check-layers" "$@"; }

setup() {
    common_setup
    plant common/base/base.h
    plant common/ipc/client.h common/base/base.h
    plant interpose/types/datatype.h '<mpi.h>'
    plant interpose/file/handle.c interpose/types/datatype.h common/ipc/client.h
    plant interpose/front/bind.c common/base/base.h
    plant daemon/work/pool.h '<uv.h>'
    plant daemon/file/a.h daemon/work/pool.h
    plant daemon/file/a.c daemon/file/a.h daemon/file/b.h
    plant daemon/file/b.h daemon/file/c.h
    plant daemon/file/c.h
    plant daemon/main.c daemon/file/a.h
    check
}

# refused FILE HEADER REASON
refused() {
    plant "$1" "$2"
    run -1 check
    [[ $output == *"$1: includes ${2//[<>]/}: $3"* ]]
    rm "$1"
}

@test "layers: a circle fails, and is shown" {
    plant daemon/file/c.c daemon/file/a.h
    run -1 check
    [[ $output == *'circle: daemon/file/a -> daemon/file/b -> daemon/file/c -> daemon/file/a'* ]]
}

@test "layers: an include that goes up or across fails" {
    refused daemon/work/new.c daemon/file/c.h 'daemon/work may not use daemon/file'
    refused daemon/work/new.c '<daemon/file/c.h>' 'daemon/work may not use'
    refused daemon/work/new.c ../file/c.h 'name a header'
    refused common/base/new.c common/ipc/client.h 'common/base may not use'
    refused daemon/cli/new.c daemon/work/pool.h 'daemon/cli may not use'
    refused daemon/keeper/new.c daemon/file/c.h 'daemon/keeper may not use'
    refused interpose/calls/new.c daemon/file/c.h 'interpose/calls may not use'
}

@test "layers: MPI and libuv stay in their folders, and the front has libc alone" {
    refused common/stage/new.c '<mpi.h>' 'MPI belongs'
    refused interpose/order/new.c '<mpi.h>' 'interpose/order must build without MPI'
    refused interpose/order/new.c interpose/types/datatype.h 'interpose/order must'
    refused interpose/file/new.c '<uv.h>' 'libuv belongs'
    refused interpose/front/new.c '<libconfig.h>' 'the front may'
    refused interpose/front/new.c common/ipc/client.h 'the front may'
    refused interpose/mpi/bridge.h '<mpi.h>' 'the front may'
}

@test "layers: an unknown folder fails, and a named folder gets only its own faults" {
    plant daemon/misc/new.c
    run -1 check daemon
    [[ $output == *'daemon/misc has no layer'* ]]
    check common daemon/file/
    run -2 check daemon/flie
}

@test "layers: make lint runs the check" {
    INSTALL_DEPS=no run -0 make -C "$ROOT" -n "BUILD=$WORK/build" lint
    [[ $output == *$'\n'scripts/check-layers* ]]
}
