/* MPI opens the file first, so that its own errors and its choice of file stand. Then the ranks go
 * through these steps, agreeing after each, and fall back to an unstaged handle if one fails:
 *
 *   find the file -> reach a daemon -> attach -> make the ledger -> activate
 *
 * Attaching comes before the ledger. The daemon then tells which of several racing opens on a node
 * makes it, and removes it if that rank dies. */
#include "interpose/calls/serve.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ledger/claim.h"
#include "interpose/file/admit.h"
#include "interpose/file/collective.h"
#include "interpose/file/daemons.h"
#include "interpose/file/early.h"
#include "interpose/file/fence.h"
#include "interpose/file/hints.h"
#include "interpose/file/link.h"
#include "interpose/mpi/names.h"
#include "interpose/types/datatype.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

/* MPICH has about 2,000 communicators to give out, and the program's needs come first. */
enum { MOST_COMMUNICATORS = 384 };

struct opening {
    struct handle *handle;
    struct stat status;
    uint64_t node_id;
    bool writes;            /* the mode allows it */
    bool can_write;         /* and every rank has its own descriptor for that */
    bool has_wider_sibling; /* on some rank */
    struct error obstacle;  /* what keeps the file from being staged */
};

/* Names the file and its directory. Opens it for writing only where the library may need that. */
static int find_file(struct opening *opening, const char *name, struct error *error)
{
    struct handle *handle = opening->handle;
    struct rlimit limit;
    char directory[PATH_MAX];
    int fd = opening->writes ? open(name, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (opening->writes && fd < 0)
        error_system(error, "cannot open it");
    handle->target = fd >= 0 ? fd : open(name, O_PATH | O_CLOEXEC);
    if (handle->target < 0 || fstat(handle->target, &opening->status) < 0 ||
        sys_path_of(handle->target, handle->path) < 0)
        return error_system(error, "cannot find it");
    if (!S_ISREG(opening->status.st_mode) || opening->status.st_nlink == 0)
        return error_set(error, ENOTSUP, "it is not a regular file");
    handle->device = opening->status.st_dev;
    handle->inode = opening->status.st_ino;
    const char *base = strrchr(handle->path, '/') + 1;
    text_copy(directory, (size_t)(base - handle->path) + 1, handle->path);
    ledger_name(base, handle->location.name);
    handle->location.directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (handle->location.directory < 0)
        return error_system(error, "cannot open its directory");
    opening->can_write = fd >= 0 && handles_with_comms() < MOST_COMMUNICATORS &&
                         (getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)fd < limit.rlim_cur / 2);
    if (fd >= 0 && !opening->can_write)
        return error_set(error, EMFILE, "the program has too many files open");
    if (opening->status.st_nlink > 1)
        return error_set(error, EMLINK, "it has several hard links");
    return error->code ? -1 : 0;
}

static void find_daemon(struct opening *opening, bool staging)
{
    struct handle *handle = opening->handle;
    struct place place;
    struct error error;
    if (place_choose(&handle->settings, &place, &error) == 0) {
        opening->node_id =
            staging ? link_connect(handle, &place, &error)
                    : watch_place(&place, handle->settings.timeout_ms, handle->settings.cache);
        if (!opening->node_id && !handle->settings.cache && !place.service)
            handle->unseen = place;
    }
    if (staging && !opening->node_id) {
        char host[HOST_SIZE];
        sys_host_name(host);
        opening->obstacle = error;
        error_wrap(&opening->obstacle, "on %s", host);
    }
}

/* Returns whether the file can be staged; or -1 if an earlier close of it has failed. */
static int compare_notes(struct opening *opening, struct error *failure)
{
    struct handle *handle = opening->handle;
    int64_t inode = (int64_t)(handle->inode & INT64_MAX);
    int64_t node = (int64_t)(opening->node_id >> 1);
    int64_t notes[] = {inode,
                       -inode,
                       node,
                       -node,
                       !opening->can_write,
                       opening->obstacle.code != 0,
                       failure->code != 0,
                       handle_has_sibling(handle, SIBLING_WIDER)};
    team_reduce(&handle->team, notes, COUNT_OF(notes), MPI_MAX);
    handle->wide = notes[2] != -notes[3];
    opening->can_write = !notes[4];
    opening->has_wider_sibling = notes[7];
    if (notes[6])
        return team_agree(&handle->team, failure);
    if (notes[5])
        (void)team_agree(&handle->team, &opening->obstacle);
    else if (notes[0] != -notes[1])
        error_set(&opening->obstacle, EXDEV, "its name leads to another file on some ranks");
    return !opening->obstacle.code;
}

/* Returns whether the file was already open on this node; or -1. */
static int attach(struct opening *opening)
{
    struct handle *handle = opening->handle;
    struct team *team = &handle->team;
    struct error *error = &opening->obstacle;
    struct message request, reply;
    struct {
        uint64_t entry, open_id, slot, joined;
    } leader = {0};
    if (handle->wide && (!team_split(team, opening->node_id) || !spread_init(handle)))
        error_set(error, ENOMEM, "out of memory");
    message_init(&request, team->node_rank == 0 ? MESSAGE_ATTACH : MESSAGE_JOIN);
    request.flags = (handle->settings.flush == FLUSH_ONCLOSE ? FLAG_ONCLOSE : 0) |
                    (handle->settings.discard ? 0 : FLAG_KEEP) |
                    (handle->settings.close == CLOSE_WAIT ? 0 : FLAG_EARLY);
    request.attach = (struct attach_request){.open_id = handle->open_id,
                                             .device = handle->device,
                                             .inode = handle->inode,
                                             .size = opening->status.st_size,
                                             .mtime_ns = timespec_ns(opening->status.st_mtim),
                                             .timeout_ms = handle->settings.timeout_ms,
                                             .domain_size = handle->domain_size,
                                             .node = team->node,
                                             .nodes = team->nodes};
    text_copy(request.attach.job, sizeof request.attach.job, sys_job_id());
    text_copy(request.text, sizeof request.text, handle->path);
    if (team->node_rank == 0 && !error->code && link_attach(handle, &request, &reply, error) == 0) {
        leader.entry = reply.entry;
        leader.open_id = reply.attach.open_id;
        leader.slot = reply.slot;
        leader.joined = reply.flags & FLAG_JOINED;
    }
    team_broadcast_in_node(team, &leader, sizeof leader);
    request.entry = leader.entry;
    if (team->node_rank != 0 && leader.entry && !error->code)
        (void)link_attach(handle, &request, &reply, error);
    if (handle->link.slot) {
        handle->link.leader = (uint32_t)leader.slot;
        handle->open_id = leader.open_id;
    }
    return team_agree(team, error) < 0 ? -1 : leader.joined != 0;
}

static void detach(struct handle *handle)
{
    struct error ignored;
    if (handle->link.board && handle->link.client.socket >= 0)
        (void)link_request(handle, MESSAGE_CLOSE, FLAG_NO_WAIT, &ignored);
    link_close(handle);
    spread_free(handle);
}

/* An earlier open's drain may have changed the file since it was first examined. */
static int activate(struct opening *opening)
{
    struct handle *handle = opening->handle;
    struct stat status;
    if (handle->team.node_rank == 0 && sys_fresh_size(handle->target) >= 0 &&
        fstat(handle->target, &status) == 0) {
        handle->link.board->size = status.st_size;
        handle->link.board->mtime_ns = timespec_ns(status.st_mtim);
    }
    if (handle->team.node_rank == 0)
        (void)link_request(handle, MESSAGE_ACTIVATE, 0, &opening->obstacle);
    return team_agree(&handle->team, &opening->obstacle);
}

static void seek_admission(struct opening *opening, bool staging, struct admission *admission)
{
    struct handle *handle = opening->handle;
    *admission = (struct admission){.verdict = ADMIT_ALONE};
    if (handle->team.rank == 0 && handle->location.directory >= 0)
        admit(handle, &opening->status, staging, admission);
    team_broadcast(&handle->team, admission, sizeof *admission);
    handle->marked = admission->marked;
    if (staging && admission->verdict == ADMIT_ALONE)
        opening->obstacle = admission->error;
}

/* Returns whether it is staged. If not, `admission` says what it may be instead. */
static bool try_to_stage(struct opening *opening, struct admission *admission)
{
    struct handle *handle = opening->handle;
    int joined = attach(opening);
    if (joined > 0)
        return true;
    seek_admission(opening, joined == 0, admission);
    if (admission->verdict == ADMIT_STAGED && activate(opening) == 0)
        return true;
    detach(handle);
    if (admission->verdict == ADMIT_STAGED) {
        struct error ignored;
        admission->verdict = ADMIT_ALONE;
        if (handle->team.rank == 0 && !handle->marked)
            (void)ledger_remove(&handle->location, handle->open_id, &ignored);
    }
    return false;
}

static int stop_staging(struct handle *handle, struct error *error)
{
    struct board *board = handle->link.board;
    board->stopped = MAX(board->stopped, (uint32_t)STOP_SHARED);
    return fence_range(handle, WHOLE_FILE, error);
}

struct newcomer {
    const struct handle *handle;
    struct error *error;
};

static int stop_if_narrower(struct handle *other, void *context)
{
    const struct newcomer *newcomer = context;
    return handle_is_wider(newcomer->handle, other) ? stop_staging(other, newcomer->error) : 0;
}

static void become_tracked(struct opening *opening, MPI_Info info)
{
    struct handle *handle = opening->handle;
    team_settle(&handle->team);
    hints_prepare(handle, info, opening->status.st_blksize);
    handle->view = (struct view){0, 1, datatype_layout(MPI_BYTE), true};
    int64_t shared[] = {handle->domain_size, (int64_t)sys_random_id()};
    team_broadcast(&handle->team, shared, sizeof shared);
    handle->domain_size = shared[0];
    handle->open_id = (uint64_t)shared[1];
}

/* MPI placed its pointers by a size that did not count what was pending. */
static void place_at_end(struct handle *handle)
{
    MPI_Offset ends[2] = {0, 0}, pending = 0;
    if (handle->team.rank == 0) {
        (void)fence_free_size(handle, &pending);
        (void)REAL(File_get_size, (word)handle->file, (word)&ends[0]);
        (void)REAL(File_get_position, (word)handle->file, (word)&ends[1]);
        ends[0] = MAX(ends[0], pending);
    }
    team_broadcast(&handle->team, ends, sizeof ends);
    handle->pointer = ends[0];
    if (handle->amode & MPI_MODE_SEQUENTIAL)
        return;
    (void)REAL(File_seek, (word)handle->file, ends[0], MPI_SEEK_SET);
    if (ends[0] != ends[1])
        (void)REAL(File_seek_shared, (word)handle->file, ends[0], MPI_SEEK_SET);
}

static int adopt(struct handle *handle, const char *name, MPI_Info info, struct error *failure)
{
    struct opening opening = {.handle = handle, .writes = !(handle->amode & MPI_MODE_RDONLY)};
    bool sequential = handle->amode & MPI_MODE_SEQUENTIAL;
    bool wanted = opening.writes && handle->settings.cache && !sequential;
    (void)find_file(&opening, name, &opening.obstacle);
    (void)early_settle(handle, failure);
    find_daemon(&opening, wanted && !opening.obstacle.code);
    int able = compare_notes(&opening, failure);
    if (able < 0)
        return -1;
    if (handle->wide) {
        (void)handle_each(handle, stop_if_narrower, &(struct newcomer){handle, failure});
        if (team_agree(&handle->team, failure) < 0)
            return -1;
    }

    struct admission admission = {.verdict = ADMIT_STAGED};
    handle->reason = sequential ? REASON_shared_pointer
                     : wanted   ? REASON_unusable
                                : REASON_disabled;
    if (wanted && able) {
        become_tracked(&opening, info);
        handle->kind = try_to_stage(&opening, &admission) ? HANDLE_STAGED : HANDLE_WATCHED;
    } else {
        link_close(handle);
        handle->open_id = sys_random_id();
        seek_admission(&opening, false, &admission);
    }
    if (handle->kind == HANDLE_STAGED && opening.has_wider_sibling) {
        (void)stop_staging(handle, failure);
        if (team_agree(&handle->team, failure) < 0)
            return -1;
    }
    if (admission.verdict == ADMIT_REFUSED) {
        *failure = admission.error;
        return -1;
    }
    if (admission.verdict == ADMIT_SHARED && wanted)
        handle->reason = REASON_shared;
    if (handle->kind != HANDLE_STAGED && opening.can_write && !sequential &&
        (admission.verdict == ADMIT_SHARED || admission.marked)) {
        if (!handle->view.layout)
            become_tracked(&opening, info);
        handle->open_id = admission.open_id;
        handle->kind = HANDLE_DIRECT;
    }
    if (wanted && handle->kind != HANDLE_STAGED && handle->team.rank == 0) {
        if (admission.verdict == ADMIT_SHARED)
            say(SAY_INFO, "%s is written directly, since another open of it is live", handle->path);
        else
            say_once(SAY_WARN, "writing directly, with nothing staged: %s", opening.obstacle.text);
    }
    early_reopened(handle);
    /* The mount may have cached the size before an earlier open's drain was done. */
    if (handle->kind == HANDLE_WATCHED && handle->target >= 0)
        (void)sys_fresh_size(handle->target);
    if (handle->amode & MPI_MODE_APPEND)
        place_at_end(handle);
    if (handle->kind == HANDLE_WATCHED)
        handle_strip(handle);
    return 0;
}

static bool is_intracommunicator(MPI_Comm comm)
{
    int inter = 1;
    return comm != MPI_COMM_NULL && PMPI_Comm_test_inter(comm, &inter) == MPI_SUCCESS && !inter;
}

int serve_open(word *arguments)
{
    MPI_Comm comm = (MPI_Comm)arguments[0];
    const char *name = (const char *)arguments[1];
    MPI_Info given = (MPI_Info)arguments[3];
    MPI_File *file = (MPI_File *)arguments[4];
    if (!name || !file || !is_intracommunicator(comm))
        return forward(CALL_File_open, arguments);
    struct handle *handle = handle_new(comm, (int)arguments[2]);
    if (!handle)
        return MPI_ERR_NO_MEM;
    if (!name_absolute(AT_FDCWD, name_without_prefix(name), handle->alias))
        text_copy(handle->alias, sizeof handle->alias, name);
    text_copy(handle->path, sizeof handle->path, handle->alias);

    MPI_Info info = hints_resolve(handle, given);
    /* MPICH 5.0 returns success from a failed call once the program's error handler has returned.
     */
    *file = MPI_FILE_NULL;
    int code = REAL(File_open, arguments[0], arguments[1], arguments[2], (word)info, arguments[4]);
    struct error failure = {0};
    int64_t began_ns = now_ns();
    handle->file = code == MPI_SUCCESS ? *file : MPI_FILE_NULL;
    if (handle->file != MPI_FILE_NULL && adopt(handle, name_opened(name), info, &failure) < 0)
        code = handle_fail_together(handle, &failure);
    handle->tally.times.open_ns = now_ns() - began_ns;
    if (info != given)
        PMPI_Info_free(&info);
    if (code == MPI_SUCCESS && handle->file != MPI_FILE_NULL) {
        pthread_mutex_unlock(&handle->lock);
        handle_enlist(handle);
        return code;
    }
    handle_free(handle);
    /* The file has inherited the handler that failed opens use. */
    if (failure.code) {
        mpi_raise(*file, code);
        (void)REAL(File_close, arguments[4]);
    }
    return code;
}

int serve_delete(word *arguments)
{
    if (!arguments[0])
        return forward(CALL_File_delete, arguments);
    const char *name = name_without_prefix((const char *)arguments[0]);
    char path[PATH_MAX];
    struct settings settings;
    struct place place;
    struct error ignored;
    bool named = name_absolute(AT_FDCWD, name, path);
    hints_for_path(named ? path : name, (MPI_Info)arguments[1], &settings);
    if (place_choose(&settings, &place, &ignored) == 0)
        (void)watch_place(&place, settings.timeout_ms, false);
    int code = admit_deletion(name, &settings, arguments);
    if (code == MPI_SUCCESS && named)
        early_forget(path);
    return code;
}
