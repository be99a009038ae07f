/* Makes the process's own calls on a file that it closed early wait until the file has drained.
 * The C library's headers are left out, since these are not its prototypes. */
#include "interpose/front/front.h"

#include <dlfcn.h>
#include <errno.h>

enum { NONE = -1, HERE = -100 /* AT_FDCWD */, FAILS_WITH_NULL = 1 << 8 };
enum {
    SHOWS = GUARD_CONTENT,
    MOVES = GUARD_CONTENT | GUARD_TREE,
    STREAM = SHOWS | FAILS_WITH_NULL
};

/* Which arguments are a directory and a path, for up to two files, and what the call does with the
 * first. The __*_2 forms come from _FORTIFY_SOURCE, the __*xstat forms from older C libraries. */
#define GUARDED(X)                               \
    X(open, NONE, 0, NONE, NONE, SHOWS)          \
    X(open64, NONE, 0, NONE, NONE, SHOWS)        \
    X(__open_2, NONE, 0, NONE, NONE, SHOWS)      \
    X(__open64_2, NONE, 0, NONE, NONE, SHOWS)    \
    X(openat, 0, 1, NONE, NONE, SHOWS)           \
    X(openat64, 0, 1, NONE, NONE, SHOWS)         \
    X(__openat_2, 0, 1, NONE, NONE, SHOWS)       \
    X(__openat64_2, 0, 1, NONE, NONE, SHOWS)     \
    X(creat, NONE, 0, NONE, NONE, GUARD_DROPS)   \
    X(creat64, NONE, 0, NONE, NONE, GUARD_DROPS) \
    X(fopen, NONE, 0, NONE, NONE, STREAM)        \
    X(fopen64, NONE, 0, NONE, NONE, STREAM)      \
    X(freopen, NONE, 0, NONE, NONE, STREAM)      \
    X(freopen64, NONE, 0, NONE, NONE, STREAM)    \
    X(stat, NONE, 0, NONE, NONE, 0)              \
    X(stat64, NONE, 0, NONE, NONE, 0)            \
    X(lstat, NONE, 0, NONE, NONE, 0)             \
    X(lstat64, NONE, 0, NONE, NONE, 0)           \
    X(fstatat, 0, 1, NONE, NONE, 0)              \
    X(fstatat64, 0, 1, NONE, NONE, 0)            \
    X(statx, 0, 1, NONE, NONE, 0)                \
    X(__xstat, NONE, 1, NONE, NONE, 0)           \
    X(__xstat64, NONE, 1, NONE, NONE, 0)         \
    X(__lxstat, NONE, 1, NONE, NONE, 0)          \
    X(__lxstat64, NONE, 1, NONE, NONE, 0)        \
    X(__fxstatat, 1, 2, NONE, NONE, 0)           \
    X(__fxstatat64, 1, 2, NONE, NONE, 0)         \
    X(truncate, NONE, 0, NONE, NONE, 0)          \
    X(truncate64, NONE, 0, NONE, NONE, 0)        \
    X(utime, NONE, 0, NONE, NONE, 0)             \
    X(utimes, NONE, 0, NONE, NONE, 0)            \
    X(utimensat, 0, 1, NONE, NONE, 0)            \
    X(rename, NONE, 0, NONE, 1, MOVES)           \
    X(renameat, 0, 1, 2, 3, MOVES)               \
    X(renameat2, 0, 1, 2, 3, MOVES)              \
    X(link, NONE, 0, NONE, NONE, SHOWS)          \
    X(linkat, 0, 1, NONE, NONE, SHOWS)           \
    X(unlink, NONE, 0, NONE, NONE, GUARD_DROPS)  \
    X(unlinkat, 0, 1, NONE, NONE, GUARD_DROPS)   \
    X(remove, NONE, 0, NONE, NONE, GUARD_DROPS)

static word missing(SIX_WORDS)
{
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    errno = ENOSYS;
    return -1;
}

/* A newer C library keeps the __*xstat forms only under the version that first had them. */
static any_function *look_up(const char *name)
{
    static const char *const versions[] = {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17", "GLIBC_2.27"};
    void *next = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; !next && i < COUNT_OF(versions); i++)
        next = dlvsym(RTLD_NEXT, name, versions[i]);
    return next ? (any_function *)next : missing;
}

static bool may_proceed(guard_function *guard, const word *arguments, int directory, int path,
                        unsigned flags)
{
    if (path == NONE || !arguments[path])
        return true;
    int saved = errno;
    int code = guard(directory == NONE ? HERE : (int)arguments[directory],
                     (const char *)arguments[path], flags);
    errno = code ? code : saved;
    return code == 0;
}

#define GUARD(name, directory, path, directory2, path2, flags)                         \
    static any_function first_##name;                                                  \
    static any_function *_Atomic next_##name = first_##name;                           \
    static word first_##name(SIX_WORDS)                                                \
    {                                                                                  \
        next_##name = look_up(#name);                                                  \
        return next_##name(a, b, c, d, e, f);                                          \
    }                                                                                  \
    EXPORT word guarded_##name(SIX_WORDS) __asm__(#name);                              \
    word guarded_##name(SIX_WORDS)                                                     \
    {                                                                                  \
        guard_function *guard = front_bridge.guard;                                    \
        if (guard) {                                                                   \
            const word all[] = {a, b, c, d};                                           \
            if (!may_proceed(guard, all, directory, path, flags) ||                    \
                !may_proceed(guard, all, directory2, path2, GUARD_TREE | GUARD_DROPS)) \
                return (flags)&FAILS_WITH_NULL ? 0 : -1;                               \
        }                                                                              \
        return next_##name(a, b, c, d, e, f);                                          \
    }

GUARDED(GUARD)
