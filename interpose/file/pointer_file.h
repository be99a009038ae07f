/* The shared pointer, for ranks that use it alone while MPI's own is behind (see calls/ordered.c).
 *
 * As in MPI itself, it is a number in a hidden file beside the target, under a lock. The file is
 * made at first use, and means nothing once its open has ended. */
#pragma once

#include "interpose/file/pfs_file.h"
#include "interpose/file/waiting.h"

struct pointer_file {
    bool used; /* ever, by this rank */
    bool is_open;
    int fd;
};

/* Moves the pointer on by `step`, and returns where it was, or -1. It begins at `first`. */
int64_t pointer_file_add(struct pointer_file *pointer, const struct waiting *waiting, int64_t first,
                         int64_t step, struct error *error);
/* Only when no rank will use it again. */
void pointer_file_remove(struct pointer_file *pointer, const struct pfs_file *file);
