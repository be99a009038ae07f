# What runs in the guest of nfs-bed, which puts these functions into its initramfs, with its own
# variables `dir` and `versions`.
#
# guest_root builds a root from the host's files, and guest_main starts the server and the clients.
# It then takes "run JOB" and "stop JOB" from a serial port; JOB is a folder in DIR/share. A failure
# before that ends process 1, so the kernel panics and qemu exits, with the cause in DIR/qemu.log.
# shellcheck shell=bash disable=SC2154

# This one has only busybox.
guest_root() {
    /bin/busybox --install -s /bin
    for file in /modules/*; do insmod "$file" || :; done
    mkdir /host /new
    mount -t 9p -o ro,trans=virtio,msize=512000 host /host
    mount -t tmpfs -o mode=755 root /new
    cd /new || exit
    mkdir dev proc sys run tmp usr export ssd .tmp .work
    for version in $versions; do mkdir -p "nfs$version/mnt0" "nfs$version/mnt1"; done
    for file in /host/*; do
        name=${file##*/}
        if [ -L "$file" ]; then cp -P "$file" .; fi
        if [ ! -L "$file" ] && [ -d "$file" ] && [ ! -e "$name" ]; then
            mkdir "$name"
            mount --bind "$file" "$name"
        fi
    done
    mount -t 9p -o ro,trans=virtio,msize=512000,cache=loose usr usr
    mount -t overlay -o lowerdir=/host/tmp,upperdir=/new/.tmp,workdir=/new/.work tmp tmp
    mount -t proc proc proc
    mount -t sysfs sys sys
    mount -t devtmpfs dev dev
    mkdir dev/shm dev/pts
    ln -s /proc/self/fd dev/fd
    for name in 0:in 1:out 2:err; do ln -s "fd/${name%:*}" "dev/std${name#*:}"; done
    mount -t devpts pts dev/pts
    for name in dev/shm var/tmp run var/lib/nfs; do mount -t tmpfs tmp $name; done
    chmod 1777 tmp
    mount -t ext4 dev/vda export
    mount -t ext4 dev/vdb ssd
    mkdir -p "./$dir/share"
    mount -t 9p -o trans=virtio,msize=512000 share "./$dir/share"
    printf '%s %s\n' 127.0.0.1 localhost 10.77.0.1 server 10.77.1.10 client0 10.77.1.11 client1 \
        >.hosts
    mount --bind .hosts etc/hosts
    cp /main .main
    exec switch_root . /bin/bash -eu /.main
}

# Version 3 keeps its locks with the help of two daemons on every machine.
guest_lock_daemons() {
    [[ $versions == *3* ]] || return 0
    mkdir -p /run/rpcbind /var/lib/nfs/sm{,.bak}
    rpcbind
    rpc.statd --no-notify
}

guest_server() {
    local without=(-N 3)
    [[ $versions != *3* ]] || without=()
    hostname server
    ip link set lo up
    ip address add 10.77.0.1 dev lo
    touch /var/lib/nfs/{etab,rmtab}
    mount -t nfsd nfsd /proc/fs/nfsd
    guest_lock_daemons
    exportfs -i -o rw,no_root_squash,no_subtree_check,fsid=0 10.77.1.0/24:/export
    rpc.mountd "${without[@]}"
    rpc.nfsd "${without[@]}" 8
    echo Y | tee /proc/fs/nfsd/v4_end_grace >/proc/fs/lockd/nlm_end_grace
}

# guest_client N, in new namespaces. Of its mounts only those of NFS reach the others, as / is shared.
guest_client() {
    local path version
    hostname "client$1"
    mount -t tmpfs run /run
    mount -t tmpfs nfs /var/lib/nfs
    printf '%s\n' "link add veth type veth peer name veth$1 netns 1" "link set lo up" \
        "address add 10.77.1.1$1 peer 10.77.0.1 dev veth" "link set veth up" | ip -batch -
    printf '%s\n' "link set veth$1 up" "route add 10.77.1.1$1 dev veth$1" |
        nsenter -t 1 -n ip -batch -
    guest_lock_daemons
    for version in $versions; do
        if [[ $version == 3 ]]; then path=/export; else path=/; fi
        mount -t nfs -o "vers=$version" "10.77.0.1:$path" "/nfs$version/mnt$1"
    done
}

guest_job() {
    local status=0
    # A remount makes the overlay forget what it knew of the host's /tmp.
    busybox mount -o remount tmp /tmp
    setsid bash "$1/command" </dev/null >>"$1/out" 2>>"$1/err" &
    echo $! >"/run/${1##*/}"
    wait $! || status=$?
    [[ ! -d $1 ]] || echo $status >"$1/status"
}

guest_main() {
    export PATH=/usr/sbin:/usr/bin
    guest_server
    mount --make-shared /
    for n in 0 1; do
        unshare --net --uts --mount --propagation unchanged bash -eu /.main guest_client $n
    done
    exec <"$(echo /dev/vport*p1)"
    : >"$dir/share/.bed/ready"
    while read -r verb job; do
        if [[ $verb == run ]]; then guest_job "$job"; else kill -- "-$(<"/run/${job##*/}")"; fi &
    done
}
