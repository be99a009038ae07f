/* Finds the program's MPI at its first MPI-IO call, and decides where each call goes. With an
 * unknown MPI, or a tool that would carry calls past the back end, nothing is staged. */
#include "interpose/front/front.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SOME_MPI_ERROR = 15 };

#define CALL_TEXT(name, class, traits) "PMPI_" #name,
static const char *const names[CALL_COUNT] = {FILE_CALLS(CALL_TEXT)};

static struct routes routes;
static any_function *real[CALL_COUNT];

/* A program may find the large-count functions here although its MPI has none. */
static word forward(enum call call, const word *arguments)
{
    unsigned traits = call_traits(call);
    if (!real[call] && (traits & LARGE) && arguments[traits & AT ? 3 : 2] <= INT_MAX)
        call = call_with(traits & ~(unsigned)LARGE);
    if (!real[call])
        return SOME_MPI_ERROR;
    return real[call](arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                      arguments[5]);
}

static int pass_through(enum call call, word *arguments)
{
    return (int)forward(call, arguments);
}

struct bridge front_bridge = {
    .version = SPILLWAY_VERSION, .forward = forward, .caller = front_caller, .serve = pass_through};

static void *find_mpi(const char **path)
{
    /* A function that tools do not wrap. */
    return object_defining("PMPI_Type_get_envelope", path);
}

any_function *front_next(const char *name)
{
    const char *path;
    void *next = dlsym(RTLD_NEXT, name);
    void *mpi = next ? NULL : find_mpi(&path);
    return (any_function *)(mpi ? dlsym(mpi, name) : next);
}

/* One line for the job, where the launcher tells the rank. */
static void decline(const char *why, const char *what)
{
    static const char *const ranks[] = {"PMI_RANK",    "PMIX_RANK",      "OMPI_COMM_WORLD_RANK",
                                        "PALS_RANKID", "FLUX_TASK_RANK", "SLURM_PROCID"};
    const char *rank = NULL;
    for (size_t i = 0; !rank && i < COUNT_OF(ranks); i++)
        rank = getenv(ranks[i]);
    if (!rank || strcmp(rank, "0") == 0)
        fprintf(stderr, "spillway: writing directly, with nothing staged: %s: %s\n", why, what);
}

static const char *abi_of(void *mpi, const char *path)
{
    if (strstr(path, "libmpi_abi"))
        return NULL;
    if (dlsym(mpi, "ompi_mpi_comm_world"))
        return "openmpi";
    return dlsym(mpi, "MPIR_Dup_fn") ? "mpich" : NULL;
}

static bool load_back_end(const char *abi)
{
    Dl_info self;
    char here[PATH_MAX], path[PATH_MAX + 32];
    if (!dladdr(&routes, &self) || !realpath(self.dli_fname, here)) {
        decline("cannot find the library's own folder", "name it by an absolute path");
        return false;
    }
    *strrchr(here, '/') = '\0';
    snprintf(path, sizeof path, "%s/spillway/%s.so", here, abi);
    void *back_end = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    bool (*start)(struct bridge *) = NULL;
    if (back_end)
        start = (bool (*)(struct bridge *))dlsym(back_end, "spillway_back_end");
    if (start && start(&front_bridge))
        return true;
    if (start)
        decline("the back end is of another release", path);
    else
        decline("cannot load the back end for this MPI", dlerror());
    return false;
}

static void bind(void)
{
    const char *path = "none is loaded";
    void *mpi = find_mpi(&path);
    for (enum call call = 0; mpi && call < CALL_COUNT; call++)
        real[call] = (any_function *)dlsym(mpi, names[call]);
    const char *abi = mpi ? abi_of(mpi, path) : NULL;
    const char *tool = abi ? tools_route(mpi, names, &routes) : NULL;
    if (!abi)
        decline("unknown MPI library", path);
    else if (tool)
        decline("name this tool before libspillway.so in LD_PRELOAD", tool);
    else if (load_back_end(abi))
        return;
    for (enum call call = 0; call < CALL_COUNT; call++) {
        routes.outer[call] = front_next(names[call] + 1);
        routes.inner[call] = front_next(names[call]);
    }
}

const struct routes *front_routes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bind);
    return &routes;
}
