/* This node's state, as `status --json` prints it.
 *
 * It is built field by field from the daemons' replies, which root must not trust. So every field
 * is present and of its type, every number is in range, and every text is printable.
 *
 *   daemon, totals   one daemon's, or for root under the service the sums and the keeper's pid
 *   files            oldest first for each daemon; "spool" names the folder that has the logs
 *   daemons          each daemon that answered
 *   silent           each folder with logs, or with a daemon, that gave no answer */
#pragma once

#include "daemon/cli/daemons.h"

json_t *snapshot_take(const struct node *node);

/* Of an element of "files": */
bool file_is_stuck(const json_t *file);   /* failed or held */
bool file_is_pending(const json_t *file); /* has a drain ahead of it */

/* One sentence on a failed or held file: the cause, whether the data is safe, and what to do. */
void file_explain(const json_t *file, char *text, size_t size);

/* Says why each silent folder is silent. Returns EXIT_NO_DAEMON if one has logs, else EXIT_DONE. */
int snapshot_report_silent(const json_t *snapshot);
