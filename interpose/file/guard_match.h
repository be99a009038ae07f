/* Which of the staged files a POSIX call means. */
#pragma once

#include "interpose/file/pfs_file.h"
#include "interpose/mpi/bridge.h"

/* One of a call's files, in the form in which it is compared. */
struct subject {
    const struct posix_file *given;
    const char *absolute; /* of a path; else NULL */
    /* What was there before the call, or zeros. A path is examined only when that is needed. */
    bool examined;
    uint64_t device, inode;
    uint32_t mode, links;
};

/* False if the descriptor is of no regular file. Safe in a signal handler. */
bool subject_of_descriptor(struct subject *subject, const struct posix_file *given);
/* False if the path cannot be made absolute. The subject borrows `absolute`. */
bool subject_of_path(struct subject *subject, const struct posix_file *given,
                     char absolute[PATH_MAX]);

/* Whether the call acts on the file, or on a tree that holds it. */
bool subject_is_open(struct subject *subject, const struct pfs_file *file);
bool subject_is_closed(const struct subject *subject, const struct pfs_file *file);
/* Whether its path ends in the file's directory. */
bool subject_is_beside(const struct subject *subject, const struct pfs_file *file);
/* Whether the call lists the file's directory, or starts a program that might. */
bool subject_surrounds(const struct subject *subject, const struct pfs_file *file);

/* Gives an open file the names that it has now that the subject is renamed to `new_name`. */
void subject_move(const struct subject *subject, const char *new_name, struct pfs_file *file);
