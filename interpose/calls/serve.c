/* The back end's entry point. Each serve_ function takes its call's MPI arguments and an unlocked
 * handle, and returns MPI's code with the error handler already called. */
#include "common/base/invariant.h"
#include "interpose/calls/delete.h"
#include "interpose/calls/modes.h"
#include "interpose/calls/open_close.h"
#include "interpose/calls/ordered.h"
#include "interpose/calls/read_write.h"
#include "interpose/calls/resize.h"
#include "interpose/calls/seek.h"
#include "interpose/file/guard.h"
#include "interpose/file/process.h"
#include "interpose/file/registry.h"

#include <string.h>

static int (*const servers[CALL_COUNT])(struct handle *, word *) = {
    [CALL_File_sync] = serve_sync,
    [CALL_File_close] = serve_close,
    [CALL_File_set_view] = serve_set_view,
    [CALL_File_seek] = serve_seek,
    [CALL_File_seek_shared] = serve_seek_shared,
    [CALL_File_get_position] = serve_get_position,
    [CALL_File_get_position_shared] = serve_get_position_shared,
    [CALL_File_get_size] = serve_get_size,
    [CALL_File_set_size] = serve_set_size,
    [CALL_File_preallocate] = serve_preallocate,
    [CALL_File_set_atomicity] = serve_set_atomicity,
    [CALL_File_set_info] = serve_set_info,
    [CALL_File_get_info] = serve_get_info,
};

#define CALL_TEXT(name, class, traits) "MPI_" #name,
static const char *const names[CALL_COUNT] = {FILE_CALLS(CALL_TEXT)};

static int dispatch(enum call call, word *arguments)
{
    if (call == CALL_File_open)
        return serve_open(arguments);
    if (call == CALL_File_delete)
        return serve_delete(arguments);
    MPI_File file = (MPI_File)arguments[0];
    if (call == CALL_File_close && arguments[0])
        file = *(MPI_File *)arguments[0];
    struct handle *handle = registry_find(file);
    if (!handle)
        return forward(call, arguments);
    return servers[call] ? servers[call](handle, arguments)
                         : serve_read_write(handle, call, arguments);
}

static int serve(enum call call, word *arguments)
{
    struct caller *caller = bridge->caller(), before = *caller;
    *caller = (struct caller){.inside = 1, .name = names[call]};
    int code = dispatch(call, arguments);
    *caller = before;
    return code;
}

bool spillway_back_end(struct bridge *front)
{
    if (strcmp(front->version, SPILLWAY_VERSION) != 0)
        return false;
    invariants_spare_process();
    bridge = front;
    front->serve = serve;
    front->finalize = serve_finalize;
    front->guard = guard_call;
    process_watch();
    return true;
}
