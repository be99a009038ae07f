#include "common/ledger/list.h"

#include "common/base/sys.h"
#include "common/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static int is_ledger_name(const struct dirent *entry)
{
    size_t length = strlen(entry->d_name), suffix = strlen(LEDGER_SUFFIX);
    return entry->d_name[0] == '.' && length > suffix + 1 &&
           !strcmp(entry->d_name + length - suffix, LEDGER_SUFFIX);
}

/* A long name is whole only in the header. Returns false if this is no ledger, or no longer. */
static bool find_target_name(const struct ledger_location *location, char name[256])
{
    struct ledger ledger;
    struct error error;
    text_copy(name, strlen(location->name) - strlen(LEDGER_SUFFIX), location->name + 1);
    if (ledger_open(location, &ledger, &error) < 0)
        return error.code != ENOENT && error.code != ENOTSUP;
    char expected[256];
    ledger_name(ledger.header.name, expected);
    if (!strcmp(expected, location->name))
        text_copy(name, 256, ledger.header.name);
    ledger_close(&ledger);
    return true;
}

int ledger_list(const char *directory, ledger_lister *visit, void *context)
{
    struct ledger_location location = {.directory =
                                           open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (location.directory < 0)
        return -1;
    /* This opens the directory for reading, which renews what an NFS client caches of it. */
    struct dirent **entries = NULL;
    int count = scandirat(location.directory, ".", &entries, is_ledger_name, versionsort);
    for (int i = 0; i < count; i++) {
        char name[256];
        text_copy(location.name, sizeof location.name, entries[i]->d_name);
        free(entries[i]);
        if (find_target_name(&location, name))
            visit(context, &location, name);
    }
    if (count >= 0)
        free(entries);
    sys_close(&location.directory);
    return count < 0 ? -1 : 0;
}
