/* Decodes datatypes and remembers the results.
 *
 * Named types never go away, so a table keyed by handle serves them without a lock or an MPI call.
 * The handle of a derived type is reused once it is freed, so its layout hangs on the type itself,
 * as an attribute. A program that uses only the Sessions model may shut MPI down and start it
 * again, which voids keyvals with no notice; its derived types are decoded at each use. */
#include "interpose/types/datatype.h"

#include "interpose/types/datatype_recipe.h"
#include "interpose/types/layout_build.h"

#include <pthread.h>
#include <stdlib.h>

/* An MPI library names fewer than a hundred types. */
enum { NAMED_BITS = 9, NAMED_SLOTS = 1 << NAMED_BITS };

/* A slot is filled once: the type first, then the layout. */
static struct named {
    MPI_Datatype type;
    struct layout *_Atomic layout;
} named[NAMED_SLOTS];
static int named_count;
static atomic_int keyval = MPI_KEYVAL_INVALID;
/* Held to remember a layout, never to look one up. */
static pthread_mutex_t remember_lock = PTHREAD_MUTEX_INITIALIZER;

/* The type's slot and layout, or else the empty slot where it belongs and NULL. */
static struct layout *find_named(MPI_Datatype type, struct named **slot)
{
    size_t at = (uint64_t)(uintptr_t)type * UINT64_C(0x9e3779b97f4a7c15) >> (64 - NAMED_BITS);
    for (;; at = (at + 1) % NAMED_SLOTS) {
        *slot = &named[at];
        struct layout *layout = atomic_load_explicit(&named[at].layout, memory_order_acquire);
        if (!layout || named[at].type == type)
            return layout;
    }
}

/* Asking MPI about a bad handle would raise the error on a communicator, not on the file. */
static bool may_be_a_type(MPI_Datatype type)
{
#if defined(MPICH_VERSION) && !defined(MPI_ABI_VERSION)
    /* The top two bits say where the object lives, with 0 for nowhere; the next four, its kind. */
    unsigned bits = (unsigned)type;
    return bits >> 30 && (bits >> 26 & 15) == ((unsigned)MPI_DATATYPE_NULL >> 26 & 15);
#else
    return type && type != MPI_DATATYPE_NULL;
#endif
}

static bool world_has_ended(void)
{
    int finalized;
    return PMPI_Finalized(&finalized) != MPI_SUCCESS || finalized;
}

struct layout *datatype_cached(MPI_Datatype type)
{
    struct named *slot;
    struct layout *layout = find_named(type, &slot);
    if (layout)
        return layout;
    int key = atomic_load_explicit(&keyval, memory_order_acquire), found;
    if (key == MPI_KEYVAL_INVALID || !may_be_a_type(type) || world_has_ended() ||
        PMPI_Type_get_attr(type, key, &layout, &found) != MPI_SUCCESS || !found)
        return NULL;
    return layout_retain(layout);
}

static int share_with_duplicate(MPI_Datatype type, int key, void *state, void *layout, void *copy,
                                int *copied)
{
    (void)type, (void)key, (void)state;
    *(void **)copy = layout_retain(layout);
    *copied = 1;
    return MPI_SUCCESS;
}

static int forget(MPI_Datatype type, int key, void *layout, void *state)
{
    (void)type, (void)key, (void)state;
    layout_release(layout);
    return MPI_SUCCESS;
}

static void remember_named(MPI_Datatype type, struct layout *layout)
{
    struct named *slot;
    if (find_named(type, &slot) || named_count == NAMED_SLOTS / 2)
        return;
    named_count++;
    layout_make_permanent(layout);
    slot->type = type;
    atomic_store_explicit(&slot->layout, layout, memory_order_release);
}

static void remember_derived(MPI_Datatype type, struct layout *layout)
{
    int key = keyval, started, found;
    void *present;
    if (PMPI_Initialized(&started) != MPI_SUCCESS || !started || world_has_ended())
        return;
    if (key == MPI_KEYVAL_INVALID) {
        if (PMPI_Type_create_keyval(share_with_duplicate, forget, &key, NULL) != MPI_SUCCESS)
            return;
        keyval = key;
    }
    /* Replacing a layout would free it under a thread that has just looked it up. */
    if (PMPI_Type_get_attr(type, key, &present, &found) != MPI_SUCCESS || found)
        return;
    if (PMPI_Type_set_attr(type, key, layout_retain(layout)) != MPI_SUCCESS)
        layout_release(layout);
}

static void remember(const struct recipe *recipe, struct layout *layout)
{
    pthread_mutex_lock(&remember_lock);
    if (recipe->combiner == MPI_COMBINER_NAMED)
        remember_named(recipe->type, layout);
    else
        remember_derived(recipe->type, layout);
    pthread_mutex_unlock(&remember_lock);
}

/* A type whose elements are being decoded. The stack is on the heap because a program may nest any
 * number of levels that fold away. */
struct frame {
    struct frame *outer;
    struct recipe recipe;
    MPI_Count decoded;
};

static struct frame *pop(struct frame *frame)
{
    struct frame *outer = frame->outer;
    recipe_free(&frame->recipe);
    free(frame);
    return outer;
}

static bool push(struct frame **top, MPI_Datatype type)
{
    struct frame *frame = calloc(1, sizeof(*frame));
    if (!frame)
        return false;
    frame->outer = *top;
    *top = frame;
    return recipe_read(&frame->recipe, type);
}

/* The frame's next element, if it needs no decoding. */
static struct layout *known_element(const struct frame *frame)
{
    const struct recipe *recipe = &frame->recipe;
    MPI_Count at = frame->decoded;
    if (at && recipe->types[at] == recipe->types[at - 1])
        return layout_retain(recipe->elements[at - 1]);
    return datatype_cached(recipe->types[at]);
}

static struct layout *decode(MPI_Datatype type)
{
    struct frame *top = NULL;
    bool going = push(&top, type);
    while (going) {
        struct layout *layout;
        if (top->decoded < top->recipe.type_count) {
            layout = known_element(top);
            if (!layout) {
                going = push(&top, top->recipe.types[top->decoded]);
                continue;
            }
        } else {
            layout = recipe_layout(&top->recipe);
            if (!layout)
                break;
            /* An inner type may be uncommitted, and callers take a cached type for a usable one. */
            if (!top->outer || top->recipe.combiner == MPI_COMBINER_NAMED)
                remember(&top->recipe, layout);
            top = pop(top);
            if (!top)
                return layout;
        }
        top->recipe.elements[top->decoded++] = layout;
    }
    while (top)
        top = pop(top);
    return NULL;
}

struct layout *datatype_layout(MPI_Datatype type)
{
    struct layout *layout = datatype_cached(type);
    return layout || !may_be_a_type(type) ? layout : decode(type);
}
