/* The files that a user names, and a look at their ledgers. Needs no daemon, and only reads. */
#pragma once

#include "common/ledger/find.h"
#include "daemon/cli/verdict.h"

struct named_file {
    struct ledger_location location; /* its directory, and the plain name of a ledger */
    char path[PATH_MAX];             /* links resolved */
};

/* Calls `visit` for the file `name`, or if that is a directory, for each file below it that may
 * have a ledger. Returns the worst of their results, or says why `name` is no use and returns
 * EXIT_USAGE.
 */
int named_file_each(const char *name, int (*visit)(const struct named_file *file, void *context),
                    void *context);
bool is_directory(const char *name);
/* Finds its ledger, or that of a plan which concerns its name. One that is another file's counts as
 * TIE_NONE. Release with ledger_found_close.
 */
struct ledger_target named_file_find(const struct named_file *file, struct ledger_found *found);

struct finding {
    const char *path; /* the named file's */
    struct ledger_view view;
    struct verdict verdict;
    int exit_status;
};

/* Reads the ledger once, and judges it. */
struct finding named_file_examine(const struct named_file *file);
void finding_free(struct finding *finding);
