/* A plan may be run by another user's process. So it counts only if it has its ledger's owner and
 * nobody else may write it, and it acts only on that owner's files. */
#include "common/ledger/plan.h"

#include "common/base/text.h"

#include <fcntl.h>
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

int plan_examine(int directory, const char *name, struct occupant *occupant,
                 struct file_facts *facts)
{
    struct stat status;
    *occupant = (struct occupant){0};
    if (ledger_examine_afresh(directory, name, facts) < 0 ||
        fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    *occupant = (struct occupant){facts->id, timespec_ns(status.st_mtim),
                                  timespec_ns(status.st_ctim), facts->owner, false};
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
    struct file_facts facts;
    int removed = 0;
    for (uint32_t i = 0; i < plan->count; i++)
        removed += remove_marker(plan, directory, plan->operations[i].source) +
                   remove_marker(plan, directory, plan->operations[i].name);
    plan_name(open_id, name);
    /* Anybody may make a marker that has this open's id. A copy may have parted the links. */
    bool own = ledger_examine(directory, name, 0, &facts) < 0
                   ? errno != ENOENT
                   : facts.owner == plan->store.file.owner;
    if (own && unlinkat(directory, name, 0) == 0)
        removed++;
    else if (own && errno != ENOENT)
        return error_system(error, "cannot remove the plan %s", name);
    while ((uint32_t)removed < plan->store.file.links &&
           ledger_search(directory, plan->store.file.id, stray) > 0 &&
           unlinkat(directory, stray, 0) == 0)
        removed++;
    return removed;
}
