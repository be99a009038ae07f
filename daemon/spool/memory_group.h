/* The memory cgroup that limits this process most, in version 1 or 2. */
#pragma once

#include "common/base/base.h"

#define OWN_CGROUPS "/proc/self/cgroup"
#define CGROUP_MOUNT "/sys/fs/cgroup"

struct memory_group {
    int64_t limit; /* INT64_MAX if there is none */
    bool unified;  /* version 2 */
    char path[PATH_MAX];
};

void memory_group_find(const char *own_cgroups, const char *mount, struct memory_group *group);
/* What it can still be charged without a kill: the limit, less all but the page cache. */
int64_t memory_group_room(const struct memory_group *group);
