/* What the library knows of each open MPI file. */
#pragma once

#include "common/format/entry.h"
#include "common/format/log.h"
#include "common/ipc/client.h"
#include "common/ledger/wait.h"
#include "interpose/file/report.h"
#include "interpose/mpi/team.h"
#include "interpose/order/pending.h"
#include "interpose/types/layout.h"

#include <sys/queue.h>

enum handle_kind {
    /* MPI does all the work, once whatever other handles have pending is drained. */
    HANDLE_WATCHED,
    /* The library writes exact extents to the target, since another open's drains may land between
     * them. */
    HANDLE_DIRECT,
    HANDLE_STAGED,
};

struct view {
    int64_t displacement, etype_size;
    struct layout *layout; /* NULL if the filetype could not be decoded */
    bool native;           /* the data representation */
};

/* The handle's log, and its connection to the daemon. */
struct link {
    struct client client;
    uint64_t entry;
    uint32_t number; /* of the slot */
    uint32_t leader; /* the slot of this node's first rank */
    struct board *board;
    struct slot *slot;
    bool prefetching; /* a SEGMENT request is unanswered */
    struct {
        int fd;
        int64_t size;
    } ahead; /* its answer */
};

struct writer {
    int fd; /* of the segment at the tail, or -1 */
    int64_t size, next_size;
    uint64_t generation;
    union {
        struct segment_header header;
        char room[SEGMENT_HEADER_SIZE];
    } lead;
    char *mapping;
    bool may_map, asked_ahead;
    int refusal; /* why it got no segment, and for how long it will not ask again */
    int64_t refused_until_ms;
};

/* A split collective between its beginning and its end. */
struct split {
    unsigned traits; /* of the call that began it; 0 if none is under way */
    bool ours;       /* MPI knows nothing of it */
    int64_t bytes;
};

/* A wait that the user may need to be told of. */
struct waiting {
    const char *what; /* NULL outside a wait */
    bool together;    /* the whole team is in it */
    int64_t began_ms, told_ms, surveyed_ms;
    int64_t base_ms, base_bytes;
    struct ledger_wait survey;
};

struct handle {
    LIST_ENTRY(handle) listed;
    MPI_File file;
    int amode;
    enum handle_kind kind;
    enum reason reason; /* why it is not staged */
    bool wide;          /* its ranks are on several nodes, whether or not it is staged */
    /* Held for all that follows. Released while waiting for other ranks, and while MPI works. */
    pthread_mutex_t lock;
    struct settings settings;
    struct team team;
    MPI_Group group; /* it outlives the communicator that the program gave */

    char path[PATH_MAX];  /* resolved */
    char alias[PATH_MAX]; /* as the program named it, made absolute */
    uint64_t device, inode;
    int target;                /* -1 if watched */
    int64_t file_system;       /* its magic number; 0 until that is needed */
    _Atomic int64_t seen_size; /* this node's mount knows that the file is at least so long */
    struct ledger_location location;
    uint64_t open_id;
    int64_t domain_size;
    bool marked;     /* the ledger says that an earlier open's data is missing */
    uint64_t tiling; /* then: a sum over the ends of all written extents */

    struct view view;
    MPI_Offset pointer; /* the individual one, in etypes; MPI's own is not used */
    bool atomic;
    struct split split;
    bool dirty, forwarded; /* since the last sync, it was written directly, or by MPI */
    int flush_failure;     /* errno value */
    char *gathered;

    struct place unseen; /* its spool, while that has no folder to watch; else the path is empty */
    struct link link;
    struct writer writer;
    uint64_t barriers, calls;

    struct pending_map map;
    struct spread *spread; /* buffers for collective writes on several nodes */

    struct {
        int count;
        int64_t since_ns, waited_ns;
    } fences;
    struct waiting waiting;
    struct tally tally;
    bool timed; /* somebody reads the report */
};

static inline bool handle_is_spread(const struct handle *handle)
{
    return handle->kind == HANDLE_STAGED && handle->team.nodes > 1;
}

/* Locked. NULL if out of memory. */
struct handle *handle_new(MPI_Comm comm, int amode);
/* Closes its log and the target, leaving a watched handle. */
void handle_strip(struct handle *handle);
/* Takes it locked and not enlisted. */
void handle_free(struct handle *handle);

/* The caller of these two holds no lock. */
void handle_enlist(struct handle *handle);
void handle_delist(struct handle *handle);
/* NULL for a file that the library does not know. */
struct handle *handle_find(MPI_File file);

/* Calls `visit`, with that handle locked, for each staged handle of this process on the same file
 * as `handle`, or with NULL for each handle at all. Stops at, and returns, a result other than 0.
 */
int handle_each(const struct handle *handle, int (*visit)(struct handle *other, void *context),
                void *context);
/* Whether `handle` is on several nodes, and has a process that `other` lacks. That process could
 * not learn what `other` has pending. */
bool handle_is_wider(const struct handle *handle, const struct handle *other);
/* Whether this process has the file open through another handle of that sort. */
enum sibling { SIBLING_ANY, SIBLING_WIDER, SIBLING_UNSTAGED_WRITER, SIBLING_UNSTAGED_TEAM };
bool handle_has_sibling(const struct handle *handle, enum sibling sort);
/* Tells all of this process's handles on the file that it may be no longer than `size`. The caller
 * holds no lock. */
void handle_note_cut(const struct handle *handle, int64_t size);
/* How many handles of this process are staged on several nodes, and how many own communicators. */
int handles_spread(void);
int handles_with_comms(void);

/* Says what went wrong with the file. Returns the MPI error class. */
int handle_fail(const struct handle *handle, const struct error *error);
/* The same for an error that all ranks have. Collective. */
int handle_fail_together(struct handle *handle, const struct error *error);
