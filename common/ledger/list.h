/* Finding the files that have ledgers in a tree of directories. */
#pragma once

#include "common/ledger/ledger.h"

struct ledger_lister {
    /* For each file that may have a ledger, and each ledger whose file is gone. */
    void (*visit)(void *context, const char *path);
    /* For each directory that cannot be listed, with errno set. */
    void (*fail)(void *context, const char *path);
    void *context;
};

/* Goes through the tree in the order of the names. Follows no symbolic link within it. */
void ledger_list(const char *directory, const struct ledger_lister *lister);
