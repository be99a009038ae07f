/* Preloaded into test jobs. MPICH spins while it waits, so with more ranks than cores each
 * collective costs a time slice. This gives the core away whenever UCX has nothing to do. */
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>

unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*next)(void *);
    if (!next)
        next = (unsigned (*)(void *))dlsym(RTLD_NEXT, "ucp_worker_progress");
    if (!next) /* Python loads MPI outside the global scope. */
        next = (unsigned (*)(void *))dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD),
                                           "ucp_worker_progress");
    unsigned events = next(worker);
    if (!events)
        sched_yield();
    return events;
}
