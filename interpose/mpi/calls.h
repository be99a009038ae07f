/* Every MPI_File function, with what Spillway does about it. The entry points are made from this.
 *
 *   STAGE     logged on the node, or read from its logs
 *   FENCE     waits for the pending bytes that it may touch, and then goes to MPI
 *   TRACK     answered from, or recorded in, the library's own state; never waits for a drain
 *   FORWARD   left alone, and so not exported
 *
 * The traits of a data access also give its arguments:
 *   file, [offset if AT], buffer, [count, type unless END], [status or request unless BEGIN] */
#pragma once

enum trait {
    READ = 1 << 0,
    WRITE = 1 << 1,
    AT = 1 << 2,     /* at an explicit offset */
    SHARED = 1 << 3, /* at the shared pointer; with neither, at the individual one */
    ALL = 1 << 4,    /* collective */
    NONBLOCKING = 1 << 5,
    BEGIN = 1 << 6,
    END = 1 << 7,
    LARGE = 1 << 8, /* the count is an MPI_Count */
};

#define FILE_CALLS(X)                                                          \
    X(File_write, STAGE, WRITE)                                                \
    X(File_write_c, STAGE, WRITE | LARGE)                                      \
    X(File_write_all, STAGE, WRITE | ALL)                                      \
    X(File_write_all_c, STAGE, WRITE | ALL | LARGE)                            \
    X(File_iwrite, STAGE, WRITE | NONBLOCKING)                                 \
    X(File_iwrite_c, STAGE, WRITE | NONBLOCKING | LARGE)                       \
    X(File_iwrite_all, STAGE, WRITE | ALL | NONBLOCKING)                       \
    X(File_iwrite_all_c, STAGE, WRITE | ALL | NONBLOCKING | LARGE)             \
    X(File_write_all_begin, STAGE, WRITE | ALL | BEGIN)                        \
    X(File_write_all_begin_c, STAGE, WRITE | ALL | BEGIN | LARGE)              \
    X(File_write_all_end, STAGE, WRITE | ALL | END)                            \
    X(File_write_at, STAGE, WRITE | AT)                                        \
    X(File_write_at_c, STAGE, WRITE | AT | LARGE)                              \
    X(File_write_at_all, STAGE, WRITE | AT | ALL)                              \
    X(File_write_at_all_c, STAGE, WRITE | AT | ALL | LARGE)                    \
    X(File_iwrite_at, STAGE, WRITE | AT | NONBLOCKING)                         \
    X(File_iwrite_at_c, STAGE, WRITE | AT | NONBLOCKING | LARGE)               \
    X(File_iwrite_at_all, STAGE, WRITE | AT | ALL | NONBLOCKING)               \
    X(File_iwrite_at_all_c, STAGE, WRITE | AT | ALL | NONBLOCKING | LARGE)     \
    X(File_write_at_all_begin, STAGE, WRITE | AT | ALL | BEGIN)                \
    X(File_write_at_all_begin_c, STAGE, WRITE | AT | ALL | BEGIN | LARGE)      \
    X(File_write_at_all_end, STAGE, WRITE | AT | ALL | END)                    \
    X(File_write_shared, FENCE, WRITE | SHARED)                                \
    X(File_write_shared_c, FENCE, WRITE | SHARED | LARGE)                      \
    X(File_iwrite_shared, FENCE, WRITE | SHARED | NONBLOCKING)                 \
    X(File_iwrite_shared_c, FENCE, WRITE | SHARED | NONBLOCKING | LARGE)       \
    X(File_write_ordered, STAGE, WRITE | SHARED | ALL)                         \
    X(File_write_ordered_c, STAGE, WRITE | SHARED | ALL | LARGE)               \
    X(File_write_ordered_begin, STAGE, WRITE | SHARED | ALL | BEGIN)           \
    X(File_write_ordered_begin_c, STAGE, WRITE | SHARED | ALL | BEGIN | LARGE) \
    X(File_write_ordered_end, STAGE, WRITE | SHARED | ALL | END)               \
    X(File_read, STAGE, READ)                                                  \
    X(File_read_c, STAGE, READ | LARGE)                                        \
    X(File_read_all, STAGE, READ | ALL)                                        \
    X(File_read_all_c, STAGE, READ | ALL | LARGE)                              \
    X(File_iread, STAGE, READ | NONBLOCKING)                                   \
    X(File_iread_c, STAGE, READ | NONBLOCKING | LARGE)                         \
    X(File_iread_all, STAGE, READ | ALL | NONBLOCKING)                         \
    X(File_iread_all_c, STAGE, READ | ALL | NONBLOCKING | LARGE)               \
    X(File_read_all_begin, STAGE, READ | ALL | BEGIN)                          \
    X(File_read_all_begin_c, STAGE, READ | ALL | BEGIN | LARGE)                \
    X(File_read_all_end, STAGE, READ | ALL | END)                              \
    X(File_read_at, STAGE, READ | AT)                                          \
    X(File_read_at_c, STAGE, READ | AT | LARGE)                                \
    X(File_read_at_all, STAGE, READ | AT | ALL)                                \
    X(File_read_at_all_c, STAGE, READ | AT | ALL | LARGE)                      \
    X(File_iread_at, STAGE, READ | AT | NONBLOCKING)                           \
    X(File_iread_at_c, STAGE, READ | AT | NONBLOCKING | LARGE)                 \
    X(File_iread_at_all, STAGE, READ | AT | ALL | NONBLOCKING)                 \
    X(File_iread_at_all_c, STAGE, READ | AT | ALL | NONBLOCKING | LARGE)       \
    X(File_read_at_all_begin, STAGE, READ | AT | ALL | BEGIN)                  \
    X(File_read_at_all_begin_c, STAGE, READ | AT | ALL | BEGIN | LARGE)        \
    X(File_read_at_all_end, STAGE, READ | AT | ALL | END)                      \
    X(File_read_shared, FENCE, READ | SHARED)                                  \
    X(File_read_shared_c, FENCE, READ | SHARED | LARGE)                        \
    X(File_iread_shared, FENCE, READ | SHARED | NONBLOCKING)                   \
    X(File_iread_shared_c, FENCE, READ | SHARED | NONBLOCKING | LARGE)         \
    X(File_read_ordered, STAGE, READ | SHARED | ALL)                           \
    X(File_read_ordered_c, STAGE, READ | SHARED | ALL | LARGE)                 \
    X(File_read_ordered_begin, STAGE, READ | SHARED | ALL | BEGIN)             \
    X(File_read_ordered_begin_c, STAGE, READ | SHARED | ALL | BEGIN | LARGE)   \
    X(File_read_ordered_end, STAGE, READ | SHARED | ALL | END)                 \
    X(File_open, FENCE, 0)                                                     \
    X(File_close, FENCE, 0)                                                    \
    X(File_delete, FENCE, 0)                                                   \
    X(File_sync, FENCE, 0)                                                     \
    X(File_set_size, FENCE, 0)                                                 \
    X(File_preallocate, FENCE, 0)                                              \
    X(File_set_atomicity, FENCE, 0)                                            \
    X(File_seek_shared, FENCE, 0)                                              \
    X(File_get_size, TRACK, 0)                                                 \
    X(File_seek, TRACK, 0)                                                     \
    X(File_get_position, TRACK, 0)                                             \
    X(File_get_position_shared, TRACK, 0)                                      \
    X(File_set_view, TRACK, 0)                                                 \
    X(File_set_info, TRACK, 0)                                                 \
    X(File_get_info, TRACK, 0)                                                 \
    X(File_c2f, FORWARD, 0)                                                    \
    X(File_f2c, FORWARD, 0)                                                    \
    X(File_toint, FORWARD, 0)                                                  \
    X(File_fromint, FORWARD, 0)                                                \
    X(File_call_errhandler, FORWARD, 0)                                        \
    X(File_create_errhandler, FORWARD, 0)                                      \
    X(File_get_errhandler, FORWARD, 0)                                         \
    X(File_set_errhandler, FORWARD, 0)                                         \
    X(File_get_amode, FORWARD, 0)                                              \
    X(File_get_atomicity, FORWARD, 0)                                          \
    X(File_get_byte_offset, FORWARD, 0)                                        \
    X(File_get_group, FORWARD, 0)                                              \
    X(File_get_type_extent, FORWARD, 0)                                        \
    X(File_get_type_extent_c, FORWARD, 0)                                      \
    X(File_get_view, FORWARD, 0)

#define CALL_NAME(name, class, traits) CALL_##name,
enum call { FILE_CALLS(CALL_NAME) CALL_COUNT };
#undef CALL_NAME

static inline unsigned call_traits(enum call call)
{
#define CALL_TRAITS(name, class, traits) traits,
    static const unsigned short all[CALL_COUNT] = {FILE_CALLS(CALL_TRAITS)};
#undef CALL_TRAITS
    return all[call];
}

/* The data access that has exactly these traits. There must be one. */
static inline enum call call_with(unsigned traits)
{
    enum call call = 0;
    while (call + 1 < CALL_COUNT && call_traits(call) != traits)
        call++;
    return call;
}
