#include "interpose/file/waiting.h"

#include "common/base/sys.h"
#include "common/base/text.h"

#include <errno.h>
#include <time.h>

enum {
    SURVEY_AFTER_MS = 4000,
    SURVEY_EVERY_MS = 500,
    TELL_AFTER_MS = 10000,
    TELL_EVERY_MS = 30000,
    ROOM_WAIT_MS = 5, /* a request for a segment that takes longer has waited for room */
    LULL_MS = 1000,   /* waits that are further apart are not one wait */
    LONGEST_LOCK_PAUSE_NS = 50 * 1000 * 1000,
};

static bool is_due(const struct notice *notice)
{
    int64_t now = now_ms();
    return notice->told_ms ? now - notice->told_ms >= TELL_EVERY_MS
                           : now - notice->began_ms >= TELL_AFTER_MS;
}

void notice_say(struct notice *notice, const char *path, const char *awaited)
{
    if (!is_due(notice))
        return;
    notice->told_ms = now_ms();
    say(SAY_WARN, "%s: waiting in %s for %s (%s so far)", path, notice->what, awaited,
        text_duration((double)(notice->told_ms - notice->began_ms) / 1000).text);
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

void notice_tell_of_daemon(struct notice *notice, const char *path, const struct place *place,
                           const struct message *progress)
{
    if (progress && progress->progress.pending_bytes > 0) {
        notice_tell(notice, path, progress->progress.pending_bytes, NULL);
    } else if (is_due(notice)) {
        char daemon[PATH_MAX + 64];
        text_format(daemon, sizeof daemon, "the daemon of %s, which %s", place->path,
                    progress ? "is waiting for the file system" : "does not answer");
        notice_say(notice, path, daemon);
    }
}

void waiting_begin(struct waiting *waiting, const char *what, bool together)
{
    waiting->notice = (struct notice){.what = what, .began_ms = now_ms()};
    waiting->together = together;
    waiting->surveyed_ms = 0;
    ledger_wait_end(&waiting->survey); /* another thread's */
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

/* Of the ranks of a node that each wait by themselves, one speaks. */
static bool take_turn(struct board *board)
{
    if (!board)
        return true;
    int64_t now = now_ms(), spoke = board->spoke_ms;
    return (!spoke || now - spoke >= TELL_EVERY_MS) &&
           atomic_compare_exchange_strong(&board->spoke_ms, &spoke, now);
}

/* Each try is a request to the server, so they thin out. */
int waiting_set_lock(const struct waiting *waiting, int fd, struct flock lock)
{
    struct notice notice = {.began_ms = now_ms()};
    for (int64_t began_ns = now_ns(); fcntl(fd, F_OFD_SETLK, &lock) < 0;) {
        if (errno != EAGAIN && errno != EACCES && errno != EINTR)
            return -1;
        team_progress(waiting->team);
        notice.what = bridge->caller()->name;
        if (is_due(&notice) && take_turn(waiting->link->board))
            notice_say(&notice, waiting->file->path,
                       "a lock that another rank holds; is that rank stopped, or its node down?");
        nanosleep(&(struct timespec){0, MIN((now_ns() - began_ns) / 8, LONGEST_LOCK_PAUSE_NS)},
                  NULL);
    }
    return 0;
}

/* Goes on with the series if the last of its waits has only just ended. */
static struct notice *series_extend(struct series *series, const char *what, int64_t since_ms)
{
    if (!series->notice.what || since_ms - series->last_ms > LULL_MS)
        series->notice = (struct notice){.what = what, .began_ms = since_ms};
    series->last_ms = now_ms();
    return &series->notice;
}

/* A full spool frees one segment at a time, so no single wait for room need be long. */
void waiting_for_room(void *context, bool begins)
{
    struct waiting *waiting = context;
    if (begins) {
        waiting_begin(waiting, "a write, for room in the spool,", false);
        return;
    }
    int64_t began_ms = waiting->notice.began_ms;
    waiting_end(waiting);
    if (now_ms() - began_ms < ROOM_WAIT_MS)
        return;
    struct notice *notice = series_extend(&waiting->for_room, "writes", began_ms);
    if (is_due(notice) && take_turn(waiting->link->board))
        notice_say(notice, waiting->file->path,
                   "room in the spool, so they go at the drain's speed; raise `capacity`");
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

/* No rank knows which others have come, so one speaks for each node. With no board to agree on,
 * ranks 0 and 1 do, of which either may be the absent one. A program whose ranks are always far
 * apart hears of it only when a wait is twice as long as any before. */
static void tell_of_ranks(const struct waiting *waiting, int64_t waited_ms)
{
    static _Atomic int64_t tell_after_ms = TELL_AFTER_MS;
    struct board *board = waiting->link->board;
    if (waited_ms < tell_after_ms)
        return;
    tell_after_ms = 2 * waited_ms;
    if (board ? take_turn(board) : waiting->team->rank < 2)
        say(SAY_WARN,
            "%s: rank %d is waiting in %s for other ranks (%s so far); every rank that opens the "
            "file must make this call",
            waiting->file->path, waiting->team->rank, bridge->caller()->name,
            text_duration((double)waited_ms / 1000).text);
}

void waiting_tick(void *context, int64_t waited_ms)
{
    struct waiting *waiting = context;
    if (!waiting->notice.what)
        tell_of_ranks(waiting, waited_ms);
    else if (awaits_other_nodes(waiting) && waiting->team->rank == 0)
        survey(waiting);
}

void waiting_tick_client(void *context, const struct message *progress)
{
    struct waiting *waiting = context;
    struct notice *notice = &waiting->notice;
    bool together = notice->what && waiting->together;
    team_progress(waiting->team);
    if (together && waiting->team->rank != 0)
        return;
    if (together && awaits_other_nodes(waiting)) {
        survey(waiting);
        return;
    }
    if (!notice->what)
        notice = series_extend(&waiting->unannounced, bridge->caller()->name, now_ms());
    if (together || !is_due(notice) || take_turn(waiting->link->board))
        notice_tell_of_daemon(notice, waiting->file->path, &waiting->link->client.place, progress);
}
