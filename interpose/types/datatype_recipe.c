#include "interpose/types/datatype_recipe.h"

#include <stdlib.h>

#if defined(MPICH_VERSION) || MPI_VERSION >= 4
/* One build serves every MPI of its ABI, whatever the header's age. Those before MPI 4 lack these
 * two; the later ones abort in the classic forms when given a large-count type. */
#define LARGE_COUNTS 1
__attribute__((weak)) int PMPI_Type_get_envelope_c(MPI_Datatype, MPI_Count *, MPI_Count *,
                                                   MPI_Count *, MPI_Count *, int *);
__attribute__((weak)) int PMPI_Type_get_contents_c(MPI_Datatype, MPI_Count, MPI_Count, MPI_Count,
                                                   MPI_Count, int[], MPI_Aint[], MPI_Count[],
                                                   MPI_Datatype[]);
#endif

static bool get_envelope(struct recipe *recipe, MPI_Datatype type)
{
#ifdef LARGE_COUNTS
    if (PMPI_Type_get_envelope_c)
        return PMPI_Type_get_envelope_c(type, &recipe->integer_count, &recipe->address_count,
                                        &recipe->large_count, &recipe->type_count,
                                        &recipe->combiner) == MPI_SUCCESS;
#endif
    int integers, addresses, types;
    if (PMPI_Type_get_envelope(type, &integers, &addresses, &types, &recipe->combiner) !=
        MPI_SUCCESS)
        return false;
    recipe->integer_count = integers;
    recipe->address_count = addresses;
    recipe->type_count = types;
    return true;
}

static bool get_contents(struct recipe *recipe, MPI_Datatype type)
{
#ifdef LARGE_COUNTS
    if (PMPI_Type_get_contents_c)
        return PMPI_Type_get_contents_c(type, recipe->integer_count, recipe->address_count,
                                        recipe->large_count, recipe->type_count, recipe->integers,
                                        recipe->addresses, recipe->larges,
                                        recipe->types) == MPI_SUCCESS;
#endif
    return PMPI_Type_get_contents(type, (int)recipe->integer_count, (int)recipe->address_count,
                                  (int)recipe->type_count, recipe->integers, recipe->addresses,
                                  recipe->types) == MPI_SUCCESS;
}

bool recipe_is_predefined(const struct recipe *recipe)
{
    int combiner = recipe->combiner;
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER ||
           combiner == COMBINER_VALUE_INDEX;
}

static bool get_measures(struct recipe *recipe, MPI_Datatype type)
{
    MPI_Count size, low, extent, true_extent;
    if (PMPI_Type_size_x(type, &size) != MPI_SUCCESS || size < 0 ||
        PMPI_Type_get_extent_x(type, &low, &extent) != MPI_SUCCESS ||
        PMPI_Type_get_true_extent_x(type, &low, &true_extent) != MPI_SUCCESS)
        return false;
    recipe->size = size;
    recipe->extent = extent;
    recipe->true_extent = true_extent;
    return true;
}

bool recipe_read(struct recipe *recipe, MPI_Datatype type)
{
    *recipe = (struct recipe){.type = type};
    if (!get_envelope(recipe, type) || !get_measures(recipe, type)) {
        recipe->type_count = 0;
        return false;
    }
    if (!recipe->size || (recipe_is_predefined(recipe) && !recipe->type_count)) {
        recipe->integer_count = recipe->address_count = recipe->large_count = 0;
        recipe->type_count = 0;
        return true;
    }
    /* One spare each: calloc may answer a request for nothing with NULL. */
    recipe->integers = calloc((size_t)recipe->integer_count + 1, sizeof(int));
    recipe->addresses = calloc((size_t)recipe->address_count + 1, sizeof(MPI_Aint));
    recipe->larges = calloc((size_t)recipe->large_count + 1, sizeof(MPI_Count));
    recipe->types = calloc((size_t)recipe->type_count + 1, sizeof(MPI_Datatype));
    recipe->elements = calloc((size_t)recipe->type_count + 1, sizeof(struct layout *));
    if (recipe->integers && recipe->addresses && recipe->larges && recipe->types &&
        recipe->elements && get_contents(recipe, type))
        return true;
    recipe->type_count = 0;
    return false;
}

void recipe_free(struct recipe *recipe)
{
    for (MPI_Count i = 0; i < recipe->type_count; i++) {
        struct recipe element = {0};
        layout_release(recipe->elements[i]);
        if (get_envelope(&element, recipe->types[i]) && !recipe_is_predefined(&element))
            PMPI_Type_free(&recipe->types[i]);
    }
    free(recipe->integers);
    free(recipe->addresses);
    free(recipe->larges);
    free(recipe->types);
    free(recipe->elements);
}

int64_t recipe_argument(const struct recipe *recipe, int64_t index)
{
    /* The large counts stand together, after the few leading arguments that stayed `int`. */
    int64_t leading = recipe->combiner == MPI_COMBINER_DARRAY     ? 3
                      : recipe->combiner == MPI_COMBINER_SUBARRAY ? 1
                                                                  : 0;
    if (index >= leading) {
        if (index - leading < recipe->large_count)
            return recipe->larges[index - leading];
        index -= recipe->large_count;
    }
    if (index < recipe->integer_count)
        return recipe->integers[index];
    index -= recipe->integer_count;
    return index < recipe->address_count ? recipe->addresses[index] : 0;
}
