/* Random datatypes, from every constructor. */
#include "tests/programs/mpi/model/typemap.h"

#include <stdlib.h>

enum { MAX_BLOCKS = 8, MAX_DIMENSIONS = 3, MAX_PIECES = 3000, MAX_SPAN = 256 * KIB };

struct maker {
    struct dice *dice;
    struct type_rules rules;
    int64_t unit; /* displacements in bytes are multiples of it */
    bool large;
    bool backward;
    struct typemap element;
    struct typemap map;
};

/* CONSTRUCT(maker, name, (classic arguments), (large-count arguments)) */
#if MPI_VERSION >= 4
#define CONSTRUCT(maker, name, classic, wide) ((maker)->large ? name##_c wide : name classic)
#else
#define CONSTRUCT(maker, name, classic, wide) (name classic)
#endif

/* A list of numbers, in each of the types that constructors take. */
struct numbers {
    int ints[MAX_BLOCKS];
    MPI_Aint addresses[MAX_BLOCKS];
    MPI_Count counts[MAX_BLOCKS];
};

static void set(struct numbers *numbers, int at, int64_t value)
{
    numbers->ints[at] = (int)value;
    numbers->addresses[at] = value;
    numbers->counts[at] = value;
}

static bool may(struct maker *maker, unsigned trait, int odds)
{
    return one_in(maker->dice, odds) && !(maker->rules.without & trait);
}

static int roll_count(struct maker *maker, int most)
{
    return may(maker, HAS_EMPTY_BLOCK, 16) ? 0 : (int)roll(maker->dice, 1, most);
}

/* Where something goes that follows `taken` units: after them, unless the type runs backward. */
static int64_t roll_step(struct maker *maker, int64_t taken)
{
    if (maker->backward)
        return roll(maker->dice, -2 * llabs(taken) - 2, 2 * llabs(taken) + 2);
    return MAX(taken, 0) + (one_in(maker->dice, 3) ? 0 : roll(maker->dice, 1, 5));
}

static void make_dup(struct maker *maker)
{
    MPI_Type_dup(maker->element.type, &maker->map.type);
    typemap_add(&maker->map, &maker->element, 0, 1);
    typemap_say(&maker->map, "dup(");
}

static void make_contiguous(struct maker *maker)
{
    int count = roll_count(maker, 6);
    MPI_Datatype old = maker->element.type, *made = &maker->map.type;
    CONSTRUCT(maker, MPI_Type_contiguous, (count, old, made), (count, old, made));
    typemap_add(&maker->map, &maker->element, 0, count);
    typemap_say(&maker->map, "contiguous(%d,", count);
}

static void make_vector(struct maker *maker)
{
    const struct typemap *element = &maker->element;
    MPI_Datatype old = element->type, *made = &maker->map.type;
    bool in_bytes = one_in(maker->dice, 2);
    int count = roll_count(maker, 8), length = roll_count(maker, 4);
    int64_t stride = in_bytes
                         ? roll_step(maker, length * element->extent / maker->unit) * maker->unit
                         : roll_step(maker, length);
    int64_t step = in_bytes ? stride : stride * element->extent;
#ifdef OPEN_MPI
    /* Open MPI takes a stride of -1 byte to mean "one extent". */
    if (step == -1)
        step = stride = 0;
#endif
    if (in_bytes)
        CONSTRUCT(maker, MPI_Type_create_hvector, (count, length, stride, old, made),
                  (count, length, stride, old, made));
    else
        CONSTRUCT(maker, MPI_Type_vector, (count, length, (int)stride, old, made),
                  (count, length, stride, old, made));
    for (int i = 0; i < count; i++)
        typemap_add(&maker->map, element, i * step, length);
    typemap_say(&maker->map, "%svector(%d,%d,%ld,", in_bytes ? "h" : "", count, length,
                (long)stride);
}

static void make_indexed(struct maker *maker)
{
    const struct typemap *element = &maker->element;
    MPI_Datatype old = element->type, *made = &maker->map.type;
    bool in_bytes = one_in(maker->dice, 2), one_length = one_in(maker->dice, 2);
    bool regular = one_in(maker->dice, 3);
    int count = roll_count(maker, MAX_BLOCKS), length = roll_count(maker, 3);
    struct numbers lengths = {0}, places = {0};
    int64_t place = roll_step(maker, 0), step = 0;
    typemap_say(&maker->map, "%sindexed%s(", in_bytes ? "h" : "", one_length ? "_block" : "");
    for (int i = 0; i < count; i++, place += step) {
        if (!one_length && !regular)
            length = roll_count(maker, 3);
        if (!i || !regular || one_in(maker->dice, 8))
            step = roll_step(maker, in_bytes ? length * element->extent / maker->unit : length);
        set(&lengths, i, length);
        set(&places, i, in_bytes ? place * maker->unit : place);
        typemap_add(&maker->map, element, place * (in_bytes ? maker->unit : element->extent),
                    length);
        typemap_say(&maker->map, "%d@%d,", length, places.ints[i]);
    }
    if (one_length && in_bytes)
        CONSTRUCT(maker, MPI_Type_create_hindexed_block,
                  (count, length, places.addresses, old, made),
                  (count, length, places.counts, old, made));
    else if (one_length)
        CONSTRUCT(maker, MPI_Type_create_indexed_block, (count, length, places.ints, old, made),
                  (count, length, places.counts, old, made));
    else if (in_bytes)
        CONSTRUCT(maker, MPI_Type_create_hindexed,
                  (count, lengths.ints, places.addresses, old, made),
                  (count, lengths.counts, places.counts, old, made));
    else
        CONSTRUCT(maker, MPI_Type_indexed, (count, lengths.ints, places.ints, old, made),
                  (count, lengths.counts, places.counts, old, made));
}

static void make_struct(struct maker *maker)
{
    int count = (int)roll(maker->dice, 1, 4);
    struct typemap others[MAX_BLOCKS] = {0};
    MPI_Datatype types[MAX_BLOCKS], *made = &maker->map.type;
    struct numbers lengths = {0}, places = {0};
    int64_t place = roll_step(maker, 0);
    typemap_say(&maker->map, "struct(");
    for (int i = 0; i < count; i++) {
        const struct typemap *field = &maker->element;
        if (i < count - 1 && !one_in(maker->dice, 4)) {
            struct type_rules rules = maker->rules;
            rules.depth = (int)roll(maker->dice, 0, rules.depth - 1);
            others[i] = typemap_random(maker->dice, rules);
            field = &others[i];
        }
        int length = roll_count(maker, 3);
        types[i] = field->type;
        maker->map.traits |= field->size ? 0 : HAS_EMPTY_FIELD;
        maker->map.traits |= field->traits & HAS_BOUNDS ? HAS_BOUNDED_FIELD : 0;
        set(&lengths, i, length);
        set(&places, i, place * maker->unit);
        typemap_add(&maker->map, field, places.ints[i], length);
        typemap_say(&maker->map, "%d@%d:%s%s", length, places.ints[i],
                    i < count - 1 ? field->text : "", i < count - 1 ? "," : "");
        place += roll_step(maker, ((length - 1) * field->extent + field->high) / maker->unit);
    }
    CONSTRUCT(maker, MPI_Type_create_struct, (count, lengths.ints, places.addresses, types, made),
              (count, lengths.counts, places.counts, types, made));
    for (int i = 0; i < count; i++)
        typemap_free(&others[i]);
}

static void make_resized(struct maker *maker)
{
    const struct typemap *element = &maker->element;
    MPI_Datatype old = element->type, *made = &maker->map.type;
    int64_t low = may(maker, HAS_MOVED_BOUND, 3) ? roll(maker->dice, -4, 4) * maker->unit : 0;
    int64_t extent = MAX(element->high - low, 0) + roll(maker->dice, 0, 4) * maker->unit;
    if (may(maker, HAS_SHORT_EXTENT, 4))
        extent = roll(maker->dice, maker->backward ? -4 : 1, extent / maker->unit) * maker->unit;
#ifdef OPEN_MPI
    if (extent == -1)
        extent = 0;
#endif
    CONSTRUCT(maker, MPI_Type_create_resized, (old, low, extent, made), (old, low, extent, made));
    typemap_add(&maker->map, element, 0, 1);
    maker->map.traits |=
        HAS_BOUNDS | (low ? HAS_MOVED_BOUND : 0) |
        (element->low < low || element->high > low + extent ? HAS_SHORT_EXTENT : 0);
    typemap_say(&maker->map, "resized(%ld,%ld,", (long)low, (long)extent);
}

/* Visits every element of an array in storage order, and adds those whose indexes are all taken. */
static void add_taken(struct maker *maker, int dimensions, const int *sizes, const unsigned *taken,
                      int order)
{
    int elements = 1;
    for (int d = 0; d < dimensions; d++)
        elements *= sizes[d];
    for (int at = 0; at < elements; at++) {
        bool wanted = true;
        for (int i = 0, rest = at; i < dimensions; i++) {
            int d = order == MPI_ORDER_FORTRAN ? i : dimensions - 1 - i;
            wanted = wanted && taken[d] >> rest % sizes[d] & 1;
            rest /= sizes[d];
        }
        if (wanted)
            typemap_add(&maker->map, &maker->element, at * maker->element.extent, 1);
    }
    maker->map.traits |= HAS_BOUNDS | maker->element.traits;
    typemap_say(&maker->map, "%s,", order == MPI_ORDER_C ? "C" : "F");
}

static void make_subarray(struct maker *maker)
{
    MPI_Datatype old = maker->element.type, *made = &maker->map.type;
    int dimensions = (int)roll(maker->dice, 1, MAX_DIMENSIONS);
    int order = one_in(maker->dice, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    struct numbers sizes = {0}, parts = {0}, starts = {0};
    unsigned taken[MAX_DIMENSIONS] = {0};
    typemap_say(&maker->map, "subarray(");
    for (int d = 0; d < dimensions; d++) {
        set(&sizes, d, roll(maker->dice, 1, 6));
        set(&parts, d, roll(maker->dice, 1, sizes.ints[d]));
        set(&starts, d, roll(maker->dice, 0, sizes.ints[d] - parts.ints[d]));
        taken[d] = ((1U << parts.ints[d]) - 1) << starts.ints[d];
        typemap_say(&maker->map, "%d@%d/%d,", parts.ints[d], starts.ints[d], sizes.ints[d]);
    }
    CONSTRUCT(maker, MPI_Type_create_subarray,
              (dimensions, sizes.ints, parts.ints, starts.ints, order, old, made),
              (dimensions, sizes.counts, parts.counts, starts.counts, order, old, made));
    add_taken(maker, dimensions, sizes.ints, taken, order);
}

static void make_darray(struct maker *maker)
{
    static const int kinds[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC,
                                MPI_DISTRIBUTE_CYCLIC};
    MPI_Datatype old = maker->element.type, *made = &maker->map.type;
    int dimensions = (int)roll(maker->dice, 1, MAX_DIMENSIONS), ranks = 1, rank = 0;
    int order = one_in(maker->dice, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    int how[MAX_DIMENSIONS] = {0}, given[MAX_DIMENSIONS] = {0}, grid[MAX_DIMENSIONS] = {0};
    struct numbers sizes = {0};
    unsigned taken[MAX_DIMENSIONS] = {0};
#ifdef OPEN_MPI
    /* Open MPI refuses a darray of empty elements. */
    if (!maker->element.size) {
        make_subarray(maker);
        return;
    }
#endif
    typemap_say(&maker->map, "darray(");
    for (int d = 0; d < dimensions; d++) {
        set(&sizes, d, roll(maker->dice, 1, 18 / dimensions));
        how[d] = PICK(maker->dice, kinds);
        bool cyclic = how[d] == MPI_DISTRIBUTE_CYCLIC, whole = how[d] == MPI_DISTRIBUTE_NONE;
        grid[d] = whole ? 1 : (int)roll(maker->dice, 1, 3);
        int block = cyclic ? 1 : (sizes.ints[d] + grid[d] - 1) / grid[d];
        given[d] = MPI_DISTRIBUTE_DFLT_DARG;
        if (!whole && one_in(maker->dice, 2))
            given[d] = block += (int)roll(maker->dice, 0, 2);
        int place = (int)roll(maker->dice, 0, grid[d] - 1);
        for (int i = 0; i < sizes.ints[d]; i++)
            taken[d] |= (unsigned)(i / block % grid[d] == place) << i;
        rank = rank * grid[d] + place;
        ranks *= grid[d];
        typemap_say(&maker->map, "%d:%s%d:%d/%d,", sizes.ints[d], cyclic ? "cyclic" : "block",
                    block, place, grid[d]);
    }
    CONSTRUCT(maker, MPI_Type_create_darray,
              (ranks, rank, dimensions, sizes.ints, how, given, grid, order, old, made),
              (ranks, rank, dimensions, sizes.counts, how, given, grid, order, old, made));
    add_taken(maker, dimensions, sizes.ints, taken, order);
    maker->map.traits |= HAS_DARRAY;
}

static struct typemap random_leaf(struct dice *dice, MPI_Datatype leaf)
{
    const MPI_Datatype plain[] = {MPI_BYTE, MPI_CHAR,   MPI_SHORT,     MPI_INT,
                                  MPI_2INT, MPI_DOUBLE, MPI_FLOAT_INT, MPI_C_DOUBLE_COMPLEX};
    const MPI_Datatype pairs[] = {MPI_SHORT_INT, MPI_DOUBLE_INT, MPI_LONG_INT, MPI_LONG_DOUBLE_INT};
    if (leaf != MPI_DATATYPE_NULL)
        return typemap_named(leaf);
    if (one_in(dice, 6))
        return typemap_named(PICK(dice, pairs));
    if (!one_in(dice, 10))
        return typemap_named(PICK(dice, plain));
    if (one_in(dice, 3))
        MPI_Type_create_f90_integer((int)roll(dice, 1, 15), &leaf);
    else if (one_in(dice, 2))
        MPI_Type_create_f90_real((int)roll(dice, 1, 15), MPI_UNDEFINED, &leaf);
    else
        MPI_Type_create_f90_complex((int)roll(dice, 1, 15), MPI_UNDEFINED, &leaf);
    struct typemap map = typemap_named(leaf);
    map.traits |= HAS_F90;
    return map;
}

static struct typemap random_derived(struct dice *dice, struct type_rules rules)
{
    static void (*const makers[])(struct maker *) = {
        make_dup,    make_contiguous, make_vector,  make_vector,   make_indexed, make_indexed,
        make_struct, make_resized,    make_resized, make_subarray, make_darray,
    };
    struct maker maker = {.dice = dice, .rules = rules};
    int unit = 1;
    if (rules.leaf != MPI_DATATYPE_NULL)
        MPI_Type_size(rules.leaf, &unit);
    maker.unit = unit;
    maker.large = may(&maker, HAS_LARGE_COUNTS, 4) && MPI_VERSION >= 4;
    maker.backward = may(&maker, HAS_BACKWARD, 4);
    maker.map.traits = (maker.large ? HAS_LARGE_COUNTS : 0) | (maker.backward ? HAS_BACKWARD : 0);
    rules.depth--;
    maker.element = typemap_random(dice, rules);
    typemap_say(&maker.map, "%s", maker.large ? "large:" : "");
    PICK(dice, makers)(&maker);
    typemap_say(&maker.map, "%s)", maker.element.text);
    if (!maker.map.size) /* It may have taken no element, and so none of its traits. */
        typemap_add(&maker.map, &maker.element, 0, 0);
    typemap_commit(&maker.map);
    typemap_free(&maker.element);
    return maker.map;
}

struct typemap typemap_random(struct dice *dice, struct type_rules rules)
{
    for (;;) {
        struct typemap map =
            rules.depth > 0 ? random_derived(dice, rules) : random_leaf(dice, rules.leaf);
        if (!(map.traits & rules.without) && map.count <= MAX_PIECES && map.size <= MAX_SPAN &&
            map.low >= -MAX_SPAN && map.high <= MAX_SPAN && llabs(map.extent) <= MAX_SPAN)
            return map;
        typemap_free(&map);
    }
}
