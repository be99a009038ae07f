/* `spillway wait`: for this node by asking its daemons, or for a file through its ledger.
 *
 * --timeout bounds the whole wait. The `timeout` setting bounds only silence. */
#include "daemon/cli/wait.h"

#include "common/base/sys.h"
#include "common/ledger/claim.h"
#include "common/ledger/defer.h"
#include "common/ledger/wait.h"
#include "daemon/cli/named_file.h"
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"
#include "daemon/cli/progress_meter.h"
#include "daemon/cli/show_finding.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_REST_MS = 5, LONGEST_REST_MS = 200, REMOVAL_MS = 3000 };

struct waiter {
    const struct invocation *invocation;
    int64_t deadline_ms;
    struct progress_meter progress;
    bool cannot_revive;
};

/* False, at once, if the time is up. */
static bool rest(const struct waiter *waiter, int64_t milliseconds)
{
    int64_t left = waiter->deadline_ms - now_ms();
    if (left > 0)
        sys_sleep_ms(MIN(milliseconds, left));
    return left > 0;
}

static bool is_wanted(const struct waiter *waiter, const struct file_status *file)
{
    const char *job = waiter->invocation->job;
    return !job || !strcmp(file->job, escaped(job).text);
}

static bool any_is_paused(const struct node_status *node)
{
    bool paused = false;
    for (size_t i = 0; i < node->daemon_count; i++)
        paused |= node->daemons[i].paused;
    return paused;
}

/* A daemon that has died is restarted by a keeper, or by the next round if it is ours. */
static bool is_answer_expected(const struct node_status *node, bool revivable)
{
    bool logs = false, coming = node->service;
    for (size_t i = 0; i < node->silent_count; i++) {
        logs |= node->silent[i].logs;
        coming |= node->silent[i].running || (revivable && node->silent[i].own);
    }
    return logs && coming;
}

/* Shows progress, and returns whether anything is still to drain. */
static bool show_pending(struct waiter *waiter, const struct node_status *node)
{
    const struct file_status *oldest = NULL;
    size_t count = 0;
    int64_t pending = 0;
    for (size_t i = 0; i < node->file_count; i++) {
        const struct file_status *file = &node->files[i];
        if (is_wanted(waiter, file) && file_status_is_pending(file)) {
            oldest = count++ ? oldest : file;
            pending = add_numbers(pending, file->pending_bytes);
        }
    }
    if (!oldest)
        return false;
    char others[48] = "", what[768];
    if (count > 1)
        text_format(others, sizeof others, " and %zu more", count - 1);
    const char *hitch = any_is_paused(node) ? "paused; to go on: spillway resume" : oldest->error;
    text_format(what, sizeof what, "%s%s%s%s%s", oldest->path, others, *hitch ? " (" : "", hitch,
                *hitch ? ")" : "");
    progress_show(&waiter->progress, pending, what);
    return true;
}

static int conclude_node(const struct waiter *waiter, const struct node_status *node)
{
    int status = node_status_report_silent(node);
    for (size_t i = 0; i < node->file_count; i++) {
        const struct file_status *file = &node->files[i];
        struct long_text advice;
        if (is_wanted(waiter, file) && file_status_is_stuck(file)) {
            file_status_explain(file, advice.text, sizeof advice.text);
            say(SAY_ERROR, "%s", advice.text);
            status = exit_worst(status, EXIT_FAILED);
        } else if (is_wanted(waiter, file) && file_status_is_pending(file)) {
            say(SAY_ERROR, "%s: %s is still pending, and safe in the spool", file->path,
                text_size(file->pending_bytes).text);
            status = exit_worst(status, EXIT_PENDING);
        }
    }
    return status;
}

static int wait_for_node(struct waiter *waiter)
{
    const struct settings *settings = &waiter->invocation->settings;
    int64_t heard_ms = now_ms();
    for (int64_t rest_ms = FIRST_REST_MS;; rest_ms = MIN(2 * rest_ms, LONGEST_REST_MS)) {
        struct daemons daemons; /* found afresh, since users and the service come and go */
        if (daemons_find(&daemons, settings) < 0)
            return EXIT_USAGE;
        bool revivable = daemons_revive_own(&daemons);
        if (waiter->invocation->one_user)
            daemons_narrow(&daemons, waiter->invocation->user);
        struct node_status node = node_status_take(&daemons);
        bool expected = is_answer_expected(&node, revivable);
        daemons_free(&daemons);
        heard_ms = expected ? heard_ms : now_ms();
        bool busy = show_pending(waiter, &node);
        if (!busy && expected && now_ms() - heard_ms < settings->timeout_ms) {
            progress_show(&waiter->progress, waiter->progress.pending, "a silent daemon");
            busy = true;
        }
        if (!busy || !rest(waiter, rest_ms)) {
            progress_end(&waiter->progress);
            int status = conclude_node(waiter, &node);
            node_status_free(&node);
            return status;
        }
        node_status_free(&node);
    }
}

/* This node may be the one that owes the data, and its daemon may die at any time. */
static void revive_own(struct waiter *waiter)
{
    struct daemons daemons;
    if (waiter->cannot_revive)
        return;
    waiter->cannot_revive =
        daemons_find(&daemons, &waiter->invocation->settings) < 0 || !daemons_revive_own(&daemons);
    daemons_free(&daemons);
}

/* The last daemon removes the ledger just after its page says done. A `tar` or `rm -r` that follows
 * the wait would fail on names that vanish under it. Nobody is at a ledger that was done before. */
static void await_removal(const struct waiter *waiter, const struct ledger_wait *wait)
{
    if (!wait->rings || wait->aborted || wait->header.flags & LEDGER_MARKED ||
        faccessat(wait->location->directory, ".", W_OK, AT_EACCESS) < 0)
        return;
    int64_t end = now_ms() + REMOVAL_MS;
    while (ledger_is_left(wait->location, &wait->header) && now_ms() < end)
        if (!rest(waiter, FIRST_REST_MS))
            return;
}

/* Returns LEDGER_WAITING if the time is up. */
static enum ledger_outcome follow_ledger(struct waiter *waiter, const struct named_file *file,
                                         struct error *error)
{
    struct ledger_found found;
    (void)named_file_find(file, &found);
    struct ledger_wait wait =
        ledger_wait_on(&found, GOAL_COMPLETE, waiter->invocation->settings.timeout_ms);
    enum ledger_outcome outcome = LEDGER_GONE;
    while (found.tie != TIE_NONE && (outcome = ledger_wait_step(&wait, error)) == LEDGER_WAITING) {
        char what[768];
        text_format(what, sizeof what, "%s%s%s", file->path, *wait.slowest ? " from " : "",
                    wait.slowest);
        progress_show(&waiter->progress, clamp_number(wait.pending_bytes), escaped(what).text);
        if (!rest(waiter, wait.pause_ms))
            break;
        revive_own(waiter);
    }
    if (outcome == LEDGER_GONE || outcome == LEDGER_ALL_DONE)
        await_removal(waiter, &wait);
    ledger_wait_end(&wait);
    ledger_found_close(&found);
    progress_end(&waiter->progress);
    return outcome;
}

/* A daemon that has just been started may take a while to lock all of its files' ledgers again. */
static bool is_coming_back(const struct waiter *waiter, const struct finding *finding)
{
    struct daemons daemons;
    char open_id[17];
    bool draining = false;
    text_format(open_id, sizeof open_id, "%016" PRIx64, finding->view.header.open_id);
    if (daemons_find(&daemons, &waiter->invocation->settings) == 0) {
        struct node_status node = node_status_take(&daemons);
        for (size_t i = 0; i < node.file_count; i++)
            draining |= !strcmp(node.files[i].open_id, open_id) &&
                        node.files[i].known_state == STATUS_DRAINING;
        node_status_free(&node);
    }
    daemons_free(&daemons);
    return draining;
}

/* A daemon runs the plan as it finishes. Returns -1 if that has not happened, and fails here too.
 * It is never dropped here, since its job has yet to hear of that. */
static int end_plan(const struct named_file *file, int64_t drained_ms, int64_t timeout_ms)
{
    struct ledger_found found;
    struct error error;
    int64_t waited_ms = now_ms() - drained_ms;
    if (waited_ms < DEFER_DAEMONS_TURN_MS)
        return 0;
    (void)named_file_find(file, &found);
    int result = found.tie == TIE_OWN
                     ? defer_end(&found.location, found.open_id, PLAN_RUN_OR_KEEP, &error)
                     : 0;
    ledger_found_close(&found);
    if (result == 0 || (result < 0 && waited_ms < defer_patience_ms(&error, timeout_ms)))
        return 0;
    say(SAY_ERROR, "%s: %s. To keep the names as they are: spillway recover --force %s", file->path,
        error.text, quoted(file->path).text);
    return -1;
}

/* The verdict decides, not the ledger's going: another open may have taken its place. */
static int wait_for_file(const struct named_file *file, void *context)
{
    struct waiter *waiter = context;
    for (int64_t drained_ms = 0;;) {
        struct error error;
        enum ledger_outcome outcome = follow_ledger(waiter, file, &error);
        bool broken = outcome == LEDGER_BROKEN || outcome == LEDGER_TROUBLE;
        struct finding finding = named_file_examine(file);
        int status = finding.exit_status;
        bool due = outcome == LEDGER_ALL_DONE && finding.verdict.only_plan_is_left;
        drained_ms = !due ? 0 : drained_ms ? drained_ms : now_ms();
        if (due && end_plan(file, drained_ms, waiter->invocation->settings.timeout_ms) < 0) {
            finding_free(&finding);
            return EXIT_FAILED;
        }
        if (status == EXIT_PENDING && broken && error.code != ETIMEDOUT &&
            is_coming_back(waiter, &finding))
            broken = false;
        bool again = status == EXIT_PENDING && !broken && rest(waiter, FIRST_REST_MS);
        if (status == EXIT_PENDING && broken) {
            say(SAY_ERROR, "%s: %s. Run on the nodes named: spillway recover", file->path,
                error.text);
            status = EXIT_FAILED;
        } else if (status != EXIT_DONE && !again) {
            show_finding(&finding, stderr, "spillway: ");
        }
        finding_free(&finding);
        if (!again)
            return status;
    }
}

int command_wait(const struct invocation *invocation)
{
    struct waiter waiter = {.invocation = invocation, .deadline_ms = INT64_MAX};
    if (invocation->limit_ms >= 0)
        waiter.deadline_ms = now_ms() + invocation->limit_ms;
    progress_begin(&waiter.progress);
    if (!*invocation->operands)
        return wait_for_node(&waiter);
    revive_own(&waiter);
    int status = EXIT_DONE;
    for (char **name = invocation->operands; *name; name++)
        status = exit_worst(status, named_file_each(*name, wait_for_file, &waiter));
    return status;
}
