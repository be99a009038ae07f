/* The kernel's table of mounts. Reading it asks no file server. */
#pragma once

#include "common/base/base.h"

#define MOUNT_TABLE "/proc/self/mountinfo"

struct mount_line {
    char type[64];      /* "nfs4", "fuse.glusterfs" */
    char options[1024]; /* the file system's own, with commas between */
};

/* The device that holds `fd`, or 0. Unlike a mount's id, it is the same in every namespace. */
uint64_t mount_device(int fd);
bool mount_find(const char *table, uint64_t device, struct mount_line *mount);
bool mount_has_option(const struct mount_line *mount, const char *option);
