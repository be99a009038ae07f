/* Which ledger speaks of a file. It belongs to the file, not to its name, and is looked for
 *
 *   under the name made from the inode number, which holds through renames within the directory;
 *   under the name made from the file's name, which holds through copies of the directory;
 *   by the file's pointer, an extended attribute with its inode number and its first directory. */
#pragma once

#include "common/ledger/ledger.h"

/* All of it is borrowed. */
struct ledger_target {
    int directory;
    const char *path;  /* absolute, with links resolved */
    struct file_id id; /* 0 if there is no such file */
};

struct ledger_target ledger_target_at(int directory, const char *path);
const char *ledger_target_name(const struct ledger_target *target);

enum ledger_tie {
    TIE_NONE,
    TIE_OWN,    /* or it cannot be read */
    TIE_COPY,   /* it came with a copy of the file, so nobody will ever answer it */
    TIE_OTHER,  /* it is of a file that had this name before, and can do without the name */
    TIE_UNSURE, /* one of those two: it has no annex, or no second name */
};

struct ledger_found {
    enum ledger_tie tie;
    struct ledger_location location; /* with TIE_NONE, where it would be */
    uint64_t open_id;                /* 0 if it cannot be read */
    bool elsewhere;                  /* in another directory than the target */
};

/* For a ledger that has the target's name. Pure. */
enum ledger_tie ledger_tie_of(const struct ledger *ledger, struct file_id target);
/* Whether it was made somewhere else, and copied. Pure. */
bool ledger_is_copy(const struct ledger *ledger);
/* Whether one that has the name made from the target's inode number is a leftover. Pure. */
bool ledger_is_stray(const struct ledger *ledger, struct file_id target);

/* Only reads. Release `found` with ledger_found_close. */
void ledger_find(const struct ledger_target *target, struct ledger_found *found);
void ledger_found_close(struct ledger_found *found);
/* Whether the ledger came with a copy, and another file beside the target has a pointer to it. */
bool ledger_find_renamed_copy(const struct ledger *ledger, const struct ledger_target *target,
                              char name[256]);

/* The pointer is only a hint: one that leads to no ledger of this very file means nothing. So
 * neither setting nor clearing it need succeed. */
void ledger_pointer_set(const char *path, uint64_t inode, const char *directory);
void ledger_pointer_clear(const char *path);
/* 1 or 0; or -1 if its file system has no such thing. */
int ledger_has_pointer(const char *path);
