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

enum guard_flag {
    GUARD_CONTENT = 1 << 0, /* the call would show the file's bytes or give them a new name */
    GUARD_TREE = 1 << 1,    /* it affects all that is below the path */
    GUARD_DROPS = 1 << 2,   /* it throws the file's bytes away */
};

/* Waits for any file closed early that the path names. Returns 0, or the errno value with which the
 * call must fail. */
typedef int guard_function(int directory, const char *path, unsigned flags);

struct bridge {
    /* From the front. */
    const char *version;
    word (*forward)(enum call call, const word *arguments); /* to the MPI library itself */
    _Atomic bool finalizing;

    /* From the back end. */
    int (*serve)(enum call call, word *arguments);
    int (*finalize)(void);
    guard_function *_Atomic guard; /* NULL while no file is closed early */
};

/* A back end's only export. False if it belongs to another release. */
EXPORT bool spillway_back_end(struct bridge *front);
