/* A file's settings, and the MPI hints that carry them. */
#pragma once

#include "common/config/settings.h"
#include "common/format/entry.h"
#include "interpose/mpi/team.h"

/* Works out the settings for the absolute `name`, and agrees on them with the other ranks. Returns
 * the info to open the file with, which the caller frees if it is not `given`. Collective. */
MPI_Info hints_resolve(struct team *team, const char *name, MPI_Info given,
                       struct settings *settings);
/* The settings for something that is not open. */
void hints_for_path(const char *path, MPI_Info info, struct settings *settings);

/* Turns MPI's data sieving off, and returns the size of a file domain. Collective. */
int64_t hints_prepare(MPI_File file, MPI_Info given, int64_t block_size);

/* For these two, `board` is NULL unless the file is staged. */

/* Takes up hints given after the open. Returns the info to pass on, as hints_resolve does. */
MPI_Info hints_update(struct settings *settings, struct board *board, bool speaks, MPI_Info given);
/* Adds the values in force. */
void hints_describe(const struct settings *in_force, const struct board *board, MPI_Info info);
