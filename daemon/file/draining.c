/* When a file's batches run, and what follows from their outcome. */
#include "common/base/sys.h"
#include "daemon/file/file.h"
#include "daemon/server/connection.h"
#include "daemon/work/custody.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A background drain waits for a window's worth, or for a lull, so that its writes are large.
     */
    LOOK_MS = 20,
    LONGEST_LINGER_MS = 2000,
    /* Ranks that write small records meet every few microseconds, so a drain that takes the core of
     * one stalls them all. And an early close would queue behind a drain's writes. So such bursts
     * get a head start. */
    SMALL_RECORD = 128 * 1024,
    BURST_LOOK_MS = 5,
    LONGEST_BURST_MS = 250,
    BATCH_BYTES = 64 * 1024 * 1024,

    /* Less than this takes round trips and not bandwidth, so queueing behind it gains nothing. */
    ELDER_BYTES = 1024 * 1024,
    QUEUE_LOOK_MS = 500,

    FIRST_RETRY_MS = 20,
    LONGEST_RETRY_MS = 2000,
    SHORT_PATIENCE_MS = 3000,
    UNATTENDED_RETRY_MS = 10000,
};

/* How long an error is retried before it is reported. */
static int64_t patience_ms(const struct file *file, int code)
{
    const struct identity *identity = &file->store.identity;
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

static void note_failure(struct file *file, const struct error *error)
{
    int64_t now = now_ms();
    const char *path = file->store.identity.path;
    if (file->trouble == TROUBLE_NONE)
        file->trouble_ms = now;
    int64_t lasted = now - file->trouble_ms, patience = patience_ms(file, error->code);
    bool news = file->trouble <= TROUBLE_RETRYING || file->error.code != error->code;
    file->error = *error;
    if (file->trouble <= TROUBLE_RETRYING && lasted < patience) {
        if (file->trouble == TROUBLE_NONE)
            say(SAY_WARN, "%s: %s; trying again", path, error->text);
        file->trouble = TROUBLE_RETRYING;
        file->retry_ms =
            now + MIN(MIN(FIRST_RETRY_MS + lasted, LONGEST_RETRY_MS), patience - lasted);
        file->server->retries++;
        return;
    }
    bool held = error->code == CUSTODY_HELD;
    file->trouble = held ? TROUBLE_HELD : TROUBLE_FAILED;
    file->retry_ms = mends_itself(error->code) ? now + UNATTENDED_RETRY_MS : NEVER;
    file->drains.refused = file->drains.asked;

    if (news)
        say(SAY_ERROR, "%s: %s; %s is safe in the spool. See: spillway recover%s %s", path,
            error->text, text_size(file_pending_bytes(file)).text, held ? " --force" : "", path);
}

static void end_pass(struct file *file, const struct pass *pass)
{
    file->drains.served = MAX(file->drains.served, pass->ticket);
    if (pass->call > file->store.board->drained_call)
        file->store.board->drained_call = pass->call;
    file->pass.active = false;
}

static void note_success(struct file *file, struct batch_outcome *outcome)
{
    struct progress *old = file->progress;
    file->progress = outcome->progress;
    outcome->progress = old;
    file->trouble = TROUBLE_NONE;
    for (uint64_t i = 0; i < file->progress->slots; i++)
        file->store.board->slot[i].drained = file->progress->position[i];
    file_release_segments(file);
    struct error loss;
    if (memcmp(old->lost, file->progress->lost, sizeof old->lost) != 0 &&
        file_complaint(file, &loss))
        say(SAY_ERROR, "%s: %s", file->store.identity.path, loss.text);
    if (outcome->complete)
        end_pass(file, &file->pass);
    file->pending_ms = now_ms();
    /* With nothing to take, ranks are holding the rest back. */
    file->look_ms = now_ms() + (outcome->bytes ? 0 : LOOK_MS);
    file->seen_activity = -1;
}

static void end_copy(struct file *file, struct error *error)
{
    if (!error->code && file->copy_progress->flags & (PROGRESS_LOST | PROGRESS_CUT))
        error_set(error, EIO, "what is intact was written to %s, but some of the logs are lost",
                  file->copy_to);
    else if (!error->code && file->trouble >= TROUBLE_FAILED)
        file->abandoned = true;
    waiters_answer_copy(file, error);
    free(file->copy_to);
    free(file->copy_progress);
    file->copy_to = NULL;
    file->copy_progress = NULL;
}

/* Checkpoints that shared the bandwidth would all be finished last, and until then the job would
 * have none. Files that were open at the same time are one checkpoint, and do share. */
static bool is_elder(const struct file *elder, const struct file *file)
{
    const struct identity *old = &elder->store.identity, *young = &file->store.identity;
    return elder->handles == 0 && elder->closed_ns <= young->created_ns &&
           old->device == young->device && strcmp(old->job, young->job) == 0 &&
           elder->trouble == TROUBLE_NONE && !elder->abandoned && !elder->unreadable &&
           file_is_pending(elder) && file_staged_bytes(elder) >= ELDER_BYTES;
}

bool passes_has_elder(const struct file *file)
{
    const struct file *other = TAILQ_FIRST(&file->server->files);
    while (other != file && !is_elder(other, file))
        other = TAILQ_NEXT(other, link);
    return other != file;
}

static void wake_queued(struct file *elder)
{
    for (struct file *file = elder; (file = TAILQ_NEXT(file, link));)
        if (file->queued)
            file_wake(file);
}

void passes_batch_done(void *owner, struct batch_outcome *outcome)
{
    struct file *file = owner;
    file->server->draining--;
    if (outcome->copy) {
        struct progress *old = file->copy_progress;
        file->copy_progress = outcome->progress;
        outcome->progress = old;
        if (outcome->error.code || outcome->complete)
            end_copy(file, &outcome->error);
    } else if (outcome->end == BATCH_DONE) {
        note_success(file, outcome);
    } else if (outcome->end == BATCH_CHECKED) {
        file->announcing = true;
    } else if (outcome->end == BATCH_FAILED) {
        note_failure(file, &outcome->error);
    }
    free(outcome->progress);
    if (file->handles == 0)
        wake_queued(file);
    file_advance(file);
}

/* With room for every slot in use. */
static struct progress *copy_of(const struct progress *progress, const struct board *board)
{
    uint64_t slots = MAX(progress->slots, board_slots(board));
    struct progress *copy = calloc(1, progress_size(slots));
    if (copy) {
        memcpy(copy, progress, progress_size(progress->slots));
        copy->slots = slots;
    }
    return copy;
}

static bool is_forced(const struct file *file)
{
    return file->force_ticket > MAX(file->drains.served, file->drains.refused);
}

/* Small enough to free room, and to let other files have their turn, every so often. */
static int64_t batch_bytes(const struct server *server)
{
    int64_t bytes = MIN(BATCH_BYTES, server->spool.capacity / 4), limit = server->meter.limit;
    return MAX(limit ? MIN(bytes, 2 * limit) : bytes, 1);
}

static int64_t start_batch(struct file *file, uint64_t limit, bool check_only)
{
    struct server *server = file->server;
    struct batch_plan plan = {.store = &file->store,
                              .from = file->copy_to ? file->copy_progress : file->progress,
                              .copy_to = file->copy_to,
                              .directory = file->directory,
                              .check_only = check_only,
                              .urgent = tickets_outstanding(&file->drains),
                              .writers = server->options.settings.threads,
                              .meter = &server->meter};
    plan.request = (struct batch_request){.logs = server->spool.logs,
                                          .entry = file->store.identity.id,
                                          .board = file->store.board,
                                          .domain_size = file->store.identity.domain_size,
                                          .limit = limit,
                                          .enough = batch_bytes(server),
                                          .tails_are_lost = file->progress->flags & PROGRESS_CUT,
                                          .force = is_forced(file)};
    if (batch_task_start(file->batch, &plan) < 0)
        return now_ms() + LOOK_MS;
    server->draining++;
    return NEVER;
}

/* Begins only between batches, since a batch frees the segments that it has drained. */
static int64_t start_copy_batch(struct file *file)
{
    if (!file->copy_progress) {
        file->copy_progress = copy_of(file->progress, file->store.board);
        if (!file->copy_progress)
            return now_ms() + LOOK_MS;
        if (file->keep)
            memset(file->copy_progress->position, 0, file->copy_progress->slots * sizeof(uint64_t));
        file->copy_progress->drained_bytes = 0;
    }
    return start_batch(file, UINT64_MAX, false);
}

/* The order matters: what is logged, then the counter, and only then, in the batch, the tails. A
 * record that precedes one within the limit was then published before its log is read. */
static struct pass plan_pass(const struct file *file, bool urgent)
{
    const struct board *board = file->store.board;
    struct pass pass = {.active = true, .ticket = file->drains.asked};
    pass.call = file_logged_call(file);
    pass.limit = file->handles > 0 ? board->order : UINT64_MAX;
    for (uint32_t i = 0; !urgent && i < board_slots(board); i++) {
        uint64_t hold = board->slot[i].state == SLOT_OPEN ? board->slot[i].hold : 0;
        if (hold && hold <= pass.limit)
            pass = (struct pass){.active = true, .limit = hold - 1};
    }
    return pass;
}

static bool is_bursting(const struct file *file, int64_t pending)
{
    uint64_t records = file->store.board->order - file->rested_order;
    return now_ms() - file->woke_ms < LONGEST_BURST_MS &&
           (file->closes_early || (uint64_t)pending / SMALL_RECORD < records);
}

static int64_t background_due(struct file *file)
{
    int64_t now = now_ms(), staged = file_staged_bytes(file);
    if (file->server->paused)
        return NEVER;
    if (file->handles == 0)
        return file->look_ms;
    if (file->store.identity.flags & ENTRY_ONCLOSE)
        return NEVER;
    if (now < file->look_ms)
        return file->look_ms;
    int64_t pending = staged - file->progress->drained_bytes;
    bool enough = pending >= WINDOW_SIZE;
    /* Calls count too: while they fill other nodes' domains, this one gets no bytes. */
    int64_t activity = staged + (int64_t)(file_logged_call(file) % INT32_MAX);
    if ((enough && !is_bursting(file, pending)) || activity == file->seen_activity ||
        now - file->pending_ms > LONGEST_LINGER_MS)
        return now;
    file->seen_activity = activity;
    return file->look_ms = now + (enough ? BURST_LOOK_MS : LOOK_MS);
}

/* With nothing pending, every ticket is served and the daemon asks for the doorbell. */
static bool rest(struct file *file)
{
    struct board *board = file->store.board;
    if (file_is_pending(file))
        return false;
    board->asleep = true;
    struct pass pass = plan_pass(file, true);
    if (file_is_pending(file))
        return false;
    end_pass(file, &pass);
    file->pending_ms = 0;
    file->rested_order = board->order;
    return true;
}

int64_t passes_step(struct file *file)
{
    bool urgent = tickets_outstanding(&file->drains);
    if (batch_task_is_busy(file->batch)) {
        if (file->abandoned || (file->server->paused && !urgent))
            batch_task_cancel(file->batch);
        if (urgent)
            batch_task_hurry(file->batch);
        return NEVER;
    }
    bool cleared = file->announcing, check_only = false;
    file->announcing = false;
    if (file->copy_to)
        return start_copy_batch(file);
    if (file->unreadable)
        file->drains.refused = file->drains.asked;
    if (file->unreadable || file->abandoned || rest(file))
        return NEVER;
    if (file->store.board->asleep)
        file->store.board->asleep = false;
    if (!file->pending_ms)
        file->pending_ms = file->woke_ms = now_ms();

    int64_t due = urgent ? 0 : background_due(file);
    if (file->trouble == TROUBLE_RETRYING || (file->trouble != TROUBLE_NONE && !urgent))
        due = MAX(due, file->retry_ms);
    if (due > now_ms())
        return due;
    file->queued = !urgent && passes_has_elder(file);
    if (file->queued)
        return now_ms() + QUEUE_LOOK_MS;
    /* An announcement explains every earlier change of the target too, even another program's. So
     * a dead job's batch first runs only as far as the check of custody. */
    if (reports_must_announce(file)) {
        check_only =
            !cleared && !is_forced(file) && !store_has_ranks(&file->store, 0, ENTRY_MAX_SLOTS);
        file->announcing = !check_only && file->post_failures == 0;
        if (file->announcing)
            return NEVER;
    }
    /* A pass that serves someone keeps its limit, or busy writers could put its end off forever. */
    if (!file->pass.active || file->pass.ticket <= MAX(file->drains.served, file->drains.refused))
        file->pass = plan_pass(file, urgent);
    return start_batch(file, file->pass.limit, check_only);
}
