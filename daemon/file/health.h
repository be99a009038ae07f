/* Whether a file's batches succeed, and when one that failed is tried again. Pure code. */
#pragma once

#include "common/base/invariant.h"
#include "common/format/entry.h"

enum health_state {
    HEALTH_GOOD,
    HEALTH_RETRYING, /* nobody is told yet */
    HEALTH_FAILED,
    HEALTH_HELD, /* the target may have newer data */
    HEALTH_STATE_END
};

extern const struct state_row health_states[HEALTH_STATE_END];

struct health {
    enum health_state state;
    struct error error; /* the last, unless it is good */
    int64_t since_ms;   /* when it stopped being good */
    int64_t retry_ms;
};

static inline bool health_is_stuck(enum health_state state)
{
    return state == HEALTH_FAILED || state == HEALTH_HELD;
}

/* Returns whether this is news for the daemon's messages. */
bool health_note_failure(struct health *health, const struct error *error,
                         const struct identity *identity, int64_t now);
void health_note_success(struct health *health);
