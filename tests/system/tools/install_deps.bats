#!/usr/bin/env bats
# scripts/install-deps, with a list of its own and stand-ins for apt, dpkg, sudo and id.

load ../../support/helpers

stand_in() {
    printf '#!/bin/bash\n%s\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}

setup() {
    common_setup
    unset INSTALL_DEPS
    mkdir bin
    cp "$ROOT/scripts/install-deps" .
    printf '%s\n' '# groups' 'a here removed # a note' 'b new' 'a new' 'c here' >packages.txt
    for tool in dirname sort xargs grep env echo; do ln -s "$(type -P "$tool")" bin; done
    stand_in dpkg-query 'printf "%s\n" "here installed" "removed not-installed"; exit 1'
    stand_in apt-get 'echo "$*" >>apt.log'
    stand_in id 'echo 1000'
    stand_in sudo 'echo used >>sudo.log; exec "$@"'
}

install_deps() { PATH=$WORK/bin ./install-deps "$@"; }

@test "install-deps installs and names only what is missing, through sudo" {
    run -0 install_deps a b
    [[ $output == 'install-deps: installing new removed' ]]
    [[ $(tail -n 1 apt.log) == *' install '*'--no-remove new removed' ]]
    [[ -e sudo.log ]]
}

@test "install-deps needs no sudo as root" {
    stand_in id 'echo 0'
    run -0 install_deps b
    [[ -e apt.log && ! -e sudo.log ]]
}

@test "install-deps is silent when nothing is missing, or when told to keep out" {
    run -0 install_deps c
    [[ -z $output ]]
    INSTALL_DEPS=no run -0 install_deps a
    [[ -z $output && ! -e apt.log ]]
}

@test "install-deps gives the command to run when apt fails or there is no sudo" {
    stand_in apt-get 'exit 100'
    run -1 install_deps b
    [[ $output == *'As root, run: apt-get install --no-install-recommends new'* ]]
    rm bin/sudo
    run -1 install_deps b
    [[ $output == *'no sudo. As root, run'* ]]
}

@test "install-deps names the packages on a system with no apt" {
    rm bin/apt-get
    run -0 install_deps a
    [[ $output == *'Debian packages: here new removed' ]]
}

@test "install-deps refuses an unknown group" {
    run -2 install_deps a z
    [[ $output == *'unknown group "z"'*'a b c' && ! -e apt.log ]]
}
