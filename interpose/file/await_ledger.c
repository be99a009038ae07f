#include "interpose/file/await_ledger.h"

#include "common/base/sys.h"
#include "interpose/file/daemons.h"

void await_rest(const struct team *team, int64_t milliseconds)
{
    if (team && team->lock)
        pthread_mutex_unlock(team->lock);
    for (int64_t i = 0; i < milliseconds; i++) {
        if (team)
            team_progress(team);
        sys_sleep_ms(1);
    }
    if (team && team->lock)
        pthread_mutex_lock(team->lock);
}

enum ledger_outcome await_ledger(struct ledger_wait *wait, const struct team *team,
                                 const char *path, const char *what, struct error *error)
{
    struct notice notice = {.what = what, .began_ms = now_ms()};
    enum ledger_outcome outcome;
    while ((outcome = ledger_wait_step(wait, error)) == LEDGER_WAITING) {
        if (wait->rang)
            daemons_nudge(wait->location, wait->header.inode);
        notice_tell(&notice, path, wait->pending_bytes, *wait->slowest ? wait->slowest : "unknown");
        await_rest(team, wait->pause_ms);
    }
    ledger_wait_end(wait);
    if (outcome != LEDGER_BROKEN && outcome != LEDGER_TROUBLE)
        error->code = 0;
    return outcome;
}
