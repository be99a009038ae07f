/* What a file's ledger says of it. Needs no daemon, and only reads.
 *
 * A verdict is the object that `status --json FILE` prints: path, state ("complete", "pending" or
 * "failed"), pending_bytes, job, open_id, error (or null), and nodes, each with node, host, state,
 * pending_bytes and error. Its texts are printable. */
#pragma once

#include "common/ledger/ledger.h"

#include <jansson.h>

struct target {
    struct ledger_location location;
    char path[PATH_MAX]; /* links resolved */
};

/* Calls `visit` for the file `name`, or if that is a directory, for each file in it that has a
 * ledger. Returns the worst of their results, or says why `name` is no use and returns EXIT_USAGE.
 */
int target_each(const char *name, int (*visit)(const struct target *target, void *context),
                void *context);
bool is_directory(const char *name);

json_t *target_verdict(const struct target *target);
int verdict_status(const json_t *verdict);
/* A headline, and a line for each node that is not done. */
void verdict_print(const json_t *verdict, FILE *to, const char *prefix);
