/* `spillway wait`: for this node by asking its daemons, or for a file through its ledger.
 *
 * --timeout bounds the whole wait. The `timeout` setting bounds only silence. */
#include "common/ledger/wait.h"
#include "common/base/sys.h"
#include "daemon/cli/command.h"
#include "daemon/cli/named_file.h"
#include "daemon/cli/node_status.h"
#include "daemon/cli/output.h"
#include "daemon/cli/progress_meter.h"

#include <errno.h>
#include <string.h>

enum { FIRST_REST_MS = 5, LONGEST_REST_MS = 200 };

struct waiter {
    const struct invocation *invocation;
    int64_t deadline_ms;
    struct progress progress;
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

static bool is_wanted(const struct waiter *waiter, const json_t *file)
{
    const char *job = waiter->invocation->job;
    return !job || field_is(file, "job", escaped(job).text);
}

static bool any_is(const json_t *array, const char *flag)
{
    size_t i;
    json_t *element;
    json_array_foreach(array, i, element) {
        if (field_flag(element, flag))
            return true;
    }
    return false;
}

static bool is_own_silent(const struct node *node, const json_t *silent)
{
    return node->count > 0 && node->sources[0].own &&
           field_is(json_array_get(silent, 0), "spool", escaped(node->sources[0].folder).text);
}

/* Shows progress, and returns whether anything is still to drain. */
static bool show_pending(struct waiter *waiter, const json_t *snapshot)
{
    const json_t *oldest = NULL;
    json_t *file;
    size_t count = 0, i;
    int64_t pending = 0;
    json_array_foreach(json_object_get(snapshot, "files"), i, file) {
        if (is_wanted(waiter, file) && file_is_pending(file)) {
            oldest = count++ ? oldest : file;
            pending = add_numbers(pending, field_number(file, "pending_bytes"));
        }
    }
    if (!count)
        return false;
    char others[48] = "", what[768];
    if (count > 1)
        text_format(others, sizeof others, " and %zu more", count - 1);
    const char *hitch = any_is(json_object_get(snapshot, "daemons"), "paused")
                            ? "paused; to go on: spillway resume"
                            : field_text(oldest, "error");
    text_format(what, sizeof what, "%s%s%s%s%s", field_text(oldest, "path"), others,
                *hitch ? " (" : "", hitch, *hitch ? ")" : "");
    progress_show(&waiter->progress, pending, what);
    return true;
}

static int conclude_node(const struct waiter *waiter, const json_t *snapshot)
{
    int status = snapshot_report_silent(snapshot);
    size_t i;
    json_t *file;
    json_array_foreach(json_object_get(snapshot, "files"), i, file) {
        struct long_text advice;
        if (is_wanted(waiter, file) && file_is_stuck(file)) {
            file_explain(file, advice.text, sizeof advice.text);
            say(SAY_ERROR, "%s", advice.text);
            status = exit_worst(status, EXIT_FAILED);
        } else if (is_wanted(waiter, file) && file_is_pending(file)) {
            say(SAY_ERROR, "%s: %s is still pending, and safe in the spool",
                field_text(file, "path"), text_size(field_number(file, "pending_bytes")).text);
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
        struct node node; /* found afresh, since users and the service come and go */
        if (node_open(&node, settings) < 0)
            return EXIT_USAGE;
        bool revivable = node_revive(&node);
        if (waiter->invocation->one_user)
            node_narrow(&node, waiter->invocation->user);
        json_t *snapshot = snapshot_take(&node);
        const json_t *silent = json_object_get(snapshot, "silent");
        /* A daemon that has died is restarted by a keeper, or by the next round if it is ours. */
        bool expected =
            any_is(silent, "logs") && (node.place.service || any_is(silent, "running") ||
                                       (revivable && is_own_silent(&node, silent)));
        node_close(&node);
        heard_ms = expected ? heard_ms : now_ms();
        bool busy = show_pending(waiter, snapshot);
        if (!busy && expected && now_ms() - heard_ms < settings->timeout_ms) {
            progress_show(&waiter->progress, waiter->progress.pending, "a silent daemon");
            busy = true;
        }
        if (!busy || !rest(waiter, rest_ms)) {
            progress_end(&waiter->progress);
            int status = conclude_node(waiter, snapshot);
            json_decref(snapshot);
            return status;
        }
        json_decref(snapshot);
    }
}

/* This node may be the one that owes the data, and its daemon may die at any time. */
static void revive_own(struct waiter *waiter)
{
    struct node node;
    if (waiter->cannot_revive)
        return;
    waiter->cannot_revive =
        node_open(&node, &waiter->invocation->settings) < 0 || !node_revive(&node);
    node_close(&node);
}

/* Returns LEDGER_WAITING if the time is up. */
static enum ledger_outcome follow_ledger(struct waiter *waiter, const struct target *target,
                                         struct error *error)
{
    struct ledger_wait wait = {.location = &target->location,
                               .goal = GOAL_COMPLETE,
                               .timeout_ms = waiter->invocation->settings.timeout_ms};
    enum ledger_outcome outcome;
    while ((outcome = ledger_wait_step(&wait, error)) == LEDGER_WAITING) {
        char what[768];
        text_format(what, sizeof what, "%s%s%s", target->path, *wait.slowest ? " from " : "",
                    wait.slowest);
        progress_show(&waiter->progress, MAX(0, MIN(wait.pending_bytes, NUMBER_MAX)),
                      escaped(what).text);
        if (!rest(waiter, wait.pause_ms))
            break;
        revive_own(waiter);
    }
    ledger_wait_end(&wait);
    progress_end(&waiter->progress);
    return outcome;
}

/* The verdict decides, not the ledger's going: another open may have taken its place. */
static int wait_for_target(const struct target *target, void *context)
{
    struct waiter *waiter = context;
    for (;;) {
        struct error error;
        enum ledger_outcome outcome = follow_ledger(waiter, target, &error);
        bool broken = outcome == LEDGER_BROKEN || outcome == LEDGER_TROUBLE;
        json_t *verdict = target_verdict(target);
        int status = verdict_status(verdict);
        bool again = status == EXIT_PENDING && !broken && rest(waiter, FIRST_REST_MS);
        if (status == EXIT_PENDING && broken) {
            say(SAY_ERROR, "%s: %s", target->path, error.text);
            status = EXIT_FAILED;
        } else if (status != EXIT_DONE && !again) {
            verdict_print(verdict, stderr, "spillway: ");
        }
        json_decref(verdict);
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
        status = exit_worst(status, target_each(*name, wait_for_target, &waiter));
    return status;
}
