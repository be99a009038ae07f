/* The MPI library's own file functions. PMPI_File_ names would lead back to the front. */
#pragma once

#include "common/base/error.h"
#include "interpose/mpi/bridge.h"

#include <mpi.h>

extern struct bridge *bridge;

static inline int forward(enum call call, const word *arguments)
{
    return (int)bridge->forward(call, arguments);
}

/* REAL(File_sync, (word)file) */
#define REAL(name, ...) forward(CALL_##name, (const word[6]){__VA_ARGS__})

/* The error class for an errno value. */
int mpi_class_of(int code);
/* Calls the file's error handler if the class is an error, and returns it. No lock may be held. */
int mpi_raise(MPI_File file, int class);

void mpi_set_status(MPI_Status *status, int64_t bytes);
/* A request that is already complete. */
int mpi_finished_request(MPI_Request *request, int64_t bytes);
/* Whether MPI_COMM_WORLD exists, which it does not in a program that uses only Sessions. */
bool mpi_has_world(void);
/* Whether this process speaks for the job. */
bool mpi_is_first(void);

/* Above 0 while this thread is inside Spillway or inside a call that it made. */
#define unguarded (bridge->caller()->inside)
