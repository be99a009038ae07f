#!/usr/bin/env bats
# The test bed itself: other tests lean on each of these properties.

load ../../support/helpers
load ../../support/bed

@test "strict bed: every mount sees a write at once, with no sync or close" {
    bed_up 3 --mode strict
    exec {fd}>"$BED/mnt2/file"
    printf first >&"$fd"
    [[ $(<"$BED/mnt0/file") == first && $(<"$BED/mnt1/file") == first ]]
    exec {fd}>&-
}

@test "strict bed: so does a second descriptor on the mount that created the file" {
    bed_up 2 --mode strict
    /usr/bin/python3 - "$BED" <<'END'
import os, sys
creator = os.open(sys.argv[1] + "/mnt0/file", os.O_RDWR | os.O_CREAT)
near, far = (os.open(f"{sys.argv[1]}/mnt{node}/file", os.O_RDWR) for node in (0, 1))
os.pwrite(near, bytes(8192), 0)
os.pwrite(far, b"new", 0)
assert os.pread(near, 3, 0) == b"new"
END
}

@test "stale bed: a descriptor keeps reading what another mount has replaced" {
    bed_up 2 --mode stale
    /usr/bin/python3 - "$BED" <<'END'
import os, sys
writer = os.open(sys.argv[1] + "/mnt0/file", os.O_WRONLY | os.O_CREAT | os.O_SYNC)
os.pwrite(writer, b"old", 0)
reader = os.open(sys.argv[1] + "/mnt1/file", os.O_RDONLY)
assert os.pread(reader, 3, 0) == b"old"
os.pwrite(writer, b"new", 0)
assert os.pread(reader, 3, 0) == b"old"
END
}

@test "a small bed fills, and takes writes again once it has room" {
    bed_up 1 --size 8M
    run ! dd if=/dev/zero of="$BED/mnt0/file" bs=1M count=16 oflag=dsync
    [[ $output == *"No space left on device"* ]]
    bed_resize 32M
    dd if=/dev/zero of="$BED/mnt0/file" bs=1M count=16 oflag=dsync
}

@test "the bed has no route out, and goes down without a trace even when stalled" {
    bed_up 2 --rate 50 --size 8M
    local folder=$BED server client
    server=$(bed_pid) client=$(bed_pid 1)
    [[ -z $(nsenter --net="$BED/client1.ns" ip route show default) ]]
    [[ $(nsenter --net="$BED/client1.ns" tc qdisc show dev veth) == *"rate 400Mbit"* ]]
    bed_stall
    bed_down
    [[ ! -e $folder ]]
    run ! grep -F "$folder/" /proc/self/mounts
    await is_gone "$server"
    await is_gone "$client"
}

@test "pfs-bed refuses bad options, and folders that it did not make" {
    need_bed
    run -2 "$ROOT/scripts/pfs-bed" up bed --mode loose
    run -2 "$ROOT/scripts/pfs-bed" up bed --nodes 0
    run -2 "$ROOT/scripts/pfs-bed" up bed --rate
    [[ ! -e bed ]]
    mkdir mine
    run -1 "$ROOT/scripts/pfs-bed" up mine
    run -1 "$ROOT/scripts/pfs-bed" down mine
    [[ -d mine ]]
}
