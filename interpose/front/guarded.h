/* Every function of the C library that is guarded. The entry points are made from this.
 *
 *   X(name, traits, first file, second file)
 *
 * A file is given by the numbers of its arguments, and by what the call does with it. XL also makes
 * the name with "64". The __*_2 and __*_chk forms come from _FORTIFY_SOURCE, the __*xstat forms
 * from older C libraries. */
#pragma once

#include "interpose/mpi/bridge.h"

enum { NONE = -1, HERE = -2, ITSELF = -3 };

struct file_arguments {
    signed char directory; /* or HERE, or NONE */
    signed char path;      /* NONE if `directory` is the file, ITSELF if it is the directory */
    unsigned flags;        /* enum guard_flag */
};

enum call_trait {
    FAILS_WITH_NULL = 1 << 0,
    /* The argument after the first path says whether the file is written or cut. */
    OPEN_FLAGS = 1 << 1,
    OPEN_MODE = 1 << 2,
    /* Its result is a new descriptor. */
    GIVES_DESCRIPTOR = 1 << 3,
    GIVES_STREAM = 1 << 4,
    MAY_DUPLICATE = 1 << 5, /* if the second argument asks for that */
    MAY_EXCHANGE = 1 << 6,  /* its two files, if the fifth argument asks for that */
    FAILS_WITH_CODE = 1 << 7,
    DEFERS = 1 << 8,    /* unless it has flags */
    HAS_FLAGS = 1 << 9, /* the argument after its last path */

    OPENS = OPEN_FLAGS | GIVES_DESCRIPTOR,
    STREAM = OPEN_MODE | GIVES_STREAM | FAILS_WITH_NULL,
};

enum {
    SHOWS = GUARD_CONTENT,
    NAMES = GUARD_NAME,
    MAKES = GUARD_NAME | GUARD_CHANGES,
    WRITES = GUARD_CONTENT | GUARD_CHANGES,
    CUTS = GUARD_CHANGES | GUARD_CUTS,
    MOVES = GUARD_CONTENT | GUARD_TREE | GUARD_MOVES,
    REPLACED = GUARD_TREE | GUARD_DROPS | GUARD_UNLINKS,
    UNLINKS = GUARD_DROPS | GUARD_UNLINKS | GUARD_LISTS,
};

// clang-format off
#define NO_FILE {NONE, NONE, 0}
#define ANY_FILE {NONE, NONE, GUARD_SPAWNS}
#define PATH(path, flags) {HERE, path, flags}
#define PATH_AT(directory, flags) {directory, (directory) + 1, flags}
#define FD(descriptor, flags) {descriptor, NONE, flags}
#define LISTED(descriptor) {descriptor, ITSELF, GUARD_LISTS}

#define GUARDED(X, XL)                                                  \
    XL(open, OPENS, PATH(0, SHOWS), NO_FILE)                            \
    XL(openat, OPENS, PATH_AT(0, SHOWS), NO_FILE)                       \
    X(__open_2, OPENS, PATH(0, SHOWS), NO_FILE)                         \
    X(__open64_2, OPENS, PATH(0, SHOWS), NO_FILE)                       \
    X(__openat_2, OPENS, PATH_AT(0, SHOWS), NO_FILE)                    \
    X(__openat64_2, OPENS, PATH_AT(0, SHOWS), NO_FILE)                  \
    XL(creat, GIVES_DESCRIPTOR, PATH(0, CUTS | GUARD_DROPS), NO_FILE)   \
    XL(fopen, STREAM, PATH(0, SHOWS), NO_FILE)                          \
    XL(freopen, STREAM, PATH(0, SHOWS), NO_FILE)                        \
    XL(stat, 0, PATH(0, 0), NO_FILE)                                    \
    XL(lstat, 0, PATH(0, 0), NO_FILE)                                   \
    XL(fstatat, 0, PATH_AT(0, 0), NO_FILE)                              \
    X(statx, 0, PATH_AT(0, 0), NO_FILE)                                 \
    XL(__xstat, 0, PATH(1, 0), NO_FILE)                                 \
    XL(__lxstat, 0, PATH(1, 0), NO_FILE)                                \
    XL(__fxstatat, 0, PATH_AT(1, 0), NO_FILE)                           \
    XL(truncate, 0, PATH(0, CUTS), NO_FILE)                             \
    X(utime, 0, PATH(0, GUARD_CHANGES), NO_FILE)                        \
    X(utimes, 0, PATH(0, GUARD_CHANGES), NO_FILE)                       \
    X(utimensat, 0, PATH_AT(0, GUARD_CHANGES), NO_FILE)                 \
    X(rename, DEFERS, PATH(0, MOVES), PATH(1, REPLACED))                \
    X(renameat, DEFERS, PATH_AT(0, MOVES), PATH_AT(2, REPLACED))        \
    X(renameat2, DEFERS | HAS_FLAGS | MAY_EXCHANGE,                     \
      PATH_AT(0, MOVES), PATH_AT(2, REPLACED))                          \
    X(link, 0, PATH(0, SHOWS), PATH(1, MAKES))                          \
    X(linkat, 0, PATH_AT(0, SHOWS), PATH_AT(2, MAKES))                  \
    X(unlink, DEFERS, PATH(0, UNLINKS), NO_FILE)                        \
    X(unlinkat, DEFERS | HAS_FLAGS, PATH_AT(0, UNLINKS), NO_FILE)       \
    X(remove, DEFERS, PATH(0, UNLINKS), NO_FILE)                        \
                                                                        \
    X(access, 0, PATH(0, NAMES), NO_FILE)                               \
    X(eaccess, 0, PATH(0, NAMES), NO_FILE)                              \
    X(euidaccess, 0, PATH(0, NAMES), NO_FILE)                           \
    X(faccessat, 0, PATH_AT(0, NAMES), NO_FILE)                         \
    X(readlink, 0, PATH(0, NAMES), NO_FILE)                             \
    X(readlinkat, 0, PATH_AT(0, NAMES), NO_FILE)                        \
    X(__readlink_chk, 0, PATH(0, NAMES), NO_FILE)                       \
    X(__readlinkat_chk, 0, PATH_AT(0, NAMES), NO_FILE)                  \
    X(realpath, FAILS_WITH_NULL, PATH(0, NAMES), NO_FILE)               \
    X(__realpath_chk, FAILS_WITH_NULL, PATH(0, NAMES), NO_FILE)         \
    X(canonicalize_file_name, FAILS_WITH_NULL, PATH(0, NAMES), NO_FILE) \
    XL(statfs, 0, PATH(0, NAMES), NO_FILE)                              \
    XL(statvfs, 0, PATH(0, NAMES), NO_FILE)                             \
    X(getxattr, 0, PATH(0, NAMES), NO_FILE)                             \
    X(lgetxattr, 0, PATH(0, NAMES), NO_FILE)                            \
    X(listxattr, 0, PATH(0, NAMES), NO_FILE)                            \
    X(llistxattr, 0, PATH(0, NAMES), NO_FILE)                           \
    X(setxattr, 0, PATH(0, MAKES), NO_FILE)                             \
    X(lsetxattr, 0, PATH(0, MAKES), NO_FILE)                            \
    X(chmod, 0, PATH(0, MAKES | GUARD_LISTS), NO_FILE)                  \
    X(fchmodat, 0, PATH_AT(0, MAKES | GUARD_LISTS), NO_FILE)            \
    X(chown, 0, PATH(0, MAKES), NO_FILE)                                \
    X(lchown, 0, PATH(0, MAKES), NO_FILE)                               \
    X(fchownat, 0, PATH_AT(0, MAKES), NO_FILE)                          \
    X(mkdir, 0, PATH(0, MAKES), NO_FILE)                                \
    X(mkdirat, 0, PATH_AT(0, MAKES), NO_FILE)                           \
    X(mkfifo, 0, PATH(0, MAKES), NO_FILE)                               \
    X(mknod, 0, PATH(0, MAKES), NO_FILE)                                \
    X(symlink, 0, PATH(1, MAKES), NO_FILE)                              \
    X(symlinkat, 0, PATH_AT(1, MAKES), NO_FILE)                         \
    XL(glob, 0, PATH(0, NAMES | GUARD_MATCHES), NO_FILE)                \
                                                                        \
    XL(fstat, 0, FD(0, 0), NO_FILE)                                     \
    XL(__fxstat, 0, FD(1, 0), NO_FILE)                                  \
    XL(lseek, 0, FD(0, 0), NO_FILE)                                     \
    X(read, 0, FD(0, SHOWS), NO_FILE)                                   \
    X(readv, 0, FD(0, SHOWS), NO_FILE)                                  \
    XL(pread, 0, FD(0, SHOWS), NO_FILE)                                 \
    XL(preadv, 0, FD(0, SHOWS), NO_FILE)                                \
    X(preadv2, 0, FD(0, SHOWS), NO_FILE)                                \
    X(preadv64v2, 0, FD(0, SHOWS), NO_FILE)                             \
    X(__read_chk, 0, FD(0, SHOWS), NO_FILE)                             \
    X(__pread_chk, 0, FD(0, SHOWS), NO_FILE)                            \
    X(__pread64_chk, 0, FD(0, SHOWS), NO_FILE)                          \
    X(write, 0, FD(0, WRITES), NO_FILE)                                 \
    X(writev, 0, FD(0, WRITES), NO_FILE)                                \
    XL(pwrite, 0, FD(0, WRITES), NO_FILE)                               \
    XL(pwritev, 0, FD(0, WRITES), NO_FILE)                              \
    X(pwritev2, 0, FD(0, WRITES), NO_FILE)                              \
    X(pwritev64v2, 0, FD(0, WRITES), NO_FILE)                           \
    XL(ftruncate, 0, FD(0, CUTS), NO_FILE)                              \
    XL(fallocate, 0, FD(0, WRITES), NO_FILE)                            \
    XL(posix_fallocate, FAILS_WITH_CODE, FD(0, WRITES), NO_FILE)        \
    X(futimens, 0, FD(0, GUARD_CHANGES), NO_FILE)                       \
    X(fsync, 0, FD(0, SHOWS), NO_FILE)                                  \
    X(fdatasync, 0, FD(0, SHOWS), NO_FILE)                              \
    XL(sendfile, 0, FD(1, SHOWS), FD(0, WRITES))                        \
    X(copy_file_range, 0, FD(0, SHOWS), FD(2, WRITES))                  \
                                                                        \
    X(dup, GIVES_DESCRIPTOR, NO_FILE, NO_FILE)                          \
    X(dup2, GIVES_DESCRIPTOR, NO_FILE, NO_FILE)                         \
    X(dup3, GIVES_DESCRIPTOR, NO_FILE, NO_FILE)                         \
    XL(fcntl, MAY_DUPLICATE, NO_FILE, NO_FILE)                          \
    XL(mkstemp, GIVES_DESCRIPTOR, NO_FILE, NO_FILE)                     \
    XL(mkstemps, GIVES_DESCRIPTOR, NO_FILE, NO_FILE)                    \
    XL(mkostemp, GIVES_DESCRIPTOR, NO_FILE, NO_FILE)                    \
    XL(mkostemps, GIVES_DESCRIPTOR, NO_FILE, NO_FILE)                   \
                                                                        \
    X(opendir, FAILS_WITH_NULL, PATH(0, GUARD_LISTS), NO_FILE)          \
    X(fdopendir, FAILS_WITH_NULL, LISTED(0), NO_FILE)                   \
    XL(scandir, 0, PATH(0, GUARD_LISTS), NO_FILE)                       \
    XL(scandirat, 0, PATH_AT(0, GUARD_LISTS), NO_FILE)                  \
    XL(ftw, 0, PATH(0, GUARD_TREE), NO_FILE)                            \
    XL(nftw, 0, PATH(0, GUARD_TREE), NO_FILE)                           \
    X(rmdir, 0, PATH(0, GUARD_LISTS), NO_FILE)                          \
    X(system, 0, ANY_FILE, NO_FILE)                                     \
    X(popen, FAILS_WITH_NULL, ANY_FILE, NO_FILE)                        \
    X(posix_spawn, 0, ANY_FILE, NO_FILE)                                \
    X(posix_spawnp, 0, ANY_FILE, NO_FILE)
// clang-format on
