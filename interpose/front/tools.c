/* Profiling tools that come after this library in the search order, as one that is linked in does.
 *
 * Such a tool gets each call that it wraps first, and must hand it back here. One that calls PMPI_
 * names does so by itself. One that looks MPI up would carry calls past the back end, which could
 * then not keep them in order. Darshan is of that kind, but keeps what it found in variables that
 * it exports, so these are pointed here. */
#include "interpose/front/front.h"

#include <dlfcn.h>
#include <stdio.h>

/* The next definition of one of MPI's functions, unless that is MPI's own. */
static void *wrapper_of(void *mpi, const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    return next == dlsym(mpi, name) ? NULL : next;
}

static bool in_one_object(const void *one, const void *other)
{
    Dl_info first, second;
    return one && other && dladdr(one, &first) && dladdr(other, &second) &&
           first.dli_fbase == second.dli_fbase;
}

static bool point_back(const void *wrapper, const char *name, enum call call)
{
    char variable[64];
    snprintf(variable, sizeof variable, "__real_%s", name);
    any_function **found = wrapper ? (any_function **)dlsym(RTLD_NEXT, variable) : NULL;
    if (!in_one_object(wrapper, (void *)found))
        return false;
    *found = front_served[call];
    return true;
}

const char *tools_route(void *mpi, const char *const names[CALL_COUNT], struct routes *routes)
{
    for (enum call call = 0; call < CALL_COUNT; call++) {
        if (!front_served[call])
            continue;
        const char *name = names[call];
        void *outer = wrapper_of(mpi, name + 1), *inner = wrapper_of(mpi, name);
        /* Fortran bindings call the PMPI_ names, so Darshan wraps those too. */
        if (point_back(inner, name, call))
            routes->inner[call] = (any_function *)inner;
        routes->outer[call] = (any_function *)outer;
        if (!outer || point_back(outer, name, call))
            continue;
        /* A tool that defines the PMPI_ name itself cannot reach MPI by that name. */
        Dl_info tool;
        if ((in_one_object(outer, inner) || !object_imports(outer, name)) && dladdr(outer, &tool))
            return tool.dli_fname;
    }
    return NULL;
}
