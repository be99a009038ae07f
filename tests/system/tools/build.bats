#!/usr/bin/env bats
# The build on a machine that lacks something, or keeps its libraries elsewhere.

load ../../support/helpers

make_new() { make -s -C "$ROOT" "BUILD=$WORK/build" CFLAGS=-O0 "$@"; }

# own_packages NAME...: pkg-config knows only these.
own_packages() {
    mkdir pc
    for name; do cp "$(pkg-config --variable=pcfiledir "$name")/$name.pc" pc/; done
    export PKG_CONFIG_LIBDIR=$WORK/pc PKG_CONFIG_PATH=
}

@test "build: one line names what is missing or too old, and targets that compile nothing work" {
    own_packages libconfig libxxhash jansson
    run -2 make_new -j 4
    [[ ${#lines[@]} == 1 && $output == *'missing: libuv. '* ]]
    sed -i 's/^Version:.*/Version: 0.7.3/' pc/libxxhash.pc
    run -2 make_new
    [[ ${#lines[@]} == 1 && $output == *'missing: libxxhash>=0.8.0 libuv. '* ]]
    run -2 make_new PKG_CONFIG=no-pkg-config CC=no-cc
    [[ ${#lines[@]} == 1 && $output == *'missing: no-cc no-pkg-config. '* ]]
    run -0 make_new PKG_CONFIG=no-pkg-config CC=no-cc clean
    [[ -z $output ]]
}

@test "build: programs and back ends find a library that is outside the system's folders" {
    mkdir far
    cp -P "$(pkg-config --variable=libdir libconfig)"/libconfig.so* far/
    own_packages libconfig libxxhash jansson libuv
    sed -i "s|^libdir=.*|libdir=$WORK/far|" pc/libconfig.pc
    mkdir build
    cp -R "$BUILD/obj" "$BUILD/include" build/
    make_new "$WORK/build/"{bin/spillway,bin/spillwayd,lib/spillway/mpich.so}
    for part in bin/spillway bin/spillwayd lib/spillway/mpich.so; do
        [[ $(ldd "build/$part") == *"=> $WORK/far/libconfig.so"* ]]
    done
}

@test "build: another mpi.h on the search path is not taken" {
    mkdir other
    echo '#error another MPI' >other/mpi.h
    CPATH=$WORK/other make_new "CPPFLAGS=-I$WORK/other" "$WORK/build/obj/mpich/interpose/mpi/real.o"
}

@test "build: without scdoc, install leaves out the manual pages and says so" {
    run -0 make -s -C "$ROOT" "BUILD=${BUILD#"$ROOT"/}" SCDOC= install "PREFIX=$WORK/prefix"
    [[ $output == 'scdoc is missing'* && ! -e prefix/share/man ]]
    prefix/bin/spillway --version
}
