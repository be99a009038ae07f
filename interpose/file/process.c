#include "interpose/file/process.h"

#include "common/base/sys.h"
#include "interpose/file/close.h"
#include "interpose/file/closed.h"
#include "interpose/file/registry.h"

static bool reports_at_exit;

/* A child that kept a rank's connection would hide the rank's death from the daemon. It has no
 * board either, so its guards wait on the ledger, as for a file that is closed. */
static void leave(struct handle *handle)
{
    client_close(&handle->staging.link.client);
    sys_close(&handle->staging.link.ledger_lock);
    sys_close(&handle->direct.locks.fd);
    leasing_close(&handle->leasing);
    struct closed *closed = handle->state == HANDLE_STAGED && handle->file.ledger.directory >= 0
                                ? closed_new(&handle->file, handle->multi_node)
                                : NULL;
    if (!closed)
        return;
    closed->inherited = true;
    closed_add(closed);
}

static void before_fork(void)
{
    unguarded++;
    closed_lock();
}

static void in_parent(void)
{
    closed_unlock();
    unguarded--;
}

static void in_child(void)
{
    closed_unlock();
    registry_abandon(leave);
    reports_at_exit = false;
    unguarded--;
}

void process_watch(void)
{
    reports_at_exit = true;
    pthread_atfork(before_fork, in_parent, in_child);
}

/* After the program's atexit functions, in which libraries such as HDF5 close their files. */
__attribute__((destructor)) static void at_exit(void)
{
    if (!reports_at_exit)
        return;
    unguarded++;
    close_at_exit();
    unguarded--;
}
