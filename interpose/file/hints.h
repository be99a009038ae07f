/* A file's settings, and the MPI hints that carry them. */
#pragma once

#include "common/config/settings.h"
#include "common/format/entry.h"
#include "interpose/file/pfs_file.h"
#include "interpose/mpi/team.h"
#include "interpose/order/domains.h"

/* Works out the settings for the absolute `name`, and agrees on them with the other ranks. Returns
 * the info to open the file with, which the caller frees if it is not `given`. Collective. */
MPI_Info hints_resolve(struct team *team, const char *name, MPI_Info given,
                       struct settings *settings);
/* The settings for something that is not open. */
void hints_for_path(const char *path, MPI_Info info, struct settings *settings);

/* Whether MPI holds a lock that keeps every other descriptor from the file until it closes. */
bool hints_lock_others_out(MPI_File mpi, MPI_Info given, const struct pfs_file *file);
/* Whether the program, or a rule, has turned data sieving off. */
bool hints_refuse_sieving(MPI_Info given);
/* Turns MPI's data sieving off, and chooses the file domains. Collective. */
struct domains hints_prepare(MPI_File mpi, MPI_Info given, const struct pfs_file *file);

/* For these two, `board` is NULL unless the file is staged. */

/* Takes up hints given after the open. Returns the info to pass on, as hints_resolve does. */
MPI_Info hints_update(struct settings *settings, struct board *board, uint64_t open_id, bool speaks,
                      MPI_Info given);
/* Adds the values in force, marked so that passing them on changes nothing. */
void hints_describe(const struct settings *in_force, const struct board *board, uint64_t open_id,
                    MPI_Info info);
