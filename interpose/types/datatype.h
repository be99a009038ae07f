/* Turns MPI datatypes into layouts. */
#pragma once

#include "interpose/types/layout.h"

#include <mpi.h>

/* The layout of a type that datatype_layout has seen, or of a duplicate of one, without decoding
 * it; else NULL. Takes MPI_DATATYPE_NULL. The caller releases it. */
struct layout *datatype_cached(MPI_Datatype type);

/* Decodes a valid type, and remembers the result until the type is freed. The caller releases it;
 * it outlives the type. NULL if the type cannot be decoded: an unknown combiner, nesting beyond
 * LAYOUT_MAX_DEPTH, sizes that overflow, or no memory. Safe in any thread that may call MPI. */
struct layout *datatype_layout(MPI_Datatype type);
