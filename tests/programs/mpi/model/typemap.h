/* An MPI datatype beside its type map, spelt out piece by piece from the standard's definitions.
 * It shares nothing with the product's walker. Only bounds are taken from MPI. */
#pragma once

#include "tests/programs/mpi/model/dice.h"

#include <mpi.h>

struct piece {
    int64_t offset;
    int64_t length;
};

/* What a type contains, at any depth. */
enum trait {
    HAS_LARGE_COUNTS = 1 << 0, /* made by a `_c` constructor */
    HAS_EMPTY_BLOCK = 1 << 1,  /* a count or length of 0, or an empty element */
    HAS_BACKWARD = 1 << 2,     /* strides or displacements that may fall, repeat or be negative */
    HAS_PAIR = 1 << 3,         /* a padded pair type */
    HAS_F90 = 1 << 4,
    HAS_MOVED_BOUND = 1 << 5,  /* resized to a lower bound that is not 0 */
    HAS_SHORT_EXTENT = 1 << 6, /* resized so that data lies outside the bounds */
    HAS_DARRAY = 1 << 7,
    HAS_NESTED_RESIZE = 1 << 8, /* an element with bounds of its own: resized, subarray, darray */
    HAS_NESTED_GAP = 1 << 9,    /* an element that does not start at 0 */
    HAS_NESTING = 1 << 10,      /* an element that is not predefined */
    HAS_BOUNDS = 1 << 11,       /* resized, subarray or darray */
    HAS_EMPTY_FIELD = 1 << 12,  /* a struct with a member of an empty type */
    HAS_NEGATIVE_EXTENT = 1 << 13,
    HAS_NEGATIVE_OFFSET = 1 << 14,
    HAS_NESTED_EMPTY = 1 << 15, /* both nesting and an empty block */
    HAS_EMPTY_TYPE = 1 << 16,
    HAS_BOUNDED_FIELD = 1 << 17, /* a struct with a member that has bounds of its own */
};

struct typemap {
    MPI_Datatype type;
    bool derived;
    unsigned traits;
    int64_t size;
    int64_t extent;
    int64_t low; /* of the data */
    int64_t high;
    struct piece *pieces;
    int64_t count;
    char *text; /* how it was made */
};

void *must_allocate(void *old, int64_t size);

struct typemap typemap_named(MPI_Datatype type);
void typemap_add_piece(struct typemap *map, int64_t offset, int64_t length);
/* Appends `count` copies of the element, one extent apart. */
void typemap_add(struct typemap *map, const struct typemap *element, int64_t offset, int64_t count);
void typemap_say(struct typemap *map, const char *format, ...) PRINTF_LIKE(2);
/* Once `type` is made: commits it and learns its extent. */
void typemap_commit(struct typemap *map);
void typemap_free(struct typemap *map);

/* Whether it may be a filetype: no offset is negative, and any number of copies ascend. */
bool typemap_ascends(const struct typemap *map);
/* Whether `copies` copies select no byte twice, so that a read may fill them. */
bool typemap_is_disjoint(const struct typemap *map, int64_t copies);

struct type_rules {
    MPI_Datatype leaf; /* MPI_DATATYPE_NULL for any mixture */
    int depth;
    unsigned without; /* traits */
};

/* A committed type, possibly empty, of at most some thousand pieces. */
struct typemap typemap_random(struct dice *dice, struct type_rules rules);
/* `count` blocks of `length` leaves, `stride` leaves apart, with an extent of `count` strides. */
struct typemap typemap_strided(MPI_Datatype leaf, int count, int length, int stride);
/* The same bytes, moved to an absolute address, for use with MPI_BOTTOM. */
struct typemap typemap_at_address(const struct typemap *map, const void *address, int copies);
