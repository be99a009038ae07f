/* What the early close of a file means for renames and deletions in its directory. */
#pragma once

#include <stdbool.h>

struct rename_order {
    bool orders; /* rename = defer: they come after the file's drain */
    bool defers; /* and may join its ledger's plan, rather than wait */
    bool locks;  /* all of its nodes heed a lock on the ledger */
};
