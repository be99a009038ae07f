/* The last daemon to finish runs the plan. A waiter does only if that has not happened soon. */
#include "interpose/file/await_plan.h"

#include "common/base/say.h"
#include "common/base/sys.h"
#include "common/ledger/defer.h"
#include "interpose/file/closed.h"

enum { LONGEST_REST_MS = 200 };

static enum plan_outcome tell_of_drop(uint64_t open_id, const char *path, const struct error *error)
{
    say(SAY_WARN, "%s: %s", path, error->text);
    closed_note_drop(open_id, error);
    return PLAN_DROPPED;
}

static bool has_plan(const struct ledger_location *ledger, uint64_t open_id)
{
    struct ledger_location plan = {.directory = ledger->directory};
    plan_name(open_id, plan.name);
    return ledger_exists(&plan) != 0;
}

enum plan_outcome await_plan(struct plan_wait *wait, const struct ledger_location *ledger,
                             uint64_t open_id, const char *path, struct error *error)
{
    struct notice notice = {.what = wait->what};
    for (int64_t drained_ms = 0;;
         sys_sleep_ms(MIN(1 + (now_ms() - drained_ms) / 8, LONGEST_REST_MS))) {
        struct ledger_wait drain = {.location = ledger,
                                    .goal = GOAL_COMPLETE,
                                    .open_id = open_id,
                                    .timeout_ms = wait->timeout_ms,
                                    .proves_death = wait->proves_death,
                                    .yields = wait->yields};
        enum ledger_outcome outcome = await_ledger(&drain, wait->team, path, wait->what, error);
        if (outcome == LEDGER_GONE || outcome == LEDGER_UNATTENDED)
            return outcome == LEDGER_GONE ? PLAN_DONE : PLAN_UNATTENDED;
        if (outcome != LEDGER_ALL_DONE && !(outcome == LEDGER_BROKEN && wait->gives_up))
            return PLAN_BLOCKED;
        drained_ms = drained_ms ? drained_ms : now_ms();
        if (outcome == LEDGER_ALL_DONE && now_ms() - drained_ms < DEFER_DAEMONS_TURN_MS)
            continue;
        int dropped = defer_end(ledger, open_id, PLAN_RUN_OR_DROP, error);
        if (dropped > 0)
            return tell_of_drop(open_id, path, error);
        if (dropped == 0 || !has_plan(ledger, open_id))
            return PLAN_DONE;
        if (now_ms() - drained_ms > defer_patience_ms(error, wait->timeout_ms))
            return PLAN_BLOCKED;
        notice.began_ms = drained_ms;
        notice_say(&notice, path, "its renames and deletions");
    }
}

static enum plan_outcome await_found(struct plan_wait *wait, const struct plan *plan, int directory,
                                     const char *name, struct error *error)
{
    uint64_t open_id = plan->operations->open_id;
    struct ledger_location ledger = plan_ledger(plan, directory);
    int alive = defer_is_alive(plan, directory, error);
    if (alive == 0)
        return defer_clear_dead(plan, directory, error) ? tell_of_drop(open_id, name, error)
                                                        : PLAN_DONE;
    enum plan_outcome outcome =
        alive < 0 ? PLAN_BLOCKED : await_plan(wait, &ledger, open_id, name, error);
    if (outcome != PLAN_BLOCKED)
        return outcome;
    error_wrap(error, "%s was deferred, and cannot be done yet", plan_describe(plan).text);
    /* In a snapshot it never will be. */
    return plan->store.frozen ? tell_of_drop(open_id, name, error) : PLAN_BLOCKED;
}

enum plan_outcome await_marker(struct plan_wait *wait, int directory, const char *name,
                               struct error *error)
{
    struct plan plan;
    int found = plan_find(directory, name, &plan, error);
    wait->fills = found != 0;
    if (found <= 0)
        return found < 0 ? PLAN_BLOCKED : PLAN_NONE;
    wait->inode = plan.operations->inode;
    wait->fills = plan_fate_of(plan.operations, plan.count, name) == NAME_FILLED;
    enum plan_outcome outcome = await_found(wait, &plan, directory, name, error);
    plan_free(&plan);
    return outcome;
}
