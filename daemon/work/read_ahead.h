/* Reads of log segments that save a system call for each small record. What it holds does not
 * follow the segments, so it serves one batch, whose tails were read first. */
#pragma once

#include "common/base/base.h"

#include <sys/types.h>

enum { READ_AHEAD_SLOTS = 16, READ_AHEAD_SIZE = 64 * 1024 };

/* The slots start as all zeros. */
struct read_ahead {
    struct read_ahead_slot {
        int fd;
        int64_t last; /* where the last read began */
        int64_t start, end;
    } slot[READ_AHEAD_SLOTS];
    char bytes[READ_AHEAD_SLOTS][READ_AHEAD_SIZE];
};

/* As sys_read_at. Descriptors must stay open for as long as `ahead` is used. */
ssize_t read_ahead_at(struct read_ahead *ahead, int fd, void *data, size_t size, int64_t offset);
