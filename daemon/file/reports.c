/* When the daemon visits a file's ledger, and what its page says. */
#include "daemon/file/file.h"
#include "daemon/server/connection.h"
#include "daemon/work/custody.h"

#include <string.h>

enum {
    /* How often the bell is read: while other nodes may be waiting for a call, while anything else
     * is pending, and otherwise. */
    BEHIND_POLL_MS = 4,
    NODES_A_POLL_MS = 20,
    PENDING_POLL_MS = 100,
    IDLE_POLL_MS = 1000,
    PROGRESS_POST_MS = 1000,
    WRITING_LINGERS_MS = 250,
    LONGEST_RETRY_MS = 10000,
    MOST_TRIES_TO_ABANDON = 2,
};

/* Other nodes take a change of the mtime as ours if it is within `timeout` of `writing_ns`. */
static bool is_announced(const struct file *file)
{
    int64_t age_ms = (clock_ns(CLOCK_REALTIME) - file->posted.writing_ns) / 1000000;
    return file->posted.writing_ns && age_ms < file->store.identity.timeout_ms / 2;
}

bool reports_must_announce(const struct file *file)
{
    return file->store.identity.nodes > 1 && !is_announced(file);
}

static enum node_state state_of(const struct file *file)
{
    if (file->abandoned || (file_has_loss(file) && (file->handles > 0 || !file_is_pending(file))))
        return NODE_LOST;
    if (file->trouble >= TROUBLE_FAILED)
        return file->trouble == TROUBLE_HELD ? NODE_HELD : NODE_FAILED;
    return file->handles > 0 ? NODE_OPEN : file_is_pending(file) ? NODE_DRAINING : NODE_DONE;
}

static bool is_writing(const struct file *file)
{
    return file->announcing || batch_task_wrote_within(file->batch, WRITING_LINGERS_MS);
}

static void compose(const struct file *file, struct ledger_page *page)
{
    const struct board *board = file->store.board;
    *page = (struct ledger_page){.rounds = file->bell.rounds,
                                 .answered = file->bell.answered,
                                 .drained_call = board->drained_call,
                                 .pending_bytes = file_pending_bytes(file),
                                 .writing_ns = board_unexplained_ns(board),
                                 .state = state_of(file)};
    page->mtime_ns = board->mtime_ns;
    if (page->state != NODE_DONE && is_writing(file))
        page->writing_ns = clock_ns(CLOCK_REALTIME);
    text_copy(page->host, sizeof page->host, file->server->host);
    struct error error;
    if (file_complaint(file, &error)) {
        page->code = error.code;
        text_copy(page->text, sizeof page->text, error.text);
    }
}

static void hear(struct file *file, uint64_t value)
{
    struct bell *bell = &file->bell;
    file->must_post |= value != bell->heard && (bell->ticket || file_is_pending(file));
    bell->heard = value;
    /* Waiters count on a round beginning only after the last one was reported. */
    if (value != bell->answered && !bell->ticket && file->posted.rounds == bell->rounds) {
        bell->answering = value;
        bell->ticket = ++file->drains.asked;
    }
}

static void end_round(struct file *file)
{
    struct bell *bell = &file->bell;
    if (!bell->ticket || bell->ticket > MAX(file->drains.served, file->drains.refused))
        return;
    bell->ticket = 0;
    bell->answered = bell->answering;
    bell->rounds++;
}

static void note_finish(struct file *file)
{
    /* The loss of power came after the ledger had been told that all was well. */
    if (file->post.was_done || file->post.error.code)
        file->progress->flags &= ~(uint32_t)PROGRESS_CUT;
    file->finished = true;
    struct error loss;
    if (file_complaint(file, &loss))
        say(SAY_ERROR, "%s is incomplete: %s", file->store.identity.path, loss.text);
    else
        say(SAY_INFO, "%s: drained %s", file->store.identity.path,
            text_size(file->progress->drained_bytes).text);
}

static void post_done(struct task *task)
{
    struct file *file = task->owner;
    const struct post *post = &file->post;
    bool foreign = post->error.code == CUSTODY_HELD;
    file->bell.listened_ms = now_ms();
    file->post_failures = post->error.code ? file->post_failures + 1 : 0;
    if (post->errand == POST_FINISH &&
        (!post->error.code || foreign || !file->store.board->active ||
         (file->abandoned && file->post_failures >= MOST_TRIES_TO_ABANDON))) {
        note_finish(file);
    } else if (post->error.code) {
        if (file->post_failures == 3 && !foreign)
            say(SAY_WARN, "%s: %s; trying again", file->store.identity.path, post->error.text);
        int64_t pause = INT64_C(5) << MIN(file->post_failures, 12);
        file->post_retry_ms = now_ms() + MIN(pause, file->handles ? 1000 : LONGEST_RETRY_MS);
        file->must_post |= post->errand == POST_REPORT;
    } else {
        if (post->errand == POST_REPORT) {
            file->posted = post->page;
            file->posted_ms = now_ms();
        }
        file->shared |= (post->ledger.header.flags & LEDGER_SHARED) != 0;
        hear(file, post->bell);
    }
    file_advance(file);
}

static void run_post(struct task *task)
{
    post_run(&((struct file *)task->owner)->post);
}

static int64_t start(struct file *file, enum post_errand errand)
{
    struct post *post = &file->post;
    post->store = &file->store;
    post->errand = errand;
    post->directory = file->directory;
    post->explain = file->handles > 0 && !batch_task_is_busy(file->batch) &&
                    file->store.board->touches != file->store.board->explained &&
                    now_ms() - file->explained_ms > PENDING_POLL_MS;
    if (post->explain)
        file->explained_ms = now_ms();
    if (errand != POST_LISTEN)
        file->must_post = false;
    file->post_task.run = run_post;
    file->post_task.done = post_done;
    pool_submit(&file->server->pool, &file->post_task);
    return NEVER;
}

static bool has_news(const struct file *file, const struct ledger_page *page)
{
    const struct ledger_page *old = &file->posted;
    if (file->must_post || page->rounds != old->rounds)
        return true;
    /* On one node, a close that waits will soon remove the ledger anyway. */
    bool fleeting = page->state == NODE_DRAINING && old->state == NODE_OPEN &&
                    file->store.identity.nodes == 1 && !TAILQ_EMPTY(&file->waiters);
    if (page->state != old->state && !fleeting)
        return true;
    if (page->pending_bytes != old->pending_bytes && now_ms() - file->posted_ms >= PROGRESS_POST_MS)
        return true;
    if (file->store.identity.nodes == 1)
        return false;
    if (is_writing(file))
        return page->drained_call != old->drained_call || !is_announced(file);
    return page->drained_call != old->drained_call || page->mtime_ns != old->mtime_ns ||
           !page->writing_ns != !old->writing_ns;
}

static int64_t poll_ms(const struct file *file)
{
    const struct identity *identity = &file->store.identity;
    int64_t interval = file_is_pending(file) || is_writing(file) ? PENDING_POLL_MS : IDLE_POLL_MS;
    /* A job's second open of the file waits for every node to answer, and mostly follows closely on
     * its other calls. So the looks thin out gradually after each report. */
    if (identity->nodes > 1)
        interval = MIN(interval, BEHIND_POLL_MS + (file->bell.listened_ms - file->posted_ms) / 2);
    interval = MAX(interval, BEHIND_POLL_MS);
    if (file->posted.drained_call < file_logged_call(file) && file->handles > 0)
        interval = BEHIND_POLL_MS;
    interval = MAX(interval, identity->nodes / NODES_A_POLL_MS);
    return MIN(interval, identity->timeout_ms / 4 + 1);
}

int64_t reports_step(struct file *file)
{
    end_round(file);
    if (file->unreadable && file->abandoned)
        file->finished = true;
    if (file->post_task.busy || file->finished || file->unreadable)
        return NEVER;
    struct ledger_page *page = &file->post.page;
    compose(file, page);
    bool ending = file->handles == 0 && (file->abandoned || !file_is_pending(file));
    bool stuck = file->handles == 0 && file->trouble >= TROUBLE_FAILED && !ending;
    if (stuck && file->post.error.code == CUSTODY_HELD)
        return NEVER;
    if (now_ms() < file->post_retry_ms)
        return file->post_retry_ms;
    if (ending)
        return file_is_busy(file) ? NEVER : start(file, POST_FINISH);
    if (!file->store.board->active)
        return NEVER;
    if (has_news(file, page))
        return start(file, POST_REPORT);
    /* Its page turns every waiter away, so nobody rings. */
    if (stuck)
        return NEVER;
    int64_t due = file->bell.listened_ms + poll_ms(file);
    return due > now_ms() ? due : start(file, POST_LISTEN);
}
