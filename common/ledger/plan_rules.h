/* Which operations may join a plan, and what is left to do of one. Pure code.
 *
 * No file takes part in two operations of a plan. So the names alone show whether each has been
 * done, and a plan that was cut short can be run again with no record of its progress. */
#pragma once

#include "common/format/plan.h"

/* What has a name. */
struct occupant {
    struct file_id id; /* 0 if nothing has */
    int64_t mtime_ns, ctime_ns;
    uint32_t owner;
    bool fit; /* it may take part in an operation */
};

/* What the operations of a plan, once they are all done, will have made of a name. */
enum name_fate { NAME_UNTOUCHED, NAME_VACATED, NAME_FILLED };

enum name_fate plan_fate_of(const struct operation *operations, uint32_t count, const char *name);

enum deferral {
    DEFERRAL_QUEUED,
    DEFERRAL_ABSENT, /* the call fails with ENOENT, now or later */
    DEFERRAL_WAITS,  /* it must wait for the plan and the drain, and then be made */
};

/* Judges `next`, whose names are set, by what has those names now, and fills in its files. */
enum deferral plan_admit(const struct operation *operations, uint32_t count, struct operation *next,
                         const struct occupant *source, const struct occupant *named);

enum operation_step {
    OPERATION_DUE,
    OPERATION_PAST,     /* it was done, or the file to be deleted has gone */
    OPERATION_SPARED,   /* the file to be deleted has newer data, and stays */
    OPERATION_ORPHANED, /* the file to be renamed has gone, or has other data */
    OPERATION_OVERTAKEN /* the rename would replace newer data */
};

enum operation_step plan_judge(const struct operation *operation, const struct occupant *source,
                               const struct occupant *named);
/* Whether one of those operations will take that file from its name. */
bool plan_takes_away(const struct operation *operations, uint32_t count,
                     const struct occupant *file);
