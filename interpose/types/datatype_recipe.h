/* How a datatype was made, in one form for the classic and the large-count constructors. */
#pragma once

#include "interpose/types/layout.h"

#include <mpi.h>

#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
#define COMBINER_VALUE_INDEX MPI_COMBINER_VALUE_INDEX
#else
/* Newer than this header; both ABIs number a new combiner after their last one. */
#define COMBINER_VALUE_INDEX (MPI_COMBINER_HINDEXED_BLOCK + 1)
#endif

struct recipe {
    MPI_Datatype type;
    int combiner;
    int64_t size;
    int64_t extent;
    int64_t true_extent;

    MPI_Count integer_count, address_count, large_count, type_count;
    int *integers;
    MPI_Aint *addresses;
    MPI_Count *larges;
    MPI_Datatype *types;
    struct layout **elements; /* one for each of `types`; the reader fills them in */
};

/* Whether it succeeds or not, end with recipe_free, which also releases the elements. An empty type
 * is given no arguments. */
bool recipe_read(struct recipe *recipe, MPI_Datatype type);
void recipe_free(struct recipe *recipe);

/* Whether the type is MPI's own, with or without a name. Such a type must not be freed. */
bool recipe_is_predefined(const struct recipe *recipe);

/* The constructor's numeric arguments, arrays spread out, in the order of its C prototype.
 * 0 past the last one. */
int64_t recipe_argument(const struct recipe *recipe, int64_t index);

/* The layout that a recipe with all its elements describes, or NULL. */
struct layout *recipe_layout(const struct recipe *recipe);
