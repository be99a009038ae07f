/* A plan as it is stored: the renames and deletions that wait for one ledger, a page for each, in
 * the order in which they are to be done. Pure code. */
#pragma once

#include "common/format/ledger.h"

enum { PLAN_VERSION = 1, PLAN_MAX_OPERATIONS = 64 };

#define PLAN_MAGIC MAGIC('S', 'P', 'W', 'O')

/* Both names are in the ledger's directory. */
struct operation {
    struct stamp stamp;
    uint64_t open_id;      /* the ledger's */
    uint64_t inode;        /* of the ledger's target, from which the ledger's name is made */
    int64_t asked_ns;      /* wall clock */
    struct file_id moved;  /* the file called `source`; 0 in a deletion */
    struct file_id victim; /* the file that loses `name`; 0 if there is none */
    int64_t moved_mtime_ns, victim_mtime_ns; /* the first is 0 for the ledger's target */
    char source[256];                        /* empty in a deletion */
    char name[256];
};

static inline bool operation_renames(const struct operation *operation)
{
    return *operation->source;
}

/* ".OPENID.spillway-plan" */
void plan_name(uint64_t open_id, char name[256]);
/* ".NAME.spillway-next", with NAME cut as in a ledger's. */
void plan_marker_name(const char *target_name, char name[256]);

/* Whether it names an entry of a directory, and nothing outside it. */
bool plan_allows_name(const char *name);
void operation_seal(struct operation *operation);
/* Fails with ENODATA if it is blank, EPROTONOSUPPORT for another version, else EBADMSG. */
int operation_check(const struct operation *operation, struct error *error);

struct operation_text {
    char text[600];
};

/* "the rename of A to B", or "the deletion of A". */
struct operation_text operation_describe(const struct operation *operation);
