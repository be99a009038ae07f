/* Whoever removes a ledger runs its plan, so the plan needs neither the job, nor a daemon, nor a
 * spool. A run that fails or dies leaves plan and ledger for the next.
 *
 * That may be another user's process. So a plan counts only if it has the ledger's owner and nobody
 * else may write it, and it acts only on that owner's files. */
#include "common/ledger/plan.h"

#include "common/base/text.h"
#include "common/ledger/find.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STALE_TRIES = 3 };

static int read_operations(struct plan *plan, struct error *error)
{
    struct operation *all = plan->operations = calloc(PLAN_MAX_OPERATIONS, sizeof *all);
    if (!all)
        return error_system(error, "cannot read the plan");
    if (ledger_read_blocks(&plan->store, 0, PLAN_MAX_OPERATIONS, all, sizeof *all, error) < 0)
        return -1;
    while (plan->count < PLAN_MAX_OPERATIONS &&
           operation_check(&all[plan->count], &plan->fault) == 0)
        plan->count++;
    if (plan->fault.code != ENODATA)
        return 0;
    plan->fault.code = 0;
    for (uint32_t i = plan->count; i < PLAN_MAX_OPERATIONS; i++)
        if (all[i].stamp.magic)
            error_set(&plan->fault, EBADMSG, "the plan is damaged");
    return 0;
}

/* One that another client removes in mid-read goes stale. */
static int read_plan(const struct ledger_location *location, struct plan *plan, struct error *error)
{
    for (int tries = 1; tries <= STALE_TRIES; tries++) {
        *plan = (struct plan){0};
        if (ledger_open_file(location, &plan->store, error) == 0 &&
            read_operations(plan, error) == 0)
            return 1;
        plan_free(plan);
        if (error->code != ESTALE)
            break;
    }
    return error->code == ENOENT || error->code == ENOTSUP ? 0 : -1;
}

int plan_open(const struct ledger *ledger, int directory, struct plan *plan, struct error *error)
{
    struct ledger_location location = {.directory = directory};
    plan_name(ledger->header.open_id, location.name);
    int found = ledger->header.flags & LEDGER_DEFERS ? read_plan(&location, plan, error) : 0;
    if (found <= 0 || (plan->store.file.owner == ledger->file.owner &&
                       !(plan->store.file.mode & (S_IWGRP | S_IWOTH))))
        return found;
    plan_free(plan);
    return 0;
}

/* A marker is made before its operation is written, and until then the call has not returned. */
int plan_find(int directory, const char *name, struct plan *plan, struct error *error)
{
    struct ledger_location marker = {.directory = directory};
    struct file_facts named;
    plan_marker_name(name, marker.name);
    int found = read_plan(&marker, plan, error);
    /* Then it is the directory that cannot be used, as the caller will find. */
    if (found < 0 && ledger_exists(&marker) <= 0)
        return 0;
    if (found <= 0)
        return found;
    ledger_close(&plan->store);
    bool planted =
        ledger_examine(directory, name, 0, &named) == 0 && named.owner != plan->store.file.owner;
    if (!planted && plan_fate_of(plan->operations, plan->count, name) != NAME_UNTOUCHED)
        return 1;
    plan_free(plan);
    if (planted || plan->fault.code != EPROTONOSUPPORT)
        return 0;
    *error = plan->fault;
    return -1;
}

void plan_free(struct plan *plan)
{
    ledger_close(&plan->store);
    free(plan->operations);
    plan->operations = NULL;
}

struct ledger_location plan_ledger(const struct plan *plan, int directory)
{
    struct ledger_location location = {.directory = directory};
    ledger_inode_name(plan->operations->inode, location.name);
    return location;
}

struct operation_text plan_describe(const struct plan *plan)
{
    if (plan->count == 0)
        return (struct operation_text){"a rename or deletion"};
    struct operation_text about = operation_describe(plan->operations);
    size_t used = strlen(about.text);
    if (plan->count > 1)
        text_format(about.text + used, sizeof about.text - used, " (and %u more)", plan->count - 1);
    return about;
}

int plan_examine(int directory, const char *name, bool is_victim, struct occupant *occupant,
                 struct file_facts *facts)
{
    struct stat status = {0};
    *occupant = (struct occupant){0};
    if (ledger_examine_afresh(directory, name, facts) < 0 ||
        (is_victim && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0))
        return errno == ENOENT ? 0 : -1;
    *occupant = (struct occupant){facts->id, timespec_ns(status.st_mtim), facts->owner, false};
    return 0;
}

static int remove_marker(const struct plan *plan, int directory, const char *name)
{
    char marker[256];
    plan_marker_name(name, marker);
    return *name && ledger_name_leads_to(directory, marker, plan->store.file.id) &&
           unlinkat(directory, marker, 0) == 0;
}

/* A name that is left over is a marker whose operation was never written, or cannot be read. */
int plan_remove(const struct plan *plan, int directory, uint64_t open_id, struct error *error)
{
    char name[256], stray[256];
    int removed = 0;
    for (uint32_t i = 0; i < plan->count; i++)
        removed += remove_marker(plan, directory, plan->operations[i].source) +
                   remove_marker(plan, directory, plan->operations[i].name);
    plan_name(open_id, name);
    if (unlinkat(directory, name, 0) == 0)
        removed++;
    else if (errno != ENOENT)
        return error_system(error, "cannot remove the plan %s", name);
    while ((uint32_t)removed < plan->store.file.links &&
           ledger_search(directory, plan->store.file.id, stray) > 0 &&
           unlinkat(directory, stray, 0) == 0)
        removed++;
    return removed;
}

static int judge(const struct plan *plan, int directory, const struct operation *operation,
                 struct error *error)
{
    struct occupant source = {0}, named;
    struct file_facts facts;
    if ((operation_renames(operation) &&
         plan_examine(directory, operation->source, false, &source, &facts) < 0) ||
        plan_examine(directory, operation->name, true, &named, &facts) < 0)
        return error_system(error, "cannot examine its files");
    enum operation_step step = plan_judge(operation, &source, &named);
    uint32_t owner = plan->store.file.owner;
    if (step == OPERATION_ORPHANED)
        return error_set(error, PLAN_STUCK, "something else has moved or removed %s",
                         operation->source);
    if (step == OPERATION_DUE &&
        ((source.id.inode && source.owner != owner) || (named.id.inode && named.owner != owner)))
        return error_set(error, PLAN_STUCK, "%s concerns another user's file",
                         operation_describe(operation).text);
    return (int)step;
}

static int perform(const struct plan *plan, int directory, const struct operation *operation,
                   struct error *error)
{
    int step = judge(plan, directory, operation, error);
    if (step == OPERATION_OVERTAKEN)
        return error_set(error, PLAN_STUCK, "something else has written %s since", operation->name);
    if (step != OPERATION_DUE)
        return MIN(step, 0);
    if (operation_renames(operation)
            ? renameat(directory, operation->source, directory, operation->name) == 0
            : unlinkat(directory, operation->name, 0) == 0 || errno == ENOENT)
        return 0;
    error_system(error, "cannot change the name %s", operation->name);
    /* As for an immutable file, or a mount point. For another user it proves nothing. */
    if ((error->code == EPERM || error->code == EBUSY) && geteuid() == plan->store.file.owner)
        error->code = PLAN_STUCK;
    return -1;
}

/* A program may delete its old checkpoint before it renames the new one. So nothing is done unless
 * every file to be renamed is still there. */
static int run(const struct plan *plan, int directory, struct error *error)
{
    if (plan->fault.code)
        return error_set(error, PLAN_STUCK, "%s", plan->fault.text);
    ledger_refresh(&(struct ledger_location){.directory = directory});
    for (uint32_t i = 1; i < plan->count; i++)
        if (operation_renames(&plan->operations[i]) &&
            judge(plan, directory, &plan->operations[i], error) < 0)
            return -1;
    for (uint32_t i = 0; i < plan->count; i++)
        if (perform(plan, directory, &plan->operations[i], error) < 0)
            return -1;
    return 0;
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

static int end(struct plan *plan, struct ledger *ledger, int directory, enum plan_ending ending,
               struct error *error)
{
    if (plan->fault.code == EPROTONOSUPPORT)
        return error_set(error, EPROTONOSUPPORT, "%s", plan->fault.text);
    int result = plan_is_due(ledger, error);
    if (result == 0)
        result = error_set(error, PLAN_STUCK, "%s is %s", ledger->header.name,
                           ledger_is_copy(ledger) ? "a copy" : "incomplete");
    else if (result > 0)
        result = run(plan, directory, error);
    if (result < 0)
        error_wrap(error, "%s was deferred, and is not done", plan_describe(plan).text);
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
