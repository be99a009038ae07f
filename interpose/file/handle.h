/* What the library knows of one open MPI file.
 *
 * Each part belongs to the module of its name, which sees only that part. The modules that take a
 * whole handle combine them: open, write, fence, sync and close. */
#pragma once

#include "interpose/file/direct.h"
#include "interpose/file/leasing.h"
#include "interpose/file/nodes.h"
#include "interpose/file/orphan.h"
#include "interpose/file/rename_order.h"
#include "interpose/file/report.h"
#include "interpose/file/shared_pointer.h"
#include "interpose/file/staging.h"
#include "interpose/file/view.h"
#include "interpose/order/fence_rule.h"
#include "interpose/order/handle_state.h"

#include <sys/queue.h>

/* Room for one window of the file. */
struct canvas {
    struct wanted wanted;
    char bytes[WANTED_WIDEST];
};

struct handle {
    /* These do not change between the open and the close. */
    LIST_ENTRY(handle) listed;
    MPI_File mpi;
    int amode;
    enum handle_state state;
    enum reason reason; /* why it is not staged */
    bool multi_node;    /* its ranks are on several nodes, whether or not it is staged */
    MPI_Group group;    /* it outlives the communicator that the program gave */
    struct domains domains;

    /* Held for all that follows. Released while waiting for other ranks, and while MPI works. */
    pthread_mutex_t lock;
    struct settings settings;
    struct team team;
    struct pfs_file file;
    struct staging staging;
    struct direct direct;
    struct nodes nodes;
    struct leasing leasing;
    struct mark mark;
    struct orphan_watch orphan;
    struct rename_order renames;
    struct fence_cost fence_cost;
    struct waiting waiting;
    struct place unseen_spool; /* see daemons_fence */
    uint64_t posix_refreshed;  /* refresh_news when a guard last refreshed the mount */
    struct tally tally;
    struct canvas *canvas; /* see handle_canvas */
    char *sieve_image;     /* NULL until the first sieve */
    bool sieving_refused;  /* by a hint */

    /* These belong to interpose/calls. */
    struct view view;
    struct split split;
    bool shared_is_behind; /* MPI's shared pointer is; the same on all ranks */
    struct shared_pointer shared_pointer;
    bool atomic;
    uint64_t collective_edges; /* one more as a collective write begins, and as it ends */
    bool timed;                /* somebody reads the report */
    char *gathered;            /* for a buffer with gaps; NULL until there is one */
};

/* NULL unless the handle is attached or staged. */
static inline struct board *handle_board(const struct handle *handle)
{
    return handle->staging.link.board;
}

static inline bool handle_stages_on_several_nodes(const struct handle *handle)
{
    return handle->state == HANDLE_STAGED && handle->team.nodes > 1;
}

/* Locked, and HANDLE_OPENING. NULL if out of memory. */
struct handle *handle_new(MPI_Comm comm, const char *name, int amode);
/* Checks the move, and that the handle has what the new state needs. A watched handle gives up its
 * descriptors and communicators only in handle_release. */
int handle_move(struct handle *handle, enum handle_state to, struct error *error);
/* Allocates it at the first call. NULL if out of memory. */
struct canvas *handle_canvas(struct handle *handle);
/* And its log. */
void handle_close_descriptors(struct handle *handle);
/* The same, and its communicators. */
void handle_release(struct handle *handle);
/* Takes it locked and not listed. */
void handle_free(struct handle *handle);

/* Says what went wrong with the file. Returns the MPI error class. */
int handle_fail(const struct handle *handle, const struct error *error);
/* The same for an error that all ranks have. Collective. */
int handle_fail_together(struct handle *handle, const struct error *error);
