/* Independent writes under a fine view on several nodes. */
#pragma once

#include "interpose/file/handle.h"

/* After each MPI_File_set_view on several nodes: sets the view's `fine`, `sieves` and `two_phase`,
 * alike on all ranks. Collective. */
void sieve_agree(struct handle *handle);

/* Before any write is handed to MPI, after its fence. Bans sieves until the next view, by when MPI
 * must have finished. */
int sieve_give_way(struct handle *handle, struct error *error);

/* In place of write_independent, if the view sieves. */
int sieve_write(struct handle *handle, struct stream *stream, const struct footprint *footprint,
                struct error *error);
