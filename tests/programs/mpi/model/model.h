/* The state of one seed. Every rank rolls the same dice and plays every rank's part in its own copy
 * of the model, so the ranks exchange nothing that could order their calls by accident. */
#pragma once

#include "tests/programs/mpi/model/typemap.h"

enum { MAX_RANKS = 16, HANDLES = 2, BYSTANDERS = 4, PATH_SIZE = 64, NOBODY = -1 };

/* The file as it should be. */
struct image {
    unsigned char *bytes;
    unsigned char *states;
    int64_t size;
};

struct view {
    int64_t displacement;
    MPI_Datatype etype;
    int64_t etype_size;
    struct typemap filetype;
};

/* One MPI_File on each rank that has a leader. Ranks with the same leader opened it together. */
struct handle {
    bool open;
    MPI_File file;
    int leader[MAX_RANKS];
    bool spans_world;
    int mode;
    bool disabled;
    bool unsieved; /* its reads */
    bool local_sync;
    bool needs_syncs; /* around independent writes */
    bool atomic;
    bool external;
    bool has_view;
    bool pointer_reset; /* the shared one, by another handle's open */
    bool same_views;
    struct view views[MAX_RANKS];
    int64_t pointer[MAX_RANKS];
    int64_t shared[MAX_RANKS]; /* by leader */
};

/* The span of an access that other ranks may not have seen yet. */
struct touch {
    int rank;
    bool writes;
    int64_t low;
    int64_t high;
};

/* Another file, which must stay as it was written. */
struct bystander {
    char path[PATH_SIZE];
    struct image image;
};

struct model {
    int rank;
    int ranks;
    int nodes;
    bool native; /* Spillway is not loaded */
    bool bids;
    const char *left_out;

    long seed;
    struct dice dice;
    char path[PATH_SIZE];
    bool must_defer; /* the next opens get the hints that let a rename be deferred */
    bool unlinked;   /* so only its open handles reach it */
    struct bystander bystanders[BYSTANDERS];
    int bystander_count;
    int64_t limit; /* of the file's size */
    bool big;
    struct image image;
    struct handle handles[HANDLES];
    struct touch touches[8 * MAX_RANKS];
    int touch_count;
    int64_t settled_size; /* what every rank knows the size to be at least */
};

static inline bool takes_part(const struct model *model, const struct handle *handle)
{
    return handle->leader[model->rank] != NOBODY;
}

/* model.c */
bool plays_group(const struct model *model, const char *group);

/* trace.c */
void trace_start(int rank, long seed, bool echo);
void trace(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail(const char *format, ...) PRINTF_LIKE(1);
void check_call(int code, const char *call);
void check_equal(int64_t got, int64_t expected, const char *what);
#define MUST(call) check_call(call, #call)

/* image.c */
void image_start(struct image *image, int64_t limit);
void image_end(struct image *image);
/* The bytes depend on `salt` and the offset alone, so that concurrent writes may overlap. */
#define SALT_OF_ZEROS UINT64_MAX
void image_write(struct image *image, struct piece piece, uint64_t salt);
/* MPI may put anything into the holes of this span. */
void image_blur(struct image *image, int64_t low, int64_t high);
void image_resize(struct image *image, int64_t size);
/* `known` gets 0xFF for each byte that a read must return, else 0. */
void image_read(const struct image *image, struct piece piece, unsigned char *bytes,
                unsigned char *known);
void image_store(const struct image *image, const char *path);
struct image image_load(const char *path);
void image_compare(const struct image *image, const char *path);
/* The same by raw system calls, which wait for nothing that is pending. */
void image_compare_unguarded(const struct image *image, const char *path);

/* order.c */
void barrier(struct model *model);
/* Puts a barrier before these accesses if they need one, and now and then if they do not. */
void order_before(struct model *model, struct touch *touches, int count, bool call_orders);
void sync_handle(struct model *model, struct handle *handle);
void sync_barrier_sync(struct model *model);

/* views.c */
void views_reset(struct model *model, struct handle *handle);
void views_free(struct model *model, struct handle *handle);
int64_t view_bytes_below(const struct view *view, int64_t offset);
/* The pieces of the file behind `size` bytes of the view, from its byte number `from`. */
struct typemap view_pieces(const struct view *view, int64_t from, int64_t size);

/* handles.c */
void open_handle(struct model *model, struct handle *handle, bool create);
void close_handle(struct model *model, struct handle *handle);

/* names.c */
/* Call with all handles closed. If the file was unlinked, the model goes on with an empty one,
 * which the caller must create. */
bool forget_unlinked(struct model *model);
/* Rolls no dice. Every other seed has rename = defer throughout. */
void hint_deferral(const struct model *model, MPI_Info info);
/* Has a random rank rename the file, or with no `to` unlink it. */
void move(struct model *model, const char *from, const char *to);
/* Also deletes them. */
void check_bystanders(struct model *model);

/* restart.c */
void restart_leave(struct model *model);
void restart_resume(struct model *model, bool in_copy);

/* The steps. One that does not suit the handle's state does nothing. */
void step_access(struct model *model, struct handle *handle);
void step_set_view(struct model *model, struct handle *handle);
void step_seek(struct model *model, struct handle *handle);
void step_seek_shared(struct model *model, struct handle *handle);
void step_get_size(struct model *model, struct handle *handle);
void step_resize(struct model *model, struct handle *handle);
void step_sync(struct model *model, struct handle *handle);
void step_atomicity(struct model *model, struct handle *handle);
void step_inquire(struct model *model, struct handle *handle);
void step_set_info(struct model *model, struct handle *handle);
void step_reopen(struct model *model, struct handle *handle);
void step_second_handle(struct model *model, struct handle *handle);
void step_rename(struct model *model, struct handle *handle);
void step_unlink(struct model *model, struct handle *handle);
void step_copy(struct model *model, struct handle *handle);
void step_rotate(struct model *model, struct handle *handle);
void check_pointer(const struct model *model, const struct handle *handle);
