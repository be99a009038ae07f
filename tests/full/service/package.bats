#!/usr/bin/env bats
# make install, uninstall, deb and rpm, the module file, and a build for another processor.

load ../../support/helpers
load ../../support/box

setup_file() {
    need_root
    build_package
}

teardown() { box_teardown; }

make_here() { MAKEFLAGS='' make -s -C "$ROOT" "BUILD=${BUILD#"$ROOT"/}" "$@"; }

# Runs the README's first job as alice, built with the box's default MPI, after the commands given.
run_first_example() {
    local example settings
    mapfile -t settings < <(env | grep ^OMPI_MCA_)
    example=$(grep -m 1 -o '^spillway run [^#]*' "$ROOT/README.md")
    make_input alice 4
    # The README's program takes no arguments.
    printf '#!/bin/sh\nexec ./copy_in /data/alice.in out\n' | install /dev/stdin "$DATA/alice/app"
    install -m 644 "$ROOT/tests/programs/mpi/copy_in.c" "$DATA/alice/"
    as alice mpicc copy_in.c -o copy_in
    as alice SPILLWAY_REPORT=/data/alice/report "${settings[@]}" timeout 100 bash -ec "$1; $example" </dev/null
    is_exact alice
    REPORT=$DATA/alice/report assert_staged $((4 << 20))
}

@test "lintian finds no error in the package" {
    run -0 lintian --allow-root --fail-on error "$DEB"
}

@test "installed from the package, the README's first example works for an ordinary user" {
    boot systemd
    inside dpkg -i --no-triggers /data/kit/spillway.deb
    inside test ! -e "$ROOT"
    run_first_example true
    sees alice '.daemon.on_demand == false and .totals.drained_bytes == 4194304'
    as alice spillway check
    local page
    for page in spillway spillwayd spillway.conf; do as alice man -w $page; done
}

@test "the RPM has the right files and needs, runs the README's first example, and goes cleanly" {
    command -v rpmbuild >/dev/null || skip "rpmbuild is not installed"
    # Debian's rpm knows nothing of the packages that dpkg has installed.
    make_here rpm "RPM_DIR=$WORK" "RPMBUILD_FLAGS=--quiet --nodeps --define 'optflags -O0'"
    local rpm=("$WORK"/spillway-*.rpm)
    [[ $(rpm -qp --qf '%{NAME} %{VERSION}' "${rpm[0]}") == "$(spillway --version)" ]]
    [[ $(rpm -qp --configfiles "${rpm[0]}") == /etc/spillway/spillway.conf ]]
    run -0 rpm -qp --requires "${rpm[0]}"
    [[ $output == *libconfig.so*libjansson.so*libuv.so*libxxhash.so* && $output != *libmpi* ]]
    run -0 rpm -qp --provides "${rpm[0]}"
    [[ $output != *.so* ]]
    run -0 rpm -qp --list "${rpm[0]}"
    [[ $output == */usr/lib/spillway/mpich.so*/usr/share/man/man1/spillway.1* ]]

    boot systemd
    install -m 644 "${rpm[0]}" "$DATA/kit/spillway.rpm"
    inside rpm -i --nodeps /data/kit/spillway.rpm
    inside systemctl enable --now spillway
    run_first_example true
    sees alice '.daemon.on_demand == false and .totals.drained_bytes == 4194304'
    inside rpm -e spillway
    run ! inside systemctl is-active spillway
    [[ -z $(inside find /etc/systemd /usr/bin /usr/lib -maxdepth 3 -name '*spillway*') ]]
    inside test -d "$SERVICE_SPOOL/user-$ALICE"
}

@test "a clone works where it was built, and installed into another prefix with the checkout gone" {
    boot
    source_tree | as bob tar -x --one-top-level=origin
    # shellcheck disable=SC2016
    as bob sh -ec 'git init -q -b main origin
        git -C origin add .
        git -C origin -c user.name=bob -c user.email=bob@localhost commit -q -m Source
        git clone -q file:///data/bob/origin checkout
        make -s -C checkout -j "$(checkout/scripts/cores)" install CFLAGS=-O0 PREFIX=/data/bob/prefix'
    # shellcheck disable=SC2016
    run_first_example 'PATH=/data/bob/checkout/build/bin:$PATH'
    # shellcheck disable=SC2046 # the keeper and the daemon
    send_signal TERM $(daemon_of alice)
    await has_no_daemon alice
    rm -r "$DATA"/bob/{checkout,origin} "$DATA"/alice/{out,report}
    # shellcheck disable=SC2016
    run_first_example 'source /usr/share/modules/init/bash
        module use /data/bob/prefix/share/modulefiles
        module load spillway
        test -f "$LIBSPILLWAY"
        man -w spillwayd ls'
    inside grep -qx 'ExecStart="/data/bob/prefix/bin/spillwayd" --service' \
        /data/bob/prefix/lib/systemd/system/spillway.service
}

@test "install stays below DESTDIR and PREFIX, and uninstall takes back all of it" {
    local prefix="$WORK/stage here/opt/spillway"
    mkdir -p "$prefix/bin"
    touch "$prefix/bin/another"
    make_here install "DESTDIR=$WORK/stage here" PREFIX=/opt/spillway
    [[ -z $(find "$WORK" -type f ! -path "$prefix/*") ]]
    [[ -f $prefix/lib/spillway/mpich.so && -f $prefix/share/man/man5/spillway.conf.5 ]]
    run -1 grep -rlI -e "$WORK" -e @PREFIX@ "$prefix"
    make_here uninstall "DESTDIR=$WORK/stage here" PREFIX=/opt/spillway
    [[ $(find "$prefix" -mindepth 1 \( -type f -o -name '*spillway*' \)) == "$prefix/bin/another" ]]
}

# Unpacks Debian's arm64 libraries into ./sysroot, with an apt state of its own.
fetch_arm_libraries() {
    local mirror suite package
    read -r mirror suite < <("$ROOT/tests/support/debian-mirror")
    mkdir -p apt/{lists/partial,none}
    echo "deb [arch=arm64] $mirror $suite main" >apt/sources.list
    touch apt/status
    local apt=(apt-get -qq -o "Dir::State=$WORK/apt" -o "Dir::State::status=$WORK/apt/status"
        -o "Dir::Cache=$WORK/apt" -o "Dir::Etc::sourcelist=$WORK/apt/sources.list"
        -o "Dir::Etc::sourceparts=$WORK/apt/none" -o APT::Architecture=arm64
        -o APT::Architectures=arm64 -o APT::Sandbox::User=root -o Acquire::Languages=none)
    "${apt[@]}" update
    "${apt[@]}" download libconfig{9,-dev} libxxhash{0,-dev} libuv1{,-dev} libjansson{4,-dev}
    for package in *.deb; do dpkg-deb -x "$package" sysroot; done
}

@test "the tree compiles and links for aarch64" {
    [[ $(uname -m) != aarch64 ]] || skip "this machine is one"
    grep -qx 'VERSION_CODENAME=bookworm' /etc/os-release || skip "the package names are Debian 12's"
    fetch_arm_libraries
    local product products=("$WORK"/arm/{bin/spillway,bin/spillwayd,lib/libspillway.so})
    MAKEFLAGS='' make -s -C "$ROOT" -j "$("$ROOT/scripts/cores")" "${products[@]}" "$WORK/arm/lib/spillway/mpich.so" \
        "BUILD=$WORK/arm" WERROR=1 CFLAGS=-O0 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar \
        "CPPFLAGS=-isystem $WORK/sysroot/usr/include" \
        "LDFLAGS=-L$WORK/sysroot/usr/lib/aarch64-linux-gnu -Wl,--allow-shlib-undefined"
    for product in "${products[@]}"; do readelf -h "$product" | grep 'Machine: *AArch64'; done
}
