/* The front's state. It links nothing but the C library, and is idle until it is called. */
#pragma once

#include "interpose/mpi/bridge.h"

extern struct bridge front_bridge;

/* Where a call goes: to this function, or if it is NULL to the back end. */
struct routes {
    any_function *outer[CALL_COUNT]; /* called as MPI_ */
    any_function *inner[CALL_COUNT]; /* called as PMPI_ */
};

struct caller *front_caller(void);

/* Finds the MPI and loads its back end, once. */
const struct routes *front_routes(void);
/* The next definition of one of MPI's functions, even if MPI was loaded privately. */
any_function *front_next(const char *name);

/* Each hands its call to the back end, past every tool. NULL for the calls that are left alone. */
extern any_function *const front_served[CALL_COUNT];
/* Routes calls, given by their PMPI_ names, through the tools that wrap them. Returns the path of a
 * tool that would not hand them back, or NULL. */
const char *tools_route(void *mpi, const char *const names[CALL_COUNT], struct routes *routes);

/* Whether the object that holds `address` refers to this symbol by name. */
bool object_imports(const void *address, const char *symbol);
/* A handle for the loaded object that defines `symbol`, made global; or NULL. */
void *object_defining(const char *symbol, const char **path);
