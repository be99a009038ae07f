#include "daemon/file/health.h"

#include "daemon/file/tickets.h"
#include "daemon/work/custody.h"

enum {
    FIRST_RETRY_MS = 20,
    LONGEST_RETRY_MS = 2000,
    SHORT_PATIENCE_MS = 3000,
    UNATTENDED_RETRY_MS = 10000,
};

#define TO STATE_BIT

/* What has been reported is not taken back before a batch succeeds. */
const struct state_row health_states[HEALTH_STATE_END] = {
    [HEALTH_GOOD] = {"good", TO(HEALTH_RETRYING) | TO(HEALTH_FAILED) | TO(HEALTH_HELD)},
    [HEALTH_RETRYING] = {"retrying", TO(HEALTH_GOOD) | TO(HEALTH_FAILED) | TO(HEALTH_HELD)},
    [HEALTH_FAILED] = {"failed", TO(HEALTH_GOOD) | TO(HEALTH_HELD)},
    [HEALTH_HELD] = {"held", TO(HEALTH_GOOD) | TO(HEALTH_FAILED)},
};

static void become(struct health *health, enum health_state state)
{
    if (state != health->state)
        state_check_move("a file's health", health_states, health->state, state, NULL);
    health->state = state;
}

/* How long an error is retried before it is reported. */
static int64_t patience_ms(const struct identity *identity, int code)
{
    switch (code) {
    case EFBIG:
    case EROFS:
    case EPERM:
    case EINVAL:
        return 0;
    case ENOSPC:
    case EDQUOT:
        return MIN(SHORT_PATIENCE_MS, identity->timeout_ms);
    case CUSTODY_HELD: /* another node may be about to own up to the change */
        return identity->nodes > 1 ? MIN(SHORT_PATIENCE_MS, identity->timeout_ms) : 0;
    default:
        return identity->timeout_ms;
    }
}

/* A missing mount or an expired credential comes back with nobody there to ask for a retry. */
static bool mends_itself(int code)
{
    return code == ENOENT || code == ENOTCONN || code == ESTALE || code == EACCES ||
           code == EKEYEXPIRED || code == ENOKEY || code == ETIMEDOUT || code == ESHUTDOWN ||
           code == EHOSTDOWN;
}

bool health_note_failure(struct health *health, const struct error *error,
                         const struct identity *identity, int64_t now)
{
    bool first = health->state == HEALTH_GOOD, was_stuck = health_is_stuck(health->state);
    bool same = health->error.code == error->code;
    if (first)
        health->since_ms = now;
    health->error = *error;
    int64_t lasted = now - health->since_ms, patience = patience_ms(identity, error->code);
    if (!was_stuck && lasted < patience) {
        become(health, HEALTH_RETRYING);
        health->retry_ms =
            now + MIN(MIN(FIRST_RETRY_MS + lasted, LONGEST_RETRY_MS), patience - lasted);
        return first;
    }
    become(health, error->code == CUSTODY_HELD ? HEALTH_HELD : HEALTH_FAILED);
    health->retry_ms = mends_itself(error->code) ? now + UNATTENDED_RETRY_MS : NEVER;
    return !was_stuck || !same;
}

void health_note_success(struct health *health)
{
    become(health, HEALTH_GOOD);
}
