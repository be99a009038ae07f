#include "common/ledger/find.h"

#include "common/base/mounts.h"
#include "common/base/sys.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#define POINTER "user.spillway.ledger"

void ledger_pointer_set(const char *path, uint64_t inode, const char *directory)
{
    char value[PATH_MAX];
    text_format(value, sizeof value, "%" PRIu64 "%s", inode, directory);
    (void)setxattr(path, POINTER, value, strlen(value), 0);
}

void ledger_pointer_clear(const char *path)
{
    (void)removexattr(path, POINTER);
}

int ledger_has_pointer(const char *path)
{
    return getxattr(path, POINTER, NULL, 0) > 0 ? 1 : errno == ENOTSUP ? -1 : 0;
}

const char *ledger_target_name(const struct ledger_target *target)
{
    return strrchr(target->path, '/') + 1;
}

struct ledger_target ledger_target_at(int directory, const char *path)
{
    struct ledger_target target = {.directory = directory, .path = path};
    struct file_facts facts;
    ledger_refresh(&(struct ledger_location){.directory = directory});
    if (ledger_examine(directory, ledger_target_name(&target), 0, &facts) == 0)
        target.id = facts.id;
    return target;
}

bool ledger_is_copy(const struct ledger *ledger)
{
    struct file_id self = ledger->header.annex.self;
    return self.inode && !file_id_agrees(self, ledger->file.id);
}

enum ledger_tie ledger_tie_of(const struct ledger *ledger, struct file_id target)
{
    if (ledger_is_copy(ledger))
        return TIE_COPY;
    if (!target.inode || file_id_agrees(ledger_target_id(&ledger->header), target))
        return TIE_OWN;
    return ledger->header.annex.self.inode && ledger->file.links > 1 ? TIE_OTHER : TIE_UNSURE;
}

/* The first release, when it supersedes a ledger, knows only of the other name. */
bool ledger_is_stray(const struct ledger *ledger, struct file_id target)
{
    const struct ledger_header *header = &ledger->header;
    return ledger_is_copy(ledger) || !file_id_agrees(ledger_target_id(header), target) ||
           (header->flags & LEDGER_SUPERSEDED && !header->annex.self.inode);
}

/* A ledger that has followed its file has names in two directories. It is changed in the first. */
static void go_home(const struct ledger *ledger, struct ledger_found *found)
{
    const char *way = ledger->header.annex.home;
    int home = *way ? openat(found->location.directory, way, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (home < 0)
        return;
    ledger_refresh(&(struct ledger_location){.directory = home});
    if (!ledger_name_leads_to(home, found->location.name, ledger->file.id)) {
        sys_close(&home);
        return;
    }
    found->location.directory = home;
    found->elsewhere = true;
}

/* Returns how many names it has, or 0 if there is none. */
static uint32_t find_by_inode(int directory, struct file_id id, struct ledger_found *found)
{
    struct ledger_location location = {.directory = directory};
    struct ledger ledger;
    struct error error;
    ledger_inode_name(id.inode, location.name);
    bool opened = ledger_open(&location, &ledger, &error) == 0;
    ledger_close(&ledger);
    if (opened ? ledger_is_stray(&ledger, id)
               : error.code == ENOENT || error.code == ENOTSUP || ledger_exists(&location) <= 0)
        return 0;
    *found = (struct ledger_found){TIE_OWN, location, opened ? ledger.header.open_id : 0, false};
    if (opened)
        go_home(&ledger, found);
    return opened ? MAX(ledger.file.links, 1) : 1;
}

static void find_by_name(const struct ledger_target *target, struct ledger_found *found)
{
    struct ledger ledger;
    struct error error;
    *found = (struct ledger_found){.location.directory = target->directory};
    ledger_name(ledger_target_name(target), found->location.name);
    if (ledger_open(&found->location, &ledger, &error) < 0) {
        found->tie = error.code == ENOENT ? TIE_NONE : TIE_OWN;
        return;
    }
    found->tie = ledger_tie_of(&ledger, target->id);
    found->open_id = ledger.header.open_id;
    ledger_close(&ledger);
}

/* A copy's ledger keeps the name that was made from the original's inode number. */
static void find_as_copy(int directory, uint64_t original, struct ledger_found *found)
{
    struct ledger_location location = {.directory = directory};
    struct ledger ledger;
    struct error ignored;
    ledger_inode_name(original, location.name);
    if (ledger_open(&location, &ledger, &ignored) < 0)
        return;
    ledger_close(&ledger);
    if (ledger_is_copy(&ledger))
        *found = (struct ledger_found){TIE_COPY, location, ledger.header.open_id, false};
}

struct kin {
    uint64_t original, except;
};

static bool points_to(int directory, const char *name, uint64_t inode, const void *key)
{
    const struct kin *kin = key;
    char path[PATH_MAX], value[PATH_MAX] = "";
    text_format(path, sizeof path, "%s/%s", sys_link_to(directory).text, name);
    return inode != kin->except && lgetxattr(path, POINTER, value, sizeof value - 1) > 0 &&
           strtoull(value, NULL, 10) == kin->original;
}

bool ledger_find_renamed_copy(const struct ledger *ledger, const struct ledger_target *target,
                              char name[256])
{
    struct kin kin = {ledger->header.inode, target->id.inode};
    return ledger_is_copy(ledger) && ledger_search_by(target->directory, points_to, &kin, name) > 0;
}

static void find_by_pointer(const struct ledger_target *target, struct ledger_found *found)
{
    char value[PATH_MAX] = "", *path;
    if (getxattr(target->path, POINTER, value, sizeof value - 1) <= 0)
        return;
    uint64_t inode = strtoull(value, &path, 10);
    int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0 && mount_device(directory) == mount_device(target->directory) &&
        find_by_inode(directory, target->id, found)) {
        if (found->elsewhere)
            sys_close(&directory);
        found->elsewhere = true;
        return;
    }
    sys_close(&directory);
    if (found->tie == TIE_NONE || found->tie == TIE_OTHER)
        find_as_copy(target->directory, inode, found);
}

void ledger_find(const struct ledger_target *target, struct ledger_found *found)
{
    uint32_t names = target->id.inode ? find_by_inode(target->directory, target->id, found) : 0;
    if (names == 1) {
        /* The first release removes only the plain name, and may have made a ledger there since. */
        struct ledger_found newer;
        find_by_name(target, &newer);
        if (newer.tie == TIE_OWN && newer.open_id && newer.open_id != found->open_id) {
            ledger_found_close(found);
            *found = newer;
        }
    }
    if (names > 0)
        return;
    find_by_name(target, found);
    if (found->tie != TIE_OWN)
        find_by_pointer(target, found);
}

void ledger_found_close(struct ledger_found *found)
{
    if (found->elsewhere)
        sys_close(&found->location.directory);
}
