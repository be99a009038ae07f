#include "interpose/file/turn.h"

#include "interpose/file/await_ledger.h"

/* One look at the pages of 10,000 nodes may take seconds. */
enum { QUIET_MS = 5000, LONGEST_REST_MS = 50 };

enum turn_outcome turn_await(struct ledger_turn *turn, const struct team *team,
                             bool (*is_needless)(void *context), void *context, bool *rang)
{
    uint32_t failures = turn->failures;
    for (int64_t began_ms = now_ms(), rests = 0;; rests++) {
        int64_t beat_ms = turn->beat_ms, now = now_ms();
        if (rests > 0 && is_needless(context))
            return TURN_NEEDLESS;
        /* The other may be waiting for nodes that are no concern of this rank. */
        if (turn->failures != failures || now - began_ms > 2 * QUIET_MS)
            return TURN_REFUSED;
        if ((!beat_ms || now - beat_ms > QUIET_MS) &&
            atomic_compare_exchange_strong(&turn->beat_ms, &beat_ms, now))
            return TURN_TAKEN;
        *rang |= turn->rang;
        await_rest(team, MIN(1 + (now - began_ms) / 16, LONGEST_REST_MS));
    }
}

void turn_keep(struct ledger_turn *turn, bool rang)
{
    turn->beat_ms = now_ms();
    turn->rang = rang;
}

void turn_end(struct ledger_turn *turn, bool failed)
{
    turn->failures += failed;
    turn->rang = false;
    turn->beat_ms = 0;
}
