/* Files that this process has closed before they were drained. */
#pragma once

#include "interpose/file/handle.h"

/* Whether there is room to remember one more. Forgets those that have drained. */
bool early_has_room(void);
/* Takes the handle's directory descriptor. */
void early_add(struct handle *handle, bool awaited);

/* Waits for this node's part of an earlier close of that file, if its outcome is still owed. */
int early_settle(const struct handle *handle, struct error *error);
/* The same for all files, at MPI_Finalize. Says each failure, and returns the class of the first.
 */
int early_finish(bool *waited);
/* Call after an open of the file has succeeded, and so has waited for all nodes. */
void early_reopened(const struct handle *handle);
/* Call after deleting the file. */
void early_forget(const char *absolute_path);
