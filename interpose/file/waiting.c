#include "interpose/file/waiting.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "interpose/file/daemons.h"

#include <errno.h>

enum {
    SURVEY_AFTER_MS = 4000,
    SURVEY_EVERY_MS = 500,
    TELL_AFTER_MS = 10000,
    TELL_EVERY_MS = 30000
};

void waiting_begin(struct handle *handle, const char *what, bool together)
{
    handle->waiting = (struct waiting){
        .what = what,
        .together = together,
        .began_ms = now_ms(),
        .survey = {.location = &handle->location,
                   .goal = GOAL_SETTLED,
                   .open_id = handle->open_id,
                   .timeout_ms = handle->settings.timeout_ms},
    };
}

void waiting_end(struct handle *handle)
{
    ledger_wait_end(&handle->waiting.survey);
    handle->waiting.what = NULL;
}

static bool is_due(const struct waiting *waiting)
{
    int64_t now = now_ms();
    return waiting->told_ms ? now - waiting->told_ms >= TELL_EVERY_MS
                            : now - waiting->began_ms >= TELL_AFTER_MS;
}

void waiting_tell(struct waiting *waiting, const char *path, int64_t pending, const char *slowest)
{
    int64_t now = now_ms();
    if (!waiting->base_ms || pending > waiting->base_bytes) {
        waiting->base_ms = now;
        waiting->base_bytes = pending;
    }
    if (!is_due(waiting))
        return;
    char host[HOST_SIZE], left[64] = "unknown";
    sys_host_name(host);
    double rate =
        (double)(waiting->base_bytes - pending) * 1000 / (double)MAX(now - waiting->base_ms, 1);
    if (rate >= 1)
        text_copy(left, sizeof left, text_duration((double)pending / rate).text);
    say(SAY_WARN, "%s: waiting in %s for %s: %s left at %s/s, time left %s, slowest node %s", path,
        waiting->what, text_duration((double)(now - waiting->began_ms) / 1000).text,
        text_size(pending).text, text_size((int64_t)rate).text, left, slowest ? slowest : host);
    waiting->told_ms = waiting->base_ms = now;
    waiting->base_bytes = pending;
}

/* The ranks of a silent node report it themselves, unless they are silent too. MPI's collectives
 * cannot be left, so then all that can be done is to name it. */
static void survey(struct handle *handle)
{
    struct waiting *waiting = &handle->waiting;
    int64_t now = now_ms();
    if (now - waiting->began_ms < SURVEY_AFTER_MS || now - waiting->surveyed_ms < SURVEY_EVERY_MS)
        return;
    waiting->surveyed_ms = now;
    struct error error;
    enum ledger_outcome outcome = ledger_wait_step(&waiting->survey, &error);
    if (outcome == LEDGER_WAITING) {
        waiting_tell(waiting, handle->path, waiting->survey.pending_bytes, waiting->survey.slowest);
    } else if (outcome == LEDGER_BROKEN && is_due(waiting)) {
        say(SAY_WARN, "%s: waiting in %s: %s", handle->path, waiting->what, error.text);
        waiting->told_ms = now;
    }
}

void waiting_tick(void *context)
{
    struct handle *handle = context;
    if (handle->waiting.what && handle->waiting.together && handle_is_spread(handle) &&
        handle->team.rank == 0)
        survey(handle);
}

/* Of the ranks of a node that each wait by themselves, one speaks. */
static bool take_turn(struct handle *handle)
{
    struct board *board = handle->link.board;
    if (!board || !is_due(&handle->waiting))
        return true;
    int64_t now = now_ms(), spoke = board->spoke_ms;
    return now - spoke >= TELL_EVERY_MS &&
           atomic_compare_exchange_strong(&board->spoke_ms, &spoke, now);
}

void waiting_tick_client(void *context, const struct message *progress)
{
    struct handle *handle = context;
    struct waiting *waiting = &handle->waiting;
    team_progress(&handle->team);
    if (!waiting->what || (waiting->together && handle->team.rank != 0))
        return;
    if (waiting->together && handle_is_spread(handle))
        survey(handle);
    else if (progress && (waiting->together || take_turn(handle)))
        waiting_tell(waiting, handle->path, progress->progress.pending_bytes, NULL);
    else if (!progress && is_due(waiting) && take_turn(handle)) {
        say(SAY_WARN, "%s: waiting in %s for the daemon of %s, which does not answer", handle->path,
            waiting->what, handle->link.client.place.path);
        waiting->told_ms = now_ms();
    }
}

/* With no lock: what is waited for may be a collective write that another thread is still in. */
static void rest(const struct team *team, int64_t milliseconds)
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

enum ledger_outcome waiting_on_ledger(struct ledger_wait *wait, const struct team *team,
                                      const char *path, const char *what, struct error *error)
{
    struct waiting waiting = {.what = what, .began_ms = now_ms()};
    enum ledger_outcome outcome;
    while ((outcome = ledger_wait_step(wait, error)) == LEDGER_WAITING) {
        if (wait->rang)
            watch_nudge(wait->location, wait->header.inode);
        waiting_tell(&waiting, path, wait->pending_bytes,
                     *wait->slowest ? wait->slowest : "unknown");
        rest(team, wait->pause_ms);
    }
    ledger_wait_end(wait);
    if (outcome != LEDGER_BROKEN && outcome != LEDGER_TROUBLE)
        error->code = 0;
    return outcome;
}
