/* MPI's entry points. Both names are exported, because Fortran bindings call the PMPI_ ones. */
#include "interpose/front/front.h"
#include "interpose/front/output.h"

#define ENTRY(symbol, route, name)                                             \
    EXPORT any_function symbol;                                                \
    word symbol(SIX_WORDS)                                                     \
    {                                                                          \
        any_function *next = front_routes()->route[CALL_##name];               \
        return next ? next(a, b, c, d, e, f) : serve_##name(a, b, c, d, e, f); \
    }

#define ENTRIES(name)                                                       \
    static word serve_##name(SIX_WORDS)                                     \
    {                                                                       \
        return front_bridge.serve(CALL_##name, (word[]){a, b, c, d, e, f}); \
    }                                                                       \
    ENTRY(MPI_##name, outer, name) ENTRY(PMPI_##name, inner, name)
#define SERVED(name) [CALL_##name] = serve_##name,

#define TAKEN_STAGE(what, name) what(name)
#define TAKEN_FENCE TAKEN_STAGE
#define TAKEN_TRACK TAKEN_STAGE
#define TAKEN_FORWARD(what, name)
#define ENTRIES_IF_TAKEN(name, class, traits) TAKEN_##class(ENTRIES, name)
#define SERVED_IF_TAKEN(name, class, traits) TAKEN_##class(SERVED, name)

FILE_CALLS(ENTRIES_IF_TAKEN)

any_function *const front_served[CALL_COUNT] = {FILE_CALLS(SERVED_IF_TAKEN)};

static int finalize(const char *name)
{
    bool first = !atomic_exchange(&front_bridge.finalizing, true);
    int verdict = first && front_bridge.finalize ? front_bridge.finalize() : 0;
    if (first)
        output_report();
    any_function *next = front_next(name);
    int code = next ? (int)next(0, 0, 0, 0, 0, 0) : 0;
    return verdict ? verdict : code;
}

EXPORT int MPI_Finalize(void);
int MPI_Finalize(void)
{
    return finalize("MPI_Finalize");
}

EXPORT int PMPI_Finalize(void);
int PMPI_Finalize(void)
{
    return finalize("PMPI_Finalize");
}
