#include "interpose/file/waiting.h"

#include "common/base/sys.h"
#include "common/base/text.h"

enum {
    SURVEY_AFTER_MS = 4000,
    SURVEY_EVERY_MS = 500,
    TELL_AFTER_MS = 10000,
    TELL_EVERY_MS = 30000
};

static bool is_due(const struct notice *notice)
{
    int64_t now = now_ms();
    return notice->told_ms ? now - notice->told_ms >= TELL_EVERY_MS
                           : now - notice->began_ms >= TELL_AFTER_MS;
}

void notice_tell(struct notice *notice, const char *path, int64_t pending, const char *slowest)
{
    int64_t now = now_ms();
    if (!notice->base_ms || pending > notice->base_bytes) {
        notice->base_ms = now;
        notice->base_bytes = pending;
    }
    if (!is_due(notice))
        return;
    char host[HOST_SIZE], left[64] = "unknown";
    sys_host_name(host);
    double rate =
        (double)(notice->base_bytes - pending) * 1000 / (double)MAX(now - notice->base_ms, 1);
    if (rate >= 1)
        text_copy(left, sizeof left, text_duration((double)pending / rate).text);
    say(SAY_WARN, "%s: waiting in %s for %s: %s left at %s/s, time left %s, slowest node %s", path,
        notice->what, text_duration((double)(now - notice->began_ms) / 1000).text,
        text_size(pending).text, text_size((int64_t)rate).text, left, slowest ? slowest : host);
    notice->told_ms = notice->base_ms = now;
    notice->base_bytes = pending;
}

void waiting_begin(struct waiting *waiting, const char *what, bool together)
{
    waiting->notice = (struct notice){.what = what, .began_ms = now_ms()};
    waiting->together = together;
    waiting->surveyed_ms = 0;
    waiting->survey = (struct ledger_wait){.location = &waiting->file->ledger,
                                           .goal = GOAL_SETTLED,
                                           .open_id = waiting->file->open_id,
                                           .timeout_ms = waiting->file->timeout_ms};
}

void waiting_end(struct waiting *waiting)
{
    ledger_wait_end(&waiting->survey);
    waiting->notice.what = NULL;
}

void waiting_for_room(void *context, bool begins)
{
    if (begins)
        waiting_begin(context, "a write, for room in the spool,", false);
    else
        waiting_end(context);
}

static bool awaits_other_nodes(const struct waiting *waiting)
{
    return waiting->together && waiting->link->board && waiting->team->nodes > 1;
}

/* The ranks of a silent node report it themselves, unless they are silent too. MPI's collectives
 * cannot be left, so then all that can be done is to name it. */
static void survey(struct waiting *waiting)
{
    struct notice *notice = &waiting->notice;
    const char *path = waiting->file->path;
    int64_t now = now_ms();
    if (now - notice->began_ms < SURVEY_AFTER_MS || now - waiting->surveyed_ms < SURVEY_EVERY_MS)
        return;
    waiting->surveyed_ms = now;
    struct error error;
    enum ledger_outcome outcome = ledger_wait_step(&waiting->survey, &error);
    if (outcome == LEDGER_WAITING) {
        notice_tell(notice, path, waiting->survey.pending_bytes, waiting->survey.slowest);
    } else if (outcome == LEDGER_BROKEN && is_due(notice)) {
        say(SAY_WARN, "%s: waiting in %s: %s", path, notice->what, error.text);
        notice->told_ms = now;
    }
}

void waiting_tick(void *context)
{
    struct waiting *waiting = context;
    if (waiting->notice.what && awaits_other_nodes(waiting) && waiting->team->rank == 0)
        survey(waiting);
}

/* Of the ranks of a node that each wait by themselves, one speaks. */
static bool take_turn(struct board *board, const struct notice *notice)
{
    if (!board || !is_due(notice))
        return true;
    int64_t now = now_ms(), spoke = board->spoke_ms;
    return now - spoke >= TELL_EVERY_MS &&
           atomic_compare_exchange_strong(&board->spoke_ms, &spoke, now);
}

void waiting_tick_client(void *context, const struct message *progress)
{
    struct waiting *waiting = context;
    struct notice *notice = &waiting->notice;
    struct board *board = waiting->link->board;
    team_progress(waiting->team);
    if (!notice->what || (waiting->together && waiting->team->rank != 0))
        return;
    if (awaits_other_nodes(waiting))
        survey(waiting);
    else if (progress && (waiting->together || take_turn(board, notice)))
        notice_tell(notice, waiting->file->path, progress->progress.pending_bytes, NULL);
    else if (!progress && is_due(notice) && take_turn(board, notice)) {
        say(SAY_WARN, "%s: waiting in %s for the daemon of %s, which does not answer",
            waiting->file->path, notice->what, waiting->link->client.place.path);
        notice->told_ms = now_ms();
    }
}
