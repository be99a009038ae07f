/* The front's state. It links nothing but the C library, and does nothing until it is called. */
#pragma once

#include "interpose/mpi/bridge.h"

extern struct bridge front_bridge;

/* Where a call goes: to this function, or if it is NULL to the back end. */
struct routes {
    any_function *outer[CALL_COUNT]; /* called as MPI_ */
    any_function *inner[CALL_COUNT]; /* called as PMPI_ */
};

/* Finds the MPI and loads its back end, once. */
const struct routes *front_routes(void);
/* The next definition of one of MPI's functions, even if MPI was loaded privately. */
any_function *front_next(const char *name);

/* Whether the object that holds `address` refers by name to a symbol with this prefix. */
bool object_imports(const void *address, const char *prefix);
/* A handle for the loaded object that defines `symbol`, made global; or NULL. */
void *object_defining(const char *symbol, const char **path);
