/* Whoever removes a ledger runs its plan, so the plan needs neither the job, nor a daemon, nor a
 * spool. A run that fails or dies leaves plan and ledger for the next.
 *
 * A program may delete its old checkpoint before it renames the new one. So nothing is done unless
 * the ledger's file is as it was drained, and every rename can be done. */
#include "common/ledger/plan_run.h"

#include "common/base/text.h"
#include "common/ledger/find.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct attempt {
    const struct plan *plan;
    struct ledger *ledger;
    int directory;
    uint32_t culprit; /* the operation that a failure is told of */
    struct error *error;
};

static bool note_mtime(void *newest_ns, uint32_t node, const struct ledger_page *page)
{
    (void)node;
    *(int64_t *)newest_ns = MAX(*(int64_t *)newest_ns, page->mtime_ns);
    return false;
}

/* Custody ends with a node's last page, and a plan may be run long after that. A write since then
 * is later than any that a node has seen, and than the ledger's own last. An earlier mtime
 * proves nothing, since the job itself may have set it. */
static int check_target(const struct attempt *run)
{
    const struct ledger_header *header = &run->ledger->header;
    struct occupant target;
    struct file_facts facts;
    struct stat ledger;
    char name[256];
    int64_t newest_ns = 0;
    int found = plan_examine(run->directory, header->name, &target, &facts) < 0 ? -1 : 1;
    if (found > 0 && !file_id_agrees(target.id, ledger_target_id(header)) &&
        (found = ledger_search(run->directory, ledger_target_id(header), name)) > 0)
        found = plan_examine(run->directory, name, &target, &facts) < 0 ? -1 : 1;
    if (found < 0 || fstat(run->ledger->fd, &ledger) < 0)
        return error_system(run->error, "cannot examine %s", header->name);
    if (found == 0)
        return error_set(run->error, PLAN_STUCK, "something else has moved or removed %s",
                         header->name);
    if (target.mtime_ns <= timespec_ns(ledger.st_mtim))
        return 0;
    if (ledger_each_page(run->ledger, note_mtime, &newest_ns, run->error) < 0)
        return -1;
    return target.mtime_ns <= newest_ns
               ? 0
               : error_set(run->error, PLAN_STUCK, "something else has written %s since",
                           header->name);
}

/* Returns its step, unless that stops the plan. In a `trial`, earlier operations are not yet done.
 */
static int judge(struct attempt *run, uint32_t index, bool trial)
{
    const struct operation *operation = &run->plan->operations[index];
    struct occupant source = {0}, named = {0};
    struct file_facts facts;
    run->culprit = index;
    if ((operation_renames(operation) &&
         plan_examine(run->directory, operation->source, &source, &facts) < 0) ||
        plan_examine(run->directory, operation->name, &named, &facts) < 0)
        return error_system(run->error, "cannot examine its files");
    enum operation_step step = plan_judge(operation, &source, &named);
    uint32_t owner = run->plan->store.file.owner;
    if (step == OPERATION_ORPHANED)
        return error_set(run->error, PLAN_STUCK, "something else has moved, removed or written %s",
                         operation->source);
    if (step == OPERATION_OVERTAKEN &&
        !(trial && plan_takes_away(run->plan->operations, index, &named)))
        return error_set(run->error, PLAN_STUCK, "something else has written %s since",
                         operation->name);
    if (step == OPERATION_DUE &&
        ((source.id.inode && source.owner != owner) || (named.id.inode && named.owner != owner)))
        return error_set(run->error, PLAN_STUCK, "it concerns another user's file");
    return (int)step;
}

static int perform(const struct attempt *run, const struct operation *operation)
{
    int directory = run->directory;
    struct error *error = run->error;
    if (operation_renames(operation)
            ? renameat(directory, operation->source, directory, operation->name) == 0
            : unlinkat(directory, operation->name, 0) == 0 || errno == ENOENT)
        return 0;
    error_system(error, "cannot change the name %s", operation->name);
    /* As for an immutable file, or a mount point. For another user it proves nothing. */
    if ((error->code == EPERM || error->code == EBUSY) && geteuid() == run->plan->store.file.owner)
        error->code = PLAN_STUCK;
    return -1;
}

/* A file that is spared stops nothing else, but must be told of. */
static int run_all(struct attempt *run)
{
    const struct plan *plan = run->plan;
    uint32_t spared = plan->count;
    if (plan->fault.code)
        return error_set(run->error, PLAN_STUCK, "%s", plan->fault.text);
    ledger_refresh(&(struct ledger_location){.directory = run->directory});
    if (plan->count > 0 && check_target(run) < 0)
        return -1;
    for (uint32_t i = 1; i < plan->count; i++)
        if (operation_renames(&plan->operations[i]) && judge(run, i, true) < 0)
            return -1;
    for (uint32_t i = 0; i < plan->count; i++) {
        int step = judge(run, i, false);
        if (step < 0 || (step == OPERATION_DUE && perform(run, &plan->operations[i]) < 0))
            return -1;
        spared = step == OPERATION_SPARED ? i : spared;
    }
    run->culprit = spared;
    return spared == plan->count ? 0
                                 : error_set(run->error, PLAN_STUCK, "%s has been written since",
                                             plan->operations[spared].name);
}

static bool is_short_of_done(void *context, uint32_t node, const struct ledger_page *page)
{
    (void)context, (void)node;
    return page->state != NODE_DONE || page->annex.flags & NODE_ABORTED;
}

int plan_is_due(struct ledger *ledger, struct error *error)
{
    uint32_t bad = LEDGER_SUPERSEDED | LEDGER_MARKED | LEDGER_ABORTED | LEDGER_DELETED;
    if (ledger_is_copy(ledger) || ledger->header.flags & bad)
        return 0;
    int lacking = ledger_each_page(ledger, is_short_of_done, NULL, error);
    return lacking < 0 ? -1 : !lacking;
}

static int end(const struct plan *plan, struct ledger *ledger, int directory,
               enum plan_ending ending, struct error *error)
{
    struct attempt run = {plan, ledger, directory, plan->count, error};
    if (plan->fault.code == EPROTONOSUPPORT)
        return error_set(error, EPROTONOSUPPORT, "%s", plan->fault.text);
    int result = plan_is_due(ledger, error);
    if (result == 0)
        result = error_set(error, PLAN_STUCK, "%s is %s", ledger->header.name,
                           ledger_is_copy(ledger) ? "a copy" : "incomplete");
    else if (result > 0)
        result = run_all(&run);
    if (result < 0)
        error_wrap(error, "%s was deferred, and is not done",
                   run.culprit < plan->count
                       ? operation_describe(&plan->operations[run.culprit]).text
                       : plan_describe(plan).text);
    if (result < 0 && (error->code != PLAN_STUCK || ending == PLAN_RUN_OR_KEEP))
        return -1;
    if (plan_remove(plan, directory, ledger->header.open_id, error) < 0)
        return -1;
    return result < 0 && (plan->count > 0 || plan->fault.code);
}

int plan_end(struct ledger *ledger, int directory, enum plan_ending ending, struct error *error)
{
    struct plan plan;
    int found = plan_open(ledger, directory, &plan, error);
    if (found <= 0)
        return found;
    /* On NFS a removed file keeps a name for as long as it is open. */
    ledger_close(&plan.store);
    int result = end(&plan, ledger, directory, ending, error);
    plan_free(&plan);
    return result;
}
