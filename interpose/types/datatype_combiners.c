/* The type map of each constructor, as the standard defines it. Extents are never worked out here:
 * they hang on alignment and on sticky bounds, so each comes from the MPI library. */
#include "interpose/types/datatype_recipe.h"
#include "interpose/types/layout_build.h"

/* An overflow fails the builder. */
static int64_t times(struct layout_builder *builder, int64_t a, int64_t b)
{
    int64_t product;
    if (!__builtin_mul_overflow(a, b, &product))
        return product;
    builder->failed = true;
    return 0;
}

static void add_block(struct layout_builder *builder, int64_t offset, const struct layout *element,
                      int64_t length)
{
    layout_add(builder, offset, element, length, element ? layout_extent(element) : 0);
}

static void add_blocks(struct layout_builder *builder, int64_t offset, const struct layout *element,
                       int64_t length, int64_t count, int64_t stride)
{
    struct layout_builder inner = {0};
    add_block(&inner, 0, element, length);
    struct layout *block = layout_finish(&inner, 0);
    layout_add(builder, offset, block, count, stride);
    layout_release(block);
}

/* A value, any padding, and an index at the end. */
static void add_pair(struct layout_builder *builder, const struct recipe *recipe,
                     int64_t index_size)
{
    layout_add_bytes(builder, 0, recipe->size - index_size);
    layout_add_bytes(builder, recipe->true_extent - index_size, index_size);
}

static void add_predefined(struct layout_builder *builder, const struct recipe *recipe)
{
    if (recipe->size == recipe->true_extent)
        layout_add_bytes(builder, 0, recipe->size);
    else if (recipe->type_count == 2)
        add_pair(builder, recipe, layout_size(recipe->elements[1]));
    else if (recipe->type == MPI_SHORT_INT)
        add_pair(builder, recipe, sizeof(int));
    else
        builder->failed = true;
}

/* The indexed family and struct. Their arguments: a count, the lengths, the displacements. */
static void add_list(struct layout_builder *builder, const struct recipe *recipe, bool one_length,
                     int64_t unit)
{
    int64_t count = recipe_argument(recipe, 0);
    int64_t displacements = 1 + (one_length ? 1 : count);
    for (int64_t i = 0; i < count && !builder->failed; i++) {
        int64_t length = recipe_argument(recipe, one_length ? 1 : 1 + i);
        if (length)
            add_block(builder, times(builder, recipe_argument(recipe, displacements + i), unit),
                      recipe->elements[i < recipe->type_count ? i : 0], length);
    }
}

/* What an array type takes of one dimension: `length` elements from `start`, and again after every
 * `period` elements, as far as they lie below `size`. */
struct cut {
    int64_t size;
    int64_t start;
    int64_t length;
    int64_t period;
};

static struct cut subarray_cut(const struct recipe *recipe, int64_t dimension)
{
    int64_t dimensions = recipe_argument(recipe, 0);
    int64_t size = recipe_argument(recipe, 1 + dimension);
    return (struct cut){.size = size,
                        .length = recipe_argument(recipe, 1 + dimensions + dimension),
                        .start = recipe_argument(recipe, 1 + 2 * dimensions + dimension),
                        .period = size};
}

static struct cut darray_cut(struct layout_builder *builder, const struct recipe *recipe,
                             int64_t dimension)
{
    int64_t dimensions = recipe_argument(recipe, 2);
    int64_t size = recipe_argument(recipe, 3 + dimension);
    int64_t distribution = recipe_argument(recipe, 3 + dimensions + dimension);
    int64_t length = recipe_argument(recipe, 3 + 2 * dimensions + dimension);
    int64_t grid = 3 + 3 * dimensions;
    int64_t processes = MAX(recipe_argument(recipe, grid + dimension), 1);

    /* The process grid is in row-major order, whatever the array's order. */
    int64_t place = recipe_argument(recipe, 1);
    for (int64_t later = dimension + 1; later < dimensions; later++)
        place /= MAX(recipe_argument(recipe, grid + later), 1);
    place %= processes;

    if (distribution == MPI_DISTRIBUTE_NONE)
        length = size;
    else if (length == MPI_DISTRIBUTE_DFLT_DARG)
        length = distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size - 1) / processes + 1;
    return (struct cut){size, times(builder, place, length), length,
                        times(builder, processes, length)};
}

static void add_cut(struct layout_builder *builder, const struct layout *element, struct cut cut)
{
    int64_t unit = layout_extent(element);
    if (cut.period <= 0 || cut.start < 0 || cut.start >= cut.size)
        return;
    int64_t periods = (cut.size - cut.start - 1) / cut.period;
    int64_t last = cut.start + periods * cut.period;
    int64_t tail = MIN(cut.length, cut.size - last);
    int64_t whole = periods + (tail == cut.length);
    add_blocks(builder, times(builder, cut.start, unit), element, cut.length, whole,
               whole > 1 ? times(builder, cut.period, unit) : 0);
    if (tail < cut.length)
        add_block(builder, times(builder, last, unit), element, tail);
}

/* From the fastest dimension outward, the rows of one are the elements of the next. */
static void add_array(struct layout_builder *builder, const struct recipe *recipe)
{
    bool distributed = recipe->combiner == MPI_COMBINER_DARRAY;
    int64_t dimensions = recipe_argument(recipe, distributed ? 2 : 0);
    int64_t order = recipe_argument(recipe, distributed ? 3 + 4 * dimensions : 1 + 3 * dimensions);
    struct layout *element = layout_retain(recipe->elements[0]);
    for (int64_t i = 0; i < dimensions && element; i++) {
        int64_t dimension = order == MPI_ORDER_FORTRAN ? i : dimensions - 1 - i;
        struct layout_builder row = {0};
        struct cut cut =
            distributed ? darray_cut(&row, recipe, dimension) : subarray_cut(recipe, dimension);
        int64_t extent = times(&row, cut.size, layout_extent(element));
        add_cut(&row, element, cut);
        layout_release(element);
        element = layout_finish(&row, extent);
    }
    add_block(builder, 0, element, 1);
    layout_release(element);
}

static void add_derived(struct layout_builder *builder, const struct recipe *recipe)
{
    const struct layout *element = recipe->elements[0];
    int64_t unit = layout_extent(element);
    int64_t count = recipe_argument(recipe, 0);
    switch (recipe->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        add_block(builder, 0, element, 1);
        break;
    case MPI_COMBINER_CONTIGUOUS:
        add_block(builder, 0, element, count);
        break;
    case MPI_COMBINER_VECTOR:
        add_blocks(builder, 0, element, recipe_argument(recipe, 1), count,
                   count > 1 ? times(builder, recipe_argument(recipe, 2), unit) : 0);
        break;
#ifdef MPICH_VERSION
    case MPI_COMBINER_HVECTOR_INTEGER:
#endif
    case MPI_COMBINER_HVECTOR:
        add_blocks(builder, 0, element, recipe_argument(recipe, 1), count,
                   recipe_argument(recipe, 2));
        break;
    case MPI_COMBINER_INDEXED:
        add_list(builder, recipe, false, unit);
        break;
    case MPI_COMBINER_INDEXED_BLOCK:
        add_list(builder, recipe, true, unit);
        break;
    case MPI_COMBINER_HINDEXED_BLOCK:
        add_list(builder, recipe, true, 1);
        break;
#ifdef MPICH_VERSION
    case MPI_COMBINER_HINDEXED_INTEGER:
    case MPI_COMBINER_STRUCT_INTEGER:
#endif
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_STRUCT:
        add_list(builder, recipe, false, 1);
        break;
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        add_array(builder, recipe);
        break;
    default:
        builder->failed = true;
    }
}

struct layout *recipe_layout(const struct recipe *recipe)
{
    struct layout_builder builder = {0};
    if (recipe->size && recipe_is_predefined(recipe))
        add_predefined(&builder, recipe);
    else if (recipe->type_count)
        add_derived(&builder, recipe);
    /* If MPI counts other bytes than we do, it understands the type in another way. */
    if (builder.size != recipe->size)
        builder.failed = true;
    return layout_finish(&builder, recipe->extent);
}
