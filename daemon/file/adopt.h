/* Takes over what an earlier daemon left in the folder. */
#pragma once

#include "daemon/file/file.h"

/* `folder` is the folder's path, for messages. The caller then wakes the files. */
int adopt_spool(struct file_set *set, const char *folder, struct error *error);
