/* A listing shows both names of a ledger, and each file's inode number. So a file with no ledger
 * costs one call, the look for its pointer. */
#include "common/ledger/list.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/find.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct listing {
    const char *path;
    int directory;
    struct dirent **entries;
    int count;
    bool has_pointers; /* as far as is known, its file system allows them */
};

static int compare_with_entry(const void *name, const void *entry)
{
    return strverscmp(name, (*(struct dirent *const *)entry)->d_name);
}

static bool has_name(const struct listing *listing, const char *name)
{
    return bsearch(name, listing->entries, (size_t)listing->count, sizeof(struct dirent *),
                   compare_with_entry);
}

static bool may_have_ledger(struct listing *listing, const struct dirent *entry, const char *path)
{
    char plain[256], by_inode[256];
    ledger_name(entry->d_name, plain);
    ledger_inode_name(entry->d_ino, by_inode);
    if (has_name(listing, plain) || has_name(listing, by_inode))
        return true;
    int found = listing->has_pointers ? ledger_has_pointer(path) : -1;
    listing->has_pointers = found >= 0;
    return found > 0;
}

/* Whether the file of a ledger with a plain name is gone. Its name, if it is long, is whole only in
 * the header. */
static bool is_orphan(const struct listing *listing, const char *plain, char name[256])
{
    struct ledger_location location = {.directory = listing->directory};
    struct ledger ledger;
    struct error error;
    char expected[256];
    text_copy(location.name, sizeof location.name, plain);
    text_copy(name, strlen(plain) - strlen(LEDGER_SUFFIX), plain + 1);
    if (has_name(listing, name))
        return false;
    if (ledger_open(&location, &ledger, &error) < 0)
        return error.code != ENOENT && error.code != ENOTSUP;
    ledger_close(&ledger);
    ledger_name(ledger.header.name, expected);
    if (!strcmp(expected, plain))
        text_copy(name, 256, ledger.header.name);
    for (int i = 0; !ledger_is_copy(&ledger) && ledger.file.links > 1 && i < listing->count; i++)
        if (listing->entries[i]->d_ino == ledger.header.inode)
            return false;
    return !has_name(listing, name);
}

static mode_t type_of(const struct listing *listing, const struct dirent *entry)
{
    struct file_facts facts;
    if (entry->d_type != DT_UNKNOWN)
        return DTTOIF(entry->d_type);
    return ledger_examine(listing->directory, entry->d_name, 0, &facts) == 0 ? facts.mode : 0;
}

static void take_entry(struct listing *listing, const struct dirent *entry,
                       const struct ledger_lister *lister)
{
    char name[256], *path;
    mode_t type = type_of(listing, entry);
    bool orphan = ledger_is_plain_name(entry->d_name) && is_orphan(listing, entry->d_name, name);
    if (asprintf(&path, "%s/%s", listing->path, orphan ? name : entry->d_name) < 0) {
        lister->fail(lister->context, listing->path);
        return;
    }
    if (S_ISDIR(type))
        ledger_list(path, lister);
    else if (orphan || (S_ISREG(type) && may_have_ledger(listing, entry, path)))
        lister->visit(lister->context, path);
    free(path);
}

static int is_below(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

void ledger_list(const char *directory, const struct ledger_lister *lister)
{
    struct listing listing = {.path = strcmp(directory, "/") ? directory : "",
                              .directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC),
                              .has_pointers = true};
    /* This opens the directory for reading, which renews what an NFS client caches of it. */
    listing.count = listing.directory < 0 ? -1
                                          : scandirat(listing.directory, ".", &listing.entries,
                                                      is_below, versionsort);
    if (listing.count < 0 && errno != ENOENT)
        lister->fail(lister->context, directory);
    for (int i = 0; i < listing.count; i++)
        take_entry(&listing, listing.entries[i], lister);
    for (int i = 0; i < listing.count; i++)
        free(listing.entries[i]);
    if (listing.count >= 0)
        free(listing.entries);
    sys_close(&listing.directory);
}
