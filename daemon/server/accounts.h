/* What each job of this user has cost and gained on this node, for the administrator: one record in
 * the log when the job is over, and running totals in the status. Only the service keeps them.
 *
 * The daemon sees for itself what is staged, and how long it drains. The job's processes tell the
 * rest, and are not trusted: their numbers are clamped, the jobs are bounded, and so is the rate of
 * records, since all users share the log. */
#pragma once

#include "common/format/reasons.h"
#include "common/ipc/protocol.h"
#include "daemon/file/file.h"

#include <jansson.h>

enum { MOST_ACCOUNTS = 64 };

struct figures {
    int64_t staged_bytes, direct_bytes[REASON_COUNT];
    int64_t blocked_ns; /* processes wait side by side, so this is the longest chain of them */
    int64_t hidden_ns;  /* of draining while nobody waited for any file of the job */
};

struct account {
    bool in_use;
    char job[JOB_SIZE]; /* "" without a scheduler */
    struct figures figures;
    int members;
    int64_t processes; /* that have ever been members */
    int64_t seen_ms;   /* when it last had a member, or a file on its way */
    bool draining, awaited;
};

struct accounts {
    struct file_set *files; /* NULL if none are kept */
    const int64_t *idle_ms; /* how long a batch job may pause between its steps */
    uv_timer_t timer;
    int64_t looked_ns, recorded_ms;
    struct figures totals;
    struct account of[MOST_ACCOUNTS];
};

/* A process's connection. */
struct member {
    struct account *account; /* NULL until its first news */
    int64_t blocked_ns;      /* the account's when it joined, and its own since */
};

/* Call once the spool is adopted. Without it, the functions below do nothing. */
void accounts_start(struct accounts *accounts, struct file_set *files, const int64_t *idle_ms);
/* Records every job, over or not. */
void accounts_finish(struct accounts *accounts);

void accounts_hear(struct accounts *accounts, struct member *member, const struct message *news);
void accounts_part(struct accounts *accounts, struct member *member);
/* Adds what is newly staged in the file. Call before it is removed. */
void accounts_charge(struct accounts *accounts, struct file *file);
/* Call when a batch may have begun. */
void accounts_wake(struct accounts *accounts);

/* NULL if none are kept. */
json_t *accounts_describe(const struct accounts *accounts);
