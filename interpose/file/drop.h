/* Dropping a mount's old pages, when the node's other ranks may be doing the same. */
#pragma once

#include "common/format/entry.h"
#include "interpose/file/pfs_file.h"

/* The ranks that share `board` take turns. It may be NULL. */
void drop_in_turn(const struct pfs_file *file, struct board *board, struct range range);
