/* A file's settings, and the MPI hints that carry them. */
#pragma once

#include "interpose/file/handle.h"

/* Works out the settings for `handle->alias`, and agrees on them with the other ranks. Returns the
 * info to open the file with, which the caller frees if it is not `given`. Collective. */
MPI_Info hints_resolve(struct handle *handle, MPI_Info given);
/* The settings for something that is not open. */
void hints_for_path(const char *path, MPI_Info info, struct settings *settings);

/* Reads the striping from MPI's hints, and turns MPI's data sieving off. Collective. */
void hints_prepare(struct handle *handle, MPI_Info given, int64_t block_size);
/* Takes up hints given after the open. Returns the info to pass on, as hints_resolve does. */
MPI_Info hints_update(struct handle *handle, MPI_Info given);
/* Adds the values in force. */
void hints_describe(const struct handle *handle, MPI_Info info);
