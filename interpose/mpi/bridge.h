/* Between the front, which knows no MPI, and the back end for the MPI that is loaded.
 *
 * Every MPI_File function has at most six arguments, and each is an integer or a pointer in every
 * MPI. So the front passes six machine words along, whatever they mean. An `int` is in the low half
 * of its word; the rest of that word, and the words beyond a function's own, hold garbage. */
#pragma once

#include "common/base/base.h"
#include "interpose/mpi/calls.h"

#include <stdatomic.h>

#if !defined(__x86_64__) && !defined(__aarch64__) && !(defined(__riscv) && __riscv_xlen == 64)
#error "passing arguments as six words is known to work only on x86-64, AArch64 and RISC-V 64"
#endif

#define EXPORT __attribute__((visibility("default")))

typedef intptr_t word;
#define SIX_WORDS word a, word b, word c, word d, word e, word f
typedef word any_function(SIX_WORDS);

/* What a POSIX call does with a file that it names. */
enum guard_flag {
    GUARD_CONTENT = 1 << 0,  /* shows its bytes, or gives them a new name */
    GUARD_CHANGES = 1 << 1,  /* may change its bytes, size or times */
    GUARD_CUTS = 1 << 2,     /* may shorten it */
    GUARD_DROPS = 1 << 3,    /* throws its bytes away */
    GUARD_MOVES = 1 << 4,    /* gives it the name of the call's other file */
    GUARD_UNLINKS = 1 << 5,  /* removes its name */
    GUARD_TREE = 1 << 6,     /* affects all that is below the path */
    GUARD_LISTS = 1 << 7,    /* depends on the names in that directory */
    GUARD_SPAWNS = 1 << 8,   /* starts a program, which may touch any file */
    GUARD_NAME = 1 << 9,     /* depends only on what has the name, so only plans matter */
    GUARD_MATCHES = 1 << 10, /* the path is a pattern */
};

struct posix_file {
    int directory;    /* or with no path, the file's own descriptor; -1 if there is no file */
    const char *path; /* NULL or not empty */
    unsigned flags;   /* enum guard_flag */
    bool unrelated;   /* set by the guard, for a descriptor that is of no guarded file */
};

struct posix_call {
    const char *name;
    struct posix_file file[2];
    any_function *real;
    const word *arguments;
    word failure;   /* the result that goes with an errno value */
    bool may_defer; /* it is a plain rename or unlink */
};

static inline word posix_make(const struct posix_call *call)
{
    const word *with = call->arguments;
    return call->real(with[0], with[1], with[2], with[3], with[4], with[5]);
}

/* What a thread is in. The front keeps it, since a back end's thread-local storage is allocated at
 * its first use, which may be in a signal handler or in malloc. */
struct caller {
    int inside;       /* Spillway, or a call that Spillway made: the guards do not act */
    bool in_guard;    /* the program has not called MPI, so Spillway must not */
    const char *name; /* of the program's call */
};

struct bridge {
    /* From the front. */
    const char *version;
    word (*forward)(enum call call, const word *arguments); /* to the MPI library itself */
    struct caller *(*caller)(void);
    _Atomic bool finalizing;

    /* From the back end. */
    int (*serve)(enum call call, word *arguments);
    int (*finalize)(void);
    word (*guard)(struct posix_call *call); /* waits, and makes the call or refuses it */
    _Atomic int guarded;                    /* 0 while no file is staged or closed early */
    _Atomic uint32_t generation;            /* rises whenever a file is staged */
};

/* A back end's only export. False if it belongs to another release. */
EXPORT bool spillway_back_end(struct bridge *front);
