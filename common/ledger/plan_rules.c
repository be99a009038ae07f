#include "common/ledger/plan_rules.h"

#include <string.h>

enum name_fate plan_fate_of(const struct operation *operations, uint32_t count, const char *name)
{
    enum name_fate fate = NAME_UNTOUCHED;
    for (const struct operation *each = operations; each < operations + count; each++) {
        if (strcmp(each->name, name) == 0)
            fate = operation_renames(each) ? NAME_FILLED : NAME_VACATED;
        else if (strcmp(each->source, name) == 0)
            fate = NAME_VACATED;
    }
    return fate;
}

enum deferral plan_admit(const struct operation *operations, uint32_t count, struct operation *next,
                         const struct occupant *source, const struct occupant *named)
{
    static const struct occupant nothing = {0};
    bool renames = operation_renames(next);
    enum name_fate from = renames ? plan_fate_of(operations, count, next->source) : NAME_VACATED;
    enum name_fate to = plan_fate_of(operations, count, next->name);
    if (from == NAME_FILLED || to == NAME_FILLED)
        return DEFERRAL_WAITS;
    source = from == NAME_VACATED ? &nothing : source;
    named = to == NAME_VACATED ? &nothing : named;
    if (!(renames ? source : named)->id.inode)
        return DEFERRAL_ABSENT;
    if (count == PLAN_MAX_OPERATIONS || (renames && !source->fit) ||
        (named->id.inode && !named->fit) || source->id.inode == named->id.inode)
        return DEFERRAL_WAITS;
    next->moved = source->id;
    next->moved_mtime_ns = source->mtime_ns;
    next->victim = named->id;
    next->victim_mtime_ns = named->mtime_ns;
    return DEFERRAL_QUEUED;
}

/* The mtime that was seen may have been a cached one, and the clock that dated the call may be
 * another than the file's. So it takes both to say that the file was written since. */
static bool was_written(const struct operation *operation, int64_t seen_ns,
                        const struct occupant *file)
{
    return file->mtime_ns != seen_ns && file->ctime_ns > operation->asked_ns;
}

static bool is_victim(const struct operation *operation, const struct occupant *file)
{
    return file_id_agrees(file->id, operation->victim) &&
           !was_written(operation, operation->victim_mtime_ns, file);
}

/* The ledger's own target is written by its drain. */
static bool is_moved(const struct operation *operation, const struct occupant *file)
{
    return file_id_agrees(file->id, operation->moved) &&
           (file->id.inode == operation->inode ||
            !was_written(operation, operation->moved_mtime_ns, file));
}

enum operation_step plan_judge(const struct operation *operation, const struct occupant *source,
                               const struct occupant *named)
{
    if (!operation_renames(operation) && !file_id_agrees(named->id, operation->victim))
        return OPERATION_PAST;
    if (!operation_renames(operation))
        return is_victim(operation, named) ? OPERATION_DUE : OPERATION_SPARED;
    if (file_id_agrees(named->id, operation->moved))
        return OPERATION_PAST;
    if (!is_moved(operation, source))
        return OPERATION_ORPHANED;
    return !named->id.inode || is_victim(operation, named) ? OPERATION_DUE : OPERATION_OVERTAKEN;
}

bool plan_takes_away(const struct operation *operations, uint32_t count,
                     const struct occupant *file)
{
    for (const struct operation *each = operations; each < operations + count; each++)
        if (is_moved(each, file) || is_victim(each, file))
            return true;
    return false;
}
