/* MPI's entry points. Both names are exported, because Fortran bindings call the PMPI_ ones. */
#include "interpose/front/front.h"

static inline word enter(any_function *const *route, enum call call, SIX_WORDS)
{
    if (route[call])
        return route[call](a, b, c, d, e, f);
    return front_bridge.serve(call, (word[]){a, b, c, d, e, f});
}

#define ENTRY(symbol, route, call)                                   \
    EXPORT any_function symbol;                                      \
    word symbol(SIX_WORDS)                                           \
    {                                                                \
        return enter(front_routes()->route, call, a, b, c, d, e, f); \
    }

#define ENTRIES_STAGE(name) \
    ENTRY(MPI_##name, outer, CALL_##name) ENTRY(PMPI_##name, inner, CALL_##name)
#define ENTRIES_FENCE ENTRIES_STAGE
#define ENTRIES_TRACK ENTRIES_STAGE
#define ENTRIES_FORWARD(name)
#define ENTRIES(name, class, traits) ENTRIES_##class(name)

FILE_CALLS(ENTRIES)

static int finalize(const char *name)
{
    bool first = !atomic_exchange(&front_bridge.finalizing, true);
    int verdict = first && front_bridge.finalize ? front_bridge.finalize() : 0;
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
