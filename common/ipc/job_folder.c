/* Who has which folder is told by read locks on bytes of the first folder's jobs.lock, so nothing
 * outlasts a kill. Byte N says that folder N is taken. A second lock, at an offset made from the
 * job's key, lets the job's other processes find N. Choices are made under flock. */
#include "common/ipc/job_folder.h"

#include "common/base/checksum.h"
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/ipc/folder.h"
#include "common/ipc/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { KEY_BITS = 48, KERNELS_NOFILE = 4096 };
enum role { CLAIMER, SERVER, ROLES };

static uint64_t add_variable(uint64_t key, const char *name)
{
    const char *value = getenv(name);
    return value && *value ? checksum(value, strlen(value), key) : key;
}

static uint64_t add_limit(uint64_t key, int resource, rlim_t ample)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_max < ample
               ? checksum(&limit.rlim_max, sizeof limit.rlim_max, key + (uint64_t)resource)
               : key;
}

/* 0 outside any job. Flux runs jobs within another scheduler's, and an LSF array has one id. */
static uint64_t job_key(void)
{
    static const int resources[] = {RLIMIT_FSIZE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_CPU};
    const char *id = sys_job_id();
    uint64_t key = 0;
    if (*id)
        key =
            add_variable(add_variable(checksum(id, strlen(id), 0), "FLUX_JOB_ID"), "LSB_JOBINDEX");
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        key = add_limit(key, resources[i], RLIM_INFINITY);
    return add_limit(key, RLIMIT_NOFILE, KERNELS_NOFILE);
}

static uint64_t step_key(void)
{
    return *sys_job_id() ? add_variable(job_key(), "SLURM_STEP_ID") : job_key();
}

bool job_is_step(void)
{
    return step_key() != job_key();
}

static off_t range_of(uint64_t key, enum role role)
{
    return (off_t)(((key >> (64 - KEY_BITS)) + 1) * ROLES + role) * MOST_FOLDERS;
}

/* Which of these bytes someone has locked, counted from `start`; or -1. */
static int find_lock(int locks, off_t start, int count)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = count};
    return fcntl(locks, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK
               ? (int)MAX(lock.l_start - start, 0)
               : -1;
}

/* A mapping keeps the locks, and takes none of the program's descriptors. */
static int hold(int locks, enum role role, int number, struct error *error)
{
    struct flock taken = {.l_type = F_RDLCK, .l_start = number, .l_len = 1}, ours = taken;
    ours.l_start += range_of(step_key(), role);
    if (fcntl(locks, F_OFD_SETLK, &taken) < 0 || fcntl(locks, F_OFD_SETLK, &ours) < 0 ||
        mmap(NULL, 1, PROT_NONE, MAP_SHARED, locks, 0) == MAP_FAILED)
        return error_system(error, "cannot lock the spool's " FOLDER_JOBS_LOCK);
    return 0;
}

/* A daemon of the job's own script outlives every step. */
static int find_own(int locks)
{
    int number = find_lock(locks, range_of(step_key(), CLAIMER), MOST_FOLDERS);
    if (number < 0)
        number = find_lock(locks, range_of(step_key(), SERVER), MOST_FOLDERS);
    return number < 0 ? find_lock(locks, range_of(job_key(), SERVER), MOST_FOLDERS) : number;
}

static int open_locks(const char *path, int flags)
{
    char first[PATH_MAX], name[PATH_MAX];
    folder_first(path, first);
    return text_format(name, sizeof name, "%s/" FOLDER_JOBS_LOCK, first)
               ? open(name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600)
               : -1;
}

void job_folder_find(char path[PATH_MAX])
{
    char first[PATH_MAX];
    int locks = step_key() ? open_locks(path, O_RDONLY) : -1;
    int number = locks < 0 ? -1 : find_own(locks);
    folder_first(path, first);
    if (number >= 0)
        (void)folder_numbered(first, number, path);
    sys_close(&locks);
}

bool job_has_claim(const char *path)
{
    int locks = open_locks(path, O_RDONLY);
    bool found = locks >= 0 && find_lock(locks, range_of(step_key(), CLAIMER), MOST_FOLDERS) >= 0;
    sys_close(&locks);
    return found;
}

int job_folder_serve(const char *path, struct error *error)
{
    char first[PATH_MAX];
    int number = folder_first(path, first);
    if (!step_key())
        return 0;
    /* It stays open and locked, which keeps cleaners of temporary files away from jobs.lock. */
    int folder = folder_open(first, true, error);
    if (folder < 0)
        return -1;
    int locks = flock(folder, LOCK_SH) < 0 ? -1 : open_locks(first, O_RDWR | O_CREAT);
    int result = locks < 0 ? error_system(error, "cannot open %s/" FOLDER_JOBS_LOCK, first)
                           : hold(locks, SERVER, number, error);
    sys_close(&locks);
    return result;
}

/* Its control file comes first, so whoever notices the count finds that too. */
static int take_free(int first_folder, const char *first, int locks, struct error *error)
{
    char path[PATH_MAX];
    error_set(error, EMFILE, "this user has over %d jobs on the node", MOST_FOLDERS - 1);
    for (int number = 1; number < MOST_FOLDERS && folder_numbered(first, number, path); number++) {
        int folder = find_lock(locks, number, 1) < 0 ? folder_open(path, true, error) : -1;
        int control = folder < 0 || folder_is_served(folder) ? -1 : control_open(folder, error);
        bool usable = control >= 0;
        sys_close(&control);
        sys_close(&folder);
        if (usable)
            return control_count_claim(first_folder, error) < 0 ? -1 : number;
        if (error->code == ENOSPC || error->code == EDQUOT)
            break;
    }
    return -1;
}

static int take_turn(int locks, int64_t timeout_ms)
{
    for (int64_t waited_ms = 0; flock(locks, LOCK_EX | LOCK_NB) < 0; waited_ms++) {
        if (errno != EWOULDBLOCK || waited_ms > timeout_ms)
            return -1;
        sys_sleep_ms(1);
    }
    return 0;
}

/* Returns the folder's number, or -1. */
static int choose(const char *first, int64_t timeout_ms, bool *held, struct error *error)
{
    int folder = folder_open(first, true, error);
    if (folder < 0)
        return -1;
    int locks = open_locks(first, O_RDWR | O_CREAT), number = -1;
    if (locks < 0 || take_turn(locks, timeout_ms) < 0) {
        error_system(error, "cannot lock %s/" FOLDER_JOBS_LOCK, first);
    } else {
        number = find_own(locks);
        *held = number >= 0 || !folder_is_served(folder) || find_lock(locks, 0, 1) >= 0;
        if (number < 0)
            number = *held ? take_free(folder, first, locks, error) : 0;
        if (number >= 0 && *held && hold(locks, CLAIMER, number, error) < 0)
            number = -1;
        (void)flock(locks, LOCK_UN);
    }
    sys_close(&locks);
    sys_close(&folder);
    return number;
}

/* Never removed, so the list can be read with no lock. */
struct claim {
    struct claim *next;
    int number;
    char first[PATH_MAX];
};

int job_folder_claim(char path[PATH_MAX], int64_t timeout_ms, struct error *error)
{
    static struct claim *_Atomic claims;
    char first[PATH_MAX];
    if (!step_key())
        return 0;
    folder_first(path, first);
    struct claim *claim = claims;
    while (claim && strcmp(claim->first, first) != 0)
        claim = claim->next;
    bool held = false;
    int number = claim ? claim->number : choose(first, timeout_ms, &held, error);
    if (number < 0)
        return -1;
    if (held && (claim = malloc(sizeof *claim))) {
        *claim = (struct claim){.next = claims, .number = number};
        text_copy(claim->first, sizeof claim->first, first);
        while (!atomic_compare_exchange_weak(&claims, &claim->next, claim))
            continue;
    }
    (void)folder_numbered(first, number, path);
    return 0;
}

/* Every number is tried: one in between may have been deleted, and the spool may be unreadable. */
void job_folder_each(const char *path, void (*visit)(void *context, const char *path),
                     void *context)
{
    char first[PATH_MAX], other[PATH_MAX];
    folder_first(path, first);
    visit(context, first);
    for (int number = 1; number < MOST_FOLDERS && folder_numbered(first, number, other); number++)
        if (access(other, F_OK) == 0)
            visit(context, other);
}

struct revival {
    int64_t timeout_ms;
    struct error *error;
};

static void revive(void *context, const char *path)
{
    const struct revival *revival = context;
    struct error error;
    int folder = folder_open(path, false, &error);
    if (folder >= 0 && !folder_is_served(folder)) {
        if (!folder_has_logs(folder))
            folder_drop_spares(folder);
        else if (spawn_daemon(path, revival->timeout_ms, &error) < 0)
            error_set(revival->error, error.code, "cannot start a daemon for %s: %s", path,
                      error.text);
    }
    sys_close(&folder);
}

int job_folder_revive(const char *path, int64_t timeout_ms, struct error *error)
{
    error->code = 0;
    job_folder_each(path, revive, &(struct revival){timeout_ms, error});
    return error->code ? -1 : 0;
}
