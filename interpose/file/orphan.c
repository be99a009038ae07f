#include "interpose/file/orphan.h"

#include "common/base/path.h"
#include "common/base/sys.h"
#include "common/ledger/claim.h"
#include "common/ledger/names.h"
#include "interpose/mpi/real.h"

#include <fcntl.h>
#include <string.h>

/* The inode numbers of the last such files. A signal handler may delete any other file, so the
 * look at that takes no lock and no memory. */
static _Atomic uint64_t expected[128];
static _Atomic size_t expected_count;

void orphan_watch_begin(struct orphan_watch *watch, struct pfs_file *file, uint64_t open_id)
{
    *watch = (struct orphan_watch){
        open_id, {file->inode, file->birth_ns}, file->fd, file->ledger.directory};
    file->fd = file->ledger.directory = -1;
}

/* Not ENOENT: some mounts say that of a file which another client has renamed. */
static bool is_deleted(int fd)
{
    struct file_facts facts;
    return ledger_examine(fd, "", AT_STATX_FORCE_SYNC, &facts) == 0 && facts.links == 0;
}

void orphan_watch_end(struct orphan_watch *watch)
{
    if (!watch->open_id)
        return;
    if (is_deleted(watch->fd)) {
        struct short_text path = sys_link_to(watch->fd);
        struct ledger_found found;
        ledger_find(&(struct ledger_target){watch->directory, path.text, watch->id}, &found);
        if (found.open_id == watch->open_id)
            (void)ledger_remove(&found.location, found.open_id, &(struct error){0});
        ledger_found_close(&found);
    }
    sys_close(&watch->fd);
    sys_close(&watch->directory);
    watch->open_id = 0;
}

static bool is_expected(uint64_t inode)
{
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        if (expected[i] == inode)
            return true;
    return false;
}

void orphan_expect(uint64_t inode)
{
    if (is_expected(inode))
        return;
    size_t earlier = expected_count++;
    expected[earlier % COUNT_OF(expected)] = inode;
    if (!earlier)
        bridge->guarded++;
}

/* Another node may have moved or linked the file, which then still needs its ledger. */
static bool is_last_name(int directory, const char *name, struct file_facts *facts)
{
    ledger_refresh(&(struct ledger_location){.directory = directory});
    return ledger_examine_afresh(directory, name, facts) == 0 &&
           ledger_examine(directory, name, AT_STATX_FORCE_SYNC, facts) == 0 &&
           S_ISREG(facts->mode) && facts->links == 1;
}

/* Apart, so that other files need no room for it on a signal stack. */
__attribute__((noinline)) static bool find_ledger(struct orphan_to_be *orphan, const char *name)
{
    char path[PATH_MAX];
    struct file_facts facts;
    if (!is_last_name(orphan->directory, name, &facts) || sys_path_of(orphan->directory, path) < 0)
        return false;
    size_t used = strlen(path);
    text_format(path + used, sizeof path - used, "/%s", name);
    orphan->id = facts.id;
    ledger_find(&(struct ledger_target){orphan->directory, path, facts.id}, &orphan->found);
    if (orphan->found.tie == TIE_OWN && orphan->found.open_id)
        return true;
    ledger_found_close(&orphan->found);
    return false;
}

bool orphan_foresee(struct orphan_to_be *orphan, const struct posix_file *victim)
{
    struct file_facts facts;
    if (!expected_count || !victim->path || !(victim->flags & GUARD_UNLINKS) ||
        ledger_examine(victim->directory, victim->path, 0, &facts) < 0 ||
        !is_expected(facts.id.inode))
        return false;
    orphan->directory = path_open_parent(victim->directory, victim->path);
    if (orphan->directory >= 0 && find_ledger(orphan, path_last_name(victim->path)))
        return true;
    sys_close(&orphan->directory);
    return false;
}

/* A rename to the same name succeeds too. */
void orphan_settle(struct orphan_to_be *orphan, const struct posix_file *victim, bool succeeded)
{
    if (succeeded &&
        !ledger_name_leads_to(orphan->directory, path_last_name(victim->path), orphan->id))
        ledger_drop_if_useless(&orphan->found);
    ledger_found_close(&orphan->found);
    sys_close(&orphan->directory);
}
