/* The names that a path ends in: its own last one, and those behind it if that is a link. */
#pragma once

#include "common/base/base.h"

/* The last name of a path; empty if it ends in a slash. */
const char *path_last_name(const char *path);
/* An O_PATH descriptor of the directory that has that name, or -1. */
int path_open_parent(int directory, const char *path);

/* Returns whether to go on, if the name is a link. */
typedef bool path_visitor(int directory, const char *name, void *context);

/* Each name is visited before it is read as a link, and need not exist. */
void path_walk(int directory, const char *path, bool follows, path_visitor *visit, void *context);
