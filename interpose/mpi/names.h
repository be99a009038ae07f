/* From the name that a program gives to the file that MPI takes it for. */
#pragma once

#include "common/base/base.h"

/* The name without a file-system prefix, where this MPI would take one as such. */
const char *name_without_prefix(const char *name);
/* Like that, for a file that MPI has just opened, which settles any doubt. */
const char *name_opened(const char *name);

/* Makes a path absolute and drops ".", ".." and doubled slashes, asking no file server.
 * `directory` may be AT_FDCWD. False if it is too long or the directory has no name. */
bool name_absolute(int directory, const char *path, char absolute[PATH_MAX]);
