/* What a daemon says of itself and of its files, as structures.
 *
 * Root must not trust a user's daemon. So a reply is read field by field: every text is printable,
 * every number is in range, and a field that is not named here is dropped.
 *
 * A new field is a member here, and a row of the same name in its table in status_fields.c. */
#pragma once

#include "common/format/entry.h"
#include "common/format/reasons.h"
#include "daemon/cli/daemons.h"
#include "daemon/cli/json_fields.h"

struct status_totals {
    int64_t staged_bytes, drained_bytes, pending_bytes;
    int64_t target_writes, target_bytes;
    int64_t fences, retries, rate;
};

/* The sums of its jobs' accounts. */
struct job_totals {
    bool kept; /* only the service's daemons do */
    int64_t blocked_ns, hidden_ns, direct_bytes[REASON_COUNT];
};

struct daemon_status {
    int64_t pid; /* 0 if none runs */
    int64_t uid;
    char *version, *spool;
    int64_t used_bytes, recycled_bytes, capacity_bytes, bandwidth;
    bool paused, on_demand;
    struct status_totals totals;
    struct job_totals jobs;
};

enum file_status_state {
    STATUS_OPEN,
    STATUS_DRAINING,
    STATUS_FAILED,
    STATUS_HELD,
    STATUS_DONE,
    STATUS_ABORTED,
    STATUS_UNKNOWN, /* a newer daemon's */
};

struct file_status {
    char *id, *open_id, *inode, *path, *job;
    char *state; /* as the daemon spelt it */
    int64_t uid;
    char *spool; /* the folder that has the logs */
    int64_t staged_bytes, drained_bytes, pending_bytes, rate, ranks, deferred;
    bool kept;
    char *error;

    enum file_status_state known_state;
    struct range *lost;
    size_t lost_count;
};

extern const struct field totals_fields[], daemon_fields[];

/* Both take `uid` and `spool` from the folder, whatever the daemon claims. */
struct daemon_status daemon_status_read(const json_t *daemon, const json_t *totals,
                                        const struct user_folder *folder);
struct file_status file_status_read(const json_t *claimed, const struct user_folder *folder);
json_t *file_status_write(const struct file_status *file);
void file_status_free(struct file_status *file);

/* Not for STATUS_UNKNOWN. */
const char *file_status_state_name(enum file_status_state state);
bool file_status_is_stuck(const struct file_status *file);   /* failed or held */
bool file_status_is_pending(const struct file_status *file); /* has a drain ahead of it */
/* One sentence on a failed or held file: the cause, whether the data is safe, and what to do. */
void file_status_explain(const struct file_status *file, char *text, size_t size);
