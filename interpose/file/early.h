/* Closing a file before it has drained, and learning later how that ended. */
#pragma once

#include "common/stage/link.h"
#include "interpose/file/pfs_file.h"
#include "interpose/file/rename_order.h"
#include "interpose/mpi/team.h"

/* Whether there is room to remember one more. Forgets those that have drained. */
bool early_has_room(void);
/* Takes the file's directory descriptor. If `awaited`, this process owes the outcome. */
void early_add(struct pfs_file *file, const struct link *link, const struct team *team,
               bool awaited, struct rename_order renames);

/* Waits for this node's part of an earlier close of that file, if its outcome is still owed. */
int early_settle(const struct pfs_file *file, struct error *error);

struct finish {
    int class; /* of the first failure */
    bool waited;
};

/* The same for all files, and for what this process has deferred, at MPI_Finalize. Says each
 * failure. */
struct finish early_finish(void);
