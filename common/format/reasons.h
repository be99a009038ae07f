/* Why bytes were not staged: the key in a report, and the explanation in the summary.
 * A job's account numbers them in this order, so a new one goes last. */
#pragma once

#define DIRECT_REASONS(X)                                                                    \
    X(disabled, "staging is off (cache = disable)")                                          \
    X(unusable, "the spool, the daemon or the file could not be used (try: spillway check)") \
    X(shared, "the file was open elsewhere at the same time")                                \
    X(independent, "independent writes (see the setting `independent`)")                     \
    X(full, "the spool was full (see the setting `capacity`)")                               \
    X(fences, "the file needed too many fences, so staging stopped (see `fence_limit`)")     \
    X(atomic, "atomic mode")                                                                 \
    X(datarep, "a data representation other than native")                                    \
    X(shared_pointer, "shared file pointer")                                                 \
    X(memory, "the buffer is not host memory, or its datatype cannot be decoded")            \
    X(irregular, "a part of an etype, or a write past the largest size that a file may have")

#define REASON_NAME(name, why) REASON_##name,
/* REASON_NONE: the bytes are logged. */
enum reason { DIRECT_REASONS(REASON_NAME) REASON_COUNT, REASON_NONE = REASON_COUNT };

static inline const char *reason_key(enum reason reason)
{
#define REASON_KEY(name, why) #name,
    static const char *const keys[] = {DIRECT_REASONS(REASON_KEY)};
    return keys[reason];
}
