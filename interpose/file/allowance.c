/* The program's needs come first, and are unknown. So the library raises the soft limit on
 * descriptors by as many as it holds. Of what it cannot add to, it takes one part in SHARE, and
 * further files are written directly. */
#include "interpose/file/allowance.h"

#include "common/base/sys.h"
#include "common/format/log.h"
#include "interpose/file/closed.h"
#include "interpose/file/early.h"
#include "interpose/file/registry.h"

#include <errno.h>
#include <fcntl.h>

enum {
    SHARE = 16,
    USUAL_LIMIT = 1024,
    SHARE_OF_PLENTY = 4, /* of what lies above that */
    /* The file, its directory, its ledger, the connection and two segments. */
    FDS_A_HANDLE = 6,
    FDS_A_CLOSED_FILE = 2,
    FDS_PASSING = 8, /* for the length of a call */
    FEWEST_FDS = 48,
    /* Each has two mappings, and vm.max_map_count is 65,530 by default. */
    MOST_HANDLES = 65530 / SHARE / 2,
#ifdef MPICH_NAME
    MOST_COMMUNICATORS = 2048 / SHARE,
#else
    MOST_COMMUNICATORS = 384,
#endif
};

static bool has_descriptors(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static rlim_t programs, raised_to;
    rlim_t wanted = (rlim_t)(registry_writers() + 1) * FDS_A_HANDLE +
                    (rlim_t)closed_count() * FDS_A_CLOSED_FILE + FDS_PASSING;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return true;
    pthread_mutex_lock(&lock);
    if (limit.rlim_cur != raised_to)
        programs = raised_to = limit.rlim_cur;
    limit.rlim_cur = MIN(programs + wanted, limit.rlim_max);
    if (limit.rlim_cur > raised_to && setrlimit(RLIMIT_NOFILE, &limit) == 0)
        raised_to = limit.rlim_cur;
    rlim_t added = raised_to - programs, share = MAX(programs / SHARE, FEWEST_FDS);
    if (programs > USUAL_LIMIT)
        share = MAX(share, (programs - USUAL_LIMIT) / SHARE_OF_PLENTY);
    rlim_t crowded_from = programs - MIN(share, programs / 2);
    pthread_mutex_unlock(&lock);
    if (wanted <= added)
        return true;
    int lowest_free = open("/", O_PATH | O_CLOEXEC);
    bool crowded = lowest_free < 0 || (rlim_t)lowest_free >= crowded_from;
    sys_close(&lowest_free);
    return !crowded && wanted <= added + share;
}

int allowance_claim(int ranks, struct error *error)
{
    /* early_has_room lets go of the closed files that have drained. */
    if (!has_descriptors() && !(early_has_room() && has_descriptors()))
        return error_set(error, EMFILE, "the program has too many files open for `ulimit -Hn`");
    if (registry_writers() >= MOST_HANDLES ||
        (ranks > 1 && registry_communicators() >= MOST_COMMUNICATORS))
        return error_set(error, EMFILE, "the program has too many files open");
    /* The ledger has a page for each node, and three more. */
    if (sys_limit(RLIMIT_FSIZE) < MAX(SEGMENT_SMALLEST, (int64_t)(ranks + 3) * LEDGER_PAGE))
        return error_set(error, EFBIG, "`ulimit -f` leaves no room for a log");
    return 0;
}
