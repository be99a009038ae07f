/* Each node's first rank attaches the file to its daemon, and the others join that entry. */
#include "interpose/file/attach.h"

#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/format/drain_flags.h"

#include <errno.h>

/* The size and the mtime follow on the board, before anything is staged. */
static void describe(const struct handle *handle, struct message *request)
{
    const struct settings *settings = &handle->settings;
    const struct pfs_file *file = &handle->file;
    message_init(request, handle->team.node_rank == 0 ? MESSAGE_ATTACH : MESSAGE_JOIN);
    request->flags = (settings->flush == FLUSH_ONCLOSE ? FLAG_ONCLOSE : 0) |
                     (settings->discard ? 0 : FLAG_KEEP) |
                     (settings->close == CLOSE_WAIT ? 0 : FLAG_EARLY) |
                     drain_flags(settings->drain);
    request->attach = (struct attach_request){.open_id = file->open_id,
                                              .device = file->device,
                                              .inode = file->inode,
                                              .timeout_ms = file->timeout_ms,
                                              .domain_size = handle->domains.size,
                                              .node = handle->team.node,
                                              .nodes = handle->team.nodes};
    text_copy(request->attach.job, sizeof request->attach.job, sys_job_id());
    text_copy(request->text, sizeof request->text, file->path);
}

int attach(struct handle *handle, uint64_t node_id, struct error *error)
{
    struct team *team = &handle->team;
    struct link *link = &handle->staging.link;
    struct link_file file = {handle->file.path, handle->file.fd, handle->file.ledger.directory};
    struct message request, reply;
    struct {
        uint64_t entry, open_id, slot, joined;
    } leader = {0};
    if (handle->multi_node &&
        (!team_split(team, node_id) || !nodes_init(&handle->nodes, team, handle->domains)))
        error_set(error, ENOMEM, "out of memory, or of MPI's communicators");
    describe(handle, &request);
    if (team->node_rank == 0 && !error->code &&
        link_attach(link, file, &request, &reply, error) == 0) {
        leader.entry = reply.entry;
        leader.open_id = reply.attach.open_id;
        leader.slot = reply.slot;
        leader.joined = reply.flags & FLAG_JOINED;
    }
    team_broadcast_in_node(team, &leader, sizeof leader);
    request.entry = leader.entry;
    if (team->node_rank != 0 && leader.entry && !error->code)
        (void)link_attach(link, file, &request, &reply, error);
    if (link->slot) {
        handle->staging.leader_slot = (uint32_t)leader.slot;
        handle->file.open_id = leader.open_id;
        (void)handle_move(handle, HANDLE_ATTACHED, error);
    }
    return team_agree(team, error) < 0 ? -1 : leader.joined != 0;
}

/* Until now an earlier open's drain may have changed the file. Only a node's first rank asks for
 * the size, which may cost a call on every server. */
int attach_activate(struct handle *handle, struct error *error)
{
    struct link *link = &handle->staging.link;
    if (handle->team.node_rank == 0) {
        int64_t mtime_ns = 0, size = sys_fresh_size_and_mtime(handle->file.fd, &mtime_ns);
        link->board->size = MAX(size, 0);
        link->board->mtime_ns = mtime_ns;
        if (size < 0)
            error_system(error, "cannot get its size");
        else
            (void)link_request(link, MESSAGE_ACTIVATE, 0, error);
    }
    return team_agree(&handle->team, error);
}

void attach_undo(struct handle *handle)
{
    struct link *link = &handle->staging.link;
    struct error ignored;
    if (link->board && link->client.socket >= 0)
        (void)link_request(link, MESSAGE_CLOSE, FLAG_NO_WAIT, &ignored);
    staging_close(&handle->staging);
    nodes_free(&handle->nodes);
    if (handle->state == HANDLE_ATTACHED)
        (void)handle_move(handle, HANDLE_OPENING, NULL);
}
