#include "interpose/file/await_closed.h"

#include "common/base/sys.h"
#include "common/ledger/claim.h"
#include "interpose/file/await_plan.h"
#include "interpose/file/report.h"

enum { REMOVAL_PATIENCE_MS = 2000 };

/* The last daemon removes the ledger just after it is done, and a listing must not show it. */
static void await_removal(const struct pfs_file *file)
{
    struct error ignored;
    for (int64_t end = now_ms() + REMOVAL_PATIENCE_MS;
         ledger_exists(&file->ledger) == 1 && now_ms() < end;)
        sys_sleep_ms(1);
    (void)ledger_drop_claim(&file->ledger, file->open_id, &ignored);
}

int await_closed(struct closed *closed, bool for_rename)
{
    const struct pfs_file *file = &closed->file;
    const char *what = bridge->caller()->name;
    struct ledger_wait wait = {.location = &file->ledger,
                               .goal = GOAL_SETTLED,
                               .open_id = file->open_id,
                               .timeout_ms = file->timeout_ms};
    struct error error;
    int64_t began_ns = now_ns();
    enum ledger_outcome outcome = await_ledger(&wait, NULL, file->path, what, &error);
    if (closed->renames.defers && outcome != LEDGER_GONE && !error.code) {
        struct plan_wait rest = {.what = what, .timeout_ms = file->timeout_ms};
        enum plan_outcome end = await_plan(&rest, &file->ledger, file->open_id, file->path, &error);
        error.code = end == PLAN_BLOCKED ? error.code : 0;
        outcome = LEDGER_GONE;
    }
    if (outcome == LEDGER_ALL_DONE && !(wait.header.flags & LEDGER_MARKED))
        await_removal(file);
    else if (outcome == LEDGER_GONE)
        (void)ledger_drop_claim(&file->ledger, file->open_id, &(struct error){0});
    if (wait.rings > 0)
        report_posix_wait(now_ns() - began_ns);
    if (wait.rings > 0 && for_rename)
        report_rename_wait(now_ns() - began_ns);
    if (error.code) {
        say_once(SAY_ERROR, "%s is incomplete: %s", file->path, error.text);
        return -1;
    }
    closed_release(closed);
    closed->guarded = closed->inherited && outcome == LEDGER_REACHED;
    return 0;
}
