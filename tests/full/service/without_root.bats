#!/usr/bin/env bats
# The README's recipe for a user without root: conda-forge's compiler and libraries, against the
# headers of glibc 2.28 and Linux 4.18. Root is needed only to become such a user.

load ../../support/helpers
load ../../support/box

USER_ID=61009
# Downloads stay here from one run to the next.
CACHE=/var/cache/spillway-tests/conda

setup() {
    need_root
    command -v micromamba >/dev/null || skip "micromamba is not installed"
    [[ $(uname -m) == x86_64 ]] || skip "the recipe names the compiler for x86-64"
    common_setup
    # Only root can enter bats' own folders.
    WORK=$(mktemp -d /var/tmp/without-root-XXXXXX)
    chown $USER_ID:$USER_ID "$WORK"
    (umask 022 && install -d -o $USER_ID -g $USER_ID $CACHE)
    install -D "$(command -v micromamba)" "$WORK/bin/micromamba"
    cd "$WORK" || return
    REPORT=$WORK/report
}

teardown() {
    if [[ ${WORK-} ]]; then
        common_teardown
        rm -rf --one-file-system "$WORK"
    fi
}

# user SCRIPT: the rest of the environment stays, for what a site needs to reach the channel.
user() {
    setpriv --reuid $USER_ID --regid $USER_ID --clear-groups \
        env -u BUILD -u WERROR -u MAMBA_ROOT_PREFIX -u TMPDIR "HOME=$WORK" "PATH=$WORK/bin:/usr/bin:/bin" \
        CONDA_PKGS_DIRS=$CACHE "SPILLWAY_SPOOL=$WORK/spool" "SPILLWAY_REPORT=$REPORT" bash -ec "$1" 3>&-
}

@test "a user without root goes from a clone to a staged job with the README's recipe" {
    local recipe part
    mapfile -t recipe < <(grep '^micromamba ' "$ROOT/README.md")
    [[ ${recipe[0]} == *sysroot_linux-64=2.28* && ${recipe[-1]} == *'spillway run'* ]]
    source_tree | user 'tar -x --one-top-level=origin'
    user "git init -q -b main origin
        git -C origin add .
        git -C origin -c user.name=user -c user.email=user@localhost commit -q -m Source
        git clone -q file://$WORK/origin checkout
        cd checkout
        $(printf '%s\n' "${recipe[@]:0:${#recipe[@]}-1}")" </dev/null >build.log
    [[ -x checkout/build/bin/spillway ]]
    cp checkout/tests/programs/mpi/copy_in.c .
    rm -rf checkout origin

    for part in spillway-env/{bin/spillway{,d},lib/libspillway.so,lib/spillway/*.so}; do
        [[ $(readelf -V "$part" | grep -o 'GLIBC_2[0-9.]*' | sort -V - <(echo GLIBC_2.28) | tail -n 1) == GLIBC_2.28 ]]
        ldd "$part" | awk -v own="$WORK/" '/not found/ || (/libconfig|libuv|jansson|xxhash/ && !index($3, own)) { print; exit 1 }'
    done

    head -c $((4 << 20)) /dev/urandom | install -m 644 /dev/stdin in
    printf '#!/bin/sh\nexec ./copy_in in out\n' | install /dev/stdin app
    user "micromamba run -p $WORK/spillway-env mpicc copy_in.c -o copy_in; timeout 100 ${recipe[-1]}" </dev/null
    cmp in out
    assert_staged $((4 << 20))

    # The same installation serves the system's own MPIs.
    local staged=$((4 << 20))
    # shellcheck disable=SC2034 # mpi_variable and program read it
    for MPI in mpich openmpi; do
        [[ $(mpi_variable MPIEXEC) == /usr/bin/* ]] || continue
        rm out
        install "$(program copy_in)" site_app
        user "timeout 100 spillway-env/bin/spillway run $(mpi_variable MPIEXEC) -n 2 ./site_app in out" </dev/null
        cmp in out
        staged=$((staged + (4 << 20)))
        assert_staged $staged
    done
}
