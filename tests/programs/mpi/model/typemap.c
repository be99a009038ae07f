#include "tests/programs/mpi/model/typemap.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *must_allocate(void *old, int64_t size)
{
    void *memory = realloc(old, (size_t)MAX(size, 1));
    if (!memory) {
        perror("realloc");
        abort();
    }
    return memory;
}

void typemap_say(struct typemap *map, const char *format, ...)
{
    char *more;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&more, format, arguments);
    va_end(arguments);
    if (length < 0)
        abort();
    size_t had = map->text ? strlen(map->text) : 0;
    map->text = must_allocate(map->text, (int64_t)had + length + 1);
    memcpy(map->text + had, more, (size_t)length + 1);
    free(more);
}

void typemap_add_piece(struct typemap *map, int64_t offset, int64_t length)
{
    map->low = map->size ? MIN(map->low, offset) : offset;
    map->high = map->size ? MAX(map->high, offset + length) : offset + length;
    map->size += length;
    if (map->pieces) {
        struct piece *last = &map->pieces[map->count - 1];
        if (last->offset + last->length == offset) {
            last->length += length;
            return;
        }
    }
    /* The room doubles at each power of two. */
    if (!map->pieces || !(map->count & (map->count - 1)))
        map->pieces =
            must_allocate(map->pieces, (2 * map->count + 1) * (int64_t)sizeof(struct piece));
    map->pieces[map->count++] = (struct piece){offset, length};
}

void typemap_add(struct typemap *map, const struct typemap *element, int64_t offset, int64_t count)
{
    map->traits |= element->traits | (count && element->size ? 0 : HAS_EMPTY_BLOCK) |
                   (element->derived ? HAS_NESTING : 0) |
                   (element->traits & HAS_BOUNDS ? HAS_NESTED_RESIZE : 0) |
                   (element->low ? HAS_NESTED_GAP : 0);
    if (count && element->count == 1 && element->size == element->extent) {
        typemap_add_piece(map, offset + element->low, count * element->size);
        return;
    }
    for (int64_t copy = 0; copy < count; copy++)
        for (int64_t i = 0; i < element->count; i++)
            typemap_add_piece(map, offset + copy * element->extent + element->pieces[i].offset,
                              element->pieces[i].length);
}

static void learn_extent(struct typemap *map)
{
    MPI_Aint low, extent;
    MPI_Type_get_extent(map->type, &low, &extent);
    map->extent = extent;
}

struct typemap typemap_named(MPI_Datatype type)
{
    struct short_int {
        short value;
        int index;
    };
    struct typemap map = {.type = type};
    char name[MPI_MAX_OBJECT_NAME];
    int size, length;
    MPI_Type_size(type, &size);
    MPI_Type_get_name(type, name, &length);
    typemap_say(&map, "%s", length ? name : "F90");
    learn_extent(&map);
    if (type == MPI_SHORT_INT) {
        typemap_add_piece(&map, 0, sizeof(short));
        typemap_add_piece(&map, offsetof(struct short_int, index), sizeof(int));
    } else {
        typemap_add_piece(&map, 0, size);
    }
    if (map.size != map.extent)
        map.traits = HAS_PAIR;
    return map;
}

void typemap_commit(struct typemap *map)
{
    MPI_Type_commit(&map->type);
    map->derived = true;
    if (!map->size)
        map->traits |= HAS_EMPTY_BLOCK | HAS_EMPTY_TYPE;
    learn_extent(map);
    if (map->extent < 0)
        map->traits |= HAS_NEGATIVE_EXTENT;
    if (map->low < 0)
        map->traits |= HAS_NEGATIVE_OFFSET;
    if (map->traits & HAS_NESTING && map->traits & HAS_EMPTY_BLOCK)
        map->traits |= HAS_NESTED_EMPTY;
}

void typemap_free(struct typemap *map)
{
    if (map->derived)
        MPI_Type_free(&map->type);
    free(map->pieces);
    free(map->text);
    *map = (struct typemap){0};
}

static bool pieces_ascend(const struct piece *pieces, int64_t count)
{
    for (int64_t i = 1; i < count; i++)
        if (pieces[i].offset < pieces[i - 1].offset + pieces[i - 1].length)
            return false;
    return true;
}

bool typemap_ascends(const struct typemap *map)
{
    return map->low >= 0 && map->high - map->low <= map->extent &&
           pieces_ascend(map->pieces, map->count);
}

static int by_offset(const void *left, const void *right)
{
    const struct piece *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

bool typemap_is_disjoint(const struct typemap *map, int64_t copies)
{
    struct typemap all = {0};
    typemap_add(&all, map, 0, map->high - map->low <= map->extent ? 1 : copies);
    if (all.count)
        qsort(all.pieces, (size_t)all.count, sizeof(all.pieces[0]), by_offset);
    bool disjoint = pieces_ascend(all.pieces, all.count);
    typemap_free(&all);
    return disjoint;
}

struct typemap typemap_strided(MPI_Datatype leaf, int count, int length, int stride)
{
    struct typemap map = {.traits = HAS_BOUNDS}, element = typemap_named(leaf);
    MPI_Datatype vector;
    MPI_Type_vector(count, length, stride, leaf, &vector);
    MPI_Type_create_resized(vector, 0, element.extent * count * stride, &map.type);
    MPI_Type_free(&vector);
    for (int i = 0; i < count; i++)
        typemap_add(&map, &element, element.extent * i * stride, length);
    typemap_commit(&map);
    typemap_say(&map, "resized(0,%ld,vector(%d,%d,%d,%s))", (long)map.extent, count, length, stride,
                element.text);
    typemap_free(&element);
    return map;
}

struct typemap typemap_at_address(const struct typemap *map, const void *address, int copies)
{
    struct typemap moved = {0};
    MPI_Aint place;
    MPI_Get_address(address, &place);
    MPI_Type_create_hindexed(1, &copies, &place, map->type, &moved.type);
    typemap_add(&moved, map, place, copies);
    typemap_commit(&moved);
    typemap_say(&moved, "hindexed(%d@ADDRESS,%s)", copies, map->text);
    return moved;
}
