/* Preloaded into a daemon or a rank under test, to make its file calls go wrong.
 *
 * FAULTS names a file of rules. It is read at every call, so a test may replace it at any time:
 *
 *   ACTION CALLS GLOB [FIRST [LAST]]
 *
 * CALLS is a comma-separated list of write, sync, rename, unlink, allocate, read, statfs and send
 * (whose GLOB is "socket:*"), or "change" for the first five. The rule acts on the matching calls
 * number FIRST to LAST, counted from 1 over all processes; by default on all. ACTION is one of:
 *
 *   EIO, ENOSPC...  fail with that errno
 *   kill            SIGKILL before the call
 *   tear            SIGKILL after half of a write, or just after another call
 *   stop            SIGSTOP before the call
 *   stall           block for as long as the rule stays
 *   short           write a third of what was asked
 *   swallow         as a full network file system whose error went to another descriptor: a
 *                   buffered write succeeds and stores nothing, a synchronous one gets ENOSPC
 *   remote          statfs says FUSE
 *   nfs, lustre     statfs says that
 *   trace           a write adds "buffered|direct|sync OFFSET SIZE" to FAULTS.writes
 *   note            nothing but the line in FAULTS.hits
 *
 * Each act adds "ACTION CALL PATH" to FAULTS.hits. The size of FAULTS.N is the count of rule N. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum effect { PROCEED, FAIL, TEAR, SHORT, SWALLOW, TRACE, NFS, LUSTRE, REMOTE };
enum { LUSTRE_MAGIC = 0x0bd00bd0 };

struct rule {
    char action[16], calls[64], glob[PATH_MAX];
    long first, last;
};

static bool read_rule(int number, struct rule *rule)
{
    const char *name = getenv("FAULTS");
    FILE *rules = name ? fopen(name, "re") : NULL;
    if (!rules)
        return false;
    char line[PATH_MAX + 128];
    bool found = true;
    for (int i = 0; found && i <= number; i++)
        found = fgets(line, sizeof line, rules) != NULL;
    fclose(rules);
    *rule = (struct rule){.first = 1, .last = LONG_MAX};
    return found && sscanf(line, "%15s %63s %4095s %ld %ld", rule->action, rule->calls, rule->glob,
                           &rule->first, &rule->last) >= 3;
}

/* Returns the file's size just after this text, whoever else is appending. */
static long append(const char *suffix, const char *text)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s.%s", getenv("FAULTS"), suffix);
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    long size = fd >= 0 && write(fd, text, strlen(text)) > 0 ? lseek(fd, 0, SEEK_CUR) : -1;
    if (fd >= 0)
        close(fd);
    return size;
}

static bool matches(const struct rule *rule, const char *call, const char *path)
{
    bool changes = strcmp(rule->calls, "change") == 0;
    return strstr(changes ? "write,sync,rename,unlink,allocate" : rule->calls, call) &&
           fnmatch(rule->glob, path, 0) == 0;
}

static int errno_named(const char *name)
{
    for (int code = 1; code < 256; code++)
        if (strerrorname_np(code) && strcmp(strerrorname_np(code), name) == 0)
            return code;
    fprintf(stderr, "faults: unknown action %s\n", name);
    abort();
}

static enum effect act(int number, struct rule *rule)
{
    static const char *const later[] = {
        [TEAR] = "tear", [SHORT] = "short",   [SWALLOW] = "swallow", [TRACE] = "trace",
        [NFS] = "nfs",   [LUSTRE] = "lustre", [REMOTE] = "remote"};
    for (enum effect effect = TEAR; effect <= REMOTE; effect++)
        if (strcmp(rule->action, later[effect]) == 0)
            return effect;
    if (strcmp(rule->action, "kill") == 0) {
        raise(SIGKILL);
    } else if (strcmp(rule->action, "stop") == 0) {
        raise(SIGSTOP);
    } else if (strcmp(rule->action, "stall") == 0) {
        while (read_rule(number, rule) && strcmp(rule->action, "stall") == 0)
            usleep(10000);
    } else if (strcmp(rule->action, "note") != 0) {
        errno = errno_named(rule->action);
        return FAIL;
    }
    return PROCEED;
}

/* The call is on `fd` or, given a name, on that name in the directory `fd`. */
static enum effect decide(const char *call, int fd, const char *name)
{
    char link[32], path[PATH_MAX] = "", hit[PATH_MAX + 64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    bool absolute = name && *name == '/';
    ssize_t length = absolute ? 0 : readlink(link, path, sizeof path - 1);
    if (length < 0)
        return PROCEED;
    if (name)
        snprintf(path + length, sizeof path - (size_t)length, "%s%s", absolute ? "" : "/", name);
    struct rule rule;
    for (int number = 0; read_rule(number, &rule); number++) {
        snprintf(link, sizeof link, "%d", number);
        long count = matches(&rule, call, path) ? append(link, ".") : -1;
        if (count < rule.first || count > rule.last)
            continue;
        snprintf(hit, sizeof hit, "%s %s %s\n", rule.action, call, path);
        append("hits", hit);
        enum effect effect = act(number, &rule);
        if (effect != PROCEED)
            return effect;
    }
    return PROCEED;
}

static ssize_t after(enum effect effect, ssize_t result)
{
    if (effect == TEAR)
        raise(SIGKILL);
    return result;
}

static void trace(int fd, off_t offset, size_t size)
{
    char line[64];
    int flags = fcntl(fd, F_GETFL);
    const char *way = flags & O_DSYNC ? "sync" : flags & O_DIRECT ? "direct" : "buffered";
    snprintf(line, sizeof line, "%s %lld %zu\n", way, (long long)offset, size);
    append("writes", line);
}

ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
    enum effect effect = decide("write", fd, NULL);
    if (effect == FAIL)
        return -1;
    if (effect == TRACE)
        trace(fd, offset, parts->iov_len);
    if (effect == SWALLOW) {
        errno = ENOSPC;
        return fcntl(fd, F_GETFL) & O_DSYNC ? -1 : (ssize_t)parts->iov_len;
    }
    struct iovec less = *parts;
    less.iov_len = effect == TEAR ? less.iov_len / 2 : (less.iov_len + 2) / 3;
    if (effect == TEAR || effect == SHORT)
        return after(effect, NEXT(pwritev)(fd, &less, 1, offset));
    return NEXT(pwritev)(fd, parts, count, offset);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return pwritev(fd, &(struct iovec){(void *)data, size}, 1, offset);
}

#define WRAP(type, function, parameters, call, fd, name, ...)                          \
    type function parameters                                                           \
    {                                                                                  \
        enum effect effect = decide(call, fd, name);                                   \
        return effect == FAIL ? -1 : (type)after(effect, NEXT(function)(__VA_ARGS__)); \
    }

WRAP(int, fsync, (int fd), "sync", fd, NULL, fd)
WRAP(int, fdatasync, (int fd), "sync", fd, NULL, fd)
WRAP(int, unlinkat, (int at, const char *name, int flags), "unlink", at, name, at, name, flags)
WRAP(int, unlink, (const char *name), "unlink", AT_FDCWD, name, name)
WRAP(int, renameat, (int at, const char *name, int to, const char *new), "rename", at, name, at,
     name, to, new)
WRAP(ssize_t, pread, (int fd, void *data, size_t size, off_t at), "read", fd, NULL, fd, data, size,
     at)
WRAP(ssize_t, sendmsg, (int fd, const struct msghdr *packet, int flags), "send", fd, NULL, fd,
     packet, flags)

int posix_fallocate(int fd, off_t offset, off_t size)
{
    enum effect effect = decide("allocate", fd, NULL);
    return effect == FAIL ? errno : (int)after(effect, NEXT(posix_fallocate)(fd, offset, size));
}

int fstatfs(int fd, struct statfs *system)
{
    enum effect effect = decide("statfs", fd, NULL);
    int result = effect == FAIL ? -1 : NEXT(fstatfs)(fd, system);
    if (effect == REMOTE)
        system->f_type = FUSE_SUPER_MAGIC;
    if (effect == NFS || effect == LUSTRE)
        system->f_type = effect == NFS ? NFS_SUPER_MAGIC : LUSTRE_MAGIC;
    return result;
}
