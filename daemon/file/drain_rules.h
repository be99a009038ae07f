/* When a file's next batch runs, how far its pass goes, and which file goes first. Pure code. */
#pragma once

#include "daemon/file/health.h"
#include "daemon/file/state.h"

/* What is remembered from one look at a file to the next. */
struct drain_pace {
    int64_t woke_ms;    /* when it last went from nothing pending to some */
    int64_t pending_ms; /* that, or when a batch last succeeded */
    int64_t look_ms;    /* no background batch comes before this */
    int64_t seen_activity;
};

/* Of a file that has something pending, and no batch running. */
struct drain_facts {
    int64_t now_ms;
    bool urgent; /* somebody waits for it */
    bool paused;
    bool open;
    bool only_on_close; /* flush = onclose */
    bool closes_early;  /* so its job gains nothing from a drain that starts at once */
    bool leased;        /* so its writes make round trips to the server */
    bool syncing;       /* a rank waits for its logs to be flushed */
    enum health_state health;
    int64_t retry_ms;
    int64_t pending_bytes;
    uint64_t records; /* since `woke_ms` */
    int64_t activity; /* any number that changes while the job writes */
};

void drain_pace_wake(struct drain_pace *pace, int64_t now);
void drain_pace_after_batch(struct drain_pace *pace, int64_t bytes, int64_t now);
void drain_pace_after_early_close(struct drain_pace *pace, bool defers, int64_t now);
/* The batch is due if the result is not after `now_ms`. Else ask again then, unless it is NEVER. */
int64_t drain_due(struct drain_pace *pace, const struct drain_facts *facts);

/* Of a file whose batch is due. */
struct start_facts {
    bool urgent;
    bool behind;         /* an earlier checkpoint has yet to drain */
    bool must_announce;  /* other nodes cannot see in the ledger that this one writes */
    bool checked;        /* custody was checked just now */
    bool forced;         /* `recover --force` */
    bool ranks_live;     /* matters only with `must_announce` */
    bool ledger_failing; /* the last visit to it failed */
};

/* The state that follows PASS_WAITING. */
enum pass_state drain_start(const struct start_facts *facts);

struct pass {
    uint64_t limit;        /* the highest order that it drains */
    uint64_t ticket, call; /* what it serves; 0 if ranks held it back */
};

/* `call` is the collective call that every rank has logged. */
struct pass drain_plan_pass(const struct board *board, uint64_t ticket, uint64_t call, bool open,
                            bool urgent);

/* Of a file that is older than another. */
struct queue_facts {
    const struct identity *identity;
    enum file_state state;
    enum health_state health;
    int64_t closed_ns;    /* wall clock of its last close, or 0 if an earlier daemon saw that */
    int64_t staged_bytes; /* 0 if nothing is pending */
};

/* Whether `later` is drained in the background only after `earlier`. */
bool drain_goes_first(const struct queue_facts *earlier, const struct identity *later);
