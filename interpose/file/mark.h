/* The mark on a file that lacks an earlier open's data, and the ways that an open removes it. */
#pragma once

#include "interpose/file/handle.h"
#include "interpose/types/stream.h"

/* Call for all that a marked handle writes. */
void mark_count(struct handle *handle, const struct parcel *parcel);
/* Removes the mark if the ranks have written every byte of the file exactly once. Collective. */
void mark_review(struct handle *handle);
/* Call on every rank. */
void mark_clear(struct handle *handle);
