/* The C library's file functions. While no file is staged they go straight on. Otherwise they go
 * through the back end's guard, unless Spillway or MPI is the caller, or the call is on a
 * descriptor that is known to be of another file.
 *
 * The C library's headers are left out, since these are not its prototypes. */
#include "interpose/front/front.h"
#include "interpose/front/guarded.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <string.h>

int fileno(void *stream);

struct function {
    const char *name;
    unsigned traits; /* enum call_trait */
    struct file_arguments file[2];
};

/* Initial-exec, so that its first use allocates nothing. */
static _Thread_local struct caller caller __attribute__((tls_model("initial-exec")));

struct caller *front_caller(void)
{
    return &caller;
}

/* For each descriptor, the last generation of staged files that it is known not to be of. MPI's own
 * are never guarded, for MPI uses them outside its file functions too, with its locks held. Each
 * call that can give a descriptor of a file resets it, so a close need not. */
static _Atomic uint32_t cleared[1 << 16];
#define FOR_EVER UINT32_MAX

static inline bool is_listed(int fd)
{
    return (unsigned)fd < COUNT_OF(cleared);
}

static inline word note_result(unsigned traits, word command, word result)
{
    int fd = -1;
    if ((traits & GIVES_STREAM) && result)
        fd = fileno((void *)result);
    if ((traits & GIVES_DESCRIPTOR) ||
        ((traits & MAY_DUPLICATE) && ((int)command == F_DUPFD || (int)command == F_DUPFD_CLOEXEC)))
        fd = (int)result;
    if (is_listed(fd))
        atomic_store_explicit(&cleared[fd], caller.inside ? FOR_EVER : 0, memory_order_relaxed);
    return result;
}

static unsigned flags_of_open(unsigned traits, word how)
{
    const char *mode = (const char *)how;
    if ((traits & OPEN_FLAGS) ? how & O_TRUNC : mode && *mode == 'w')
        return CUTS;
    /* A stream's writes are never seen. */
    return (traits & OPEN_MODE) && mode && strpbrk(mode, "a+") ? GUARD_CHANGES : 0;
}

static struct posix_file file_of(struct file_arguments at, const word *arguments)
{
    struct posix_file file = {.directory = -1, .flags = at.flags};
    if (at.directory != NONE)
        file.directory = at.directory == HERE ? AT_FDCWD : (int)arguments[at.directory];
    if (at.path != NONE)
        file.path = at.path == ITSELF ? "." : (const char *)arguments[at.path];
    if (file.path && !*file.path)
        file.path = NULL;
    return file;
}

static word guard(const struct function *function, any_function *real, const word *arguments)
{
    struct posix_call call = {.name = function->name,
                              .real = real,
                              .arguments = arguments,
                              .failure = function->traits & FAILS_WITH_NULL ? 0 : -1};
    if (function->traits & FAILS_WITH_CODE)
        call.failure = EIO;
    uint32_t generation = front_bridge.generation, known[2] = {0, 0};
    bool in_doubt = false;
    for (int i = 0; i < 2 && !caller.inside; i++) {
        struct posix_file *file = &call.file[i];
        *file = file_of(function->file[i], arguments);
        if (!file->path && is_listed(file->directory) &&
            (known[i] = cleared[file->directory]) >= generation)
            file->directory = -1;
        in_doubt |= file->path || file->directory >= 0 || (file->flags & GUARD_SPAWNS);
    }
    if (!in_doubt)
        return posix_make(&call);
    if (function->traits & (OPEN_FLAGS | OPEN_MODE))
        call.file[0].flags |= flags_of_open(function->traits, arguments[function->file->path + 1]);
    if ((function->traits & MAY_EXCHANGE) && (arguments[4] & RENAME_EXCHANGE))
        call.file[1].flags = MOVES;
    int last_path = MAX(function->file[0].path, function->file[1].path);
    call.may_defer = function->traits & DEFERS &&
                     !(function->traits & HAS_FLAGS && (int)arguments[last_path + 1]);
    word result = front_bridge.guard(&call);
    for (int i = 0; i < 2; i++)
        if (call.file[i].unrelated && !call.file[i].path && is_listed(call.file[i].directory))
            atomic_compare_exchange_strong(&cleared[call.file[i].directory], &known[i], generation);
    return result;
}

static word missing(SIX_WORDS)
{
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    errno = ENOSYS;
    return -1;
}

/* Not strncmp: a sanitizer's runtime makes guarded calls before its own strncmp works. */
static bool begins_with(const char *name, const char *start)
{
    while (*start && *name == *start)
        name++, start++;
    return !*start;
}

/* A newer C library keeps the __*xstat forms only under the version that first had them. An
 * older one answers RTLD_NEXT with the oldest version of a function that has two. */
static any_function *look_up(const char *name)
{
    static const char *const versions[] = {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17", "GLIBC_2.27"};
    const char *newest = begins_with(name, "realpath") ? "GLIBC_2.3"
                         : begins_with(name, "glob")   ? "GLIBC_2.27"
                                                       : NULL;
    void *next = newest ? dlvsym(RTLD_NEXT, name, newest) : NULL;
    next = next ? next : dlsym(RTLD_NEXT, name);
    for (size_t i = 0; !next && i < COUNT_OF(versions); i++)
        next = dlvsym(RTLD_NEXT, name, versions[i]);
    return next ? (any_function *)next : missing;
}

#define GUARD(name, traits, ...)                                                  \
    static any_function first_##name;                                             \
    static any_function *_Atomic next_##name = first_##name;                      \
    static word first_##name(SIX_WORDS)                                           \
    {                                                                             \
        next_##name = look_up(#name);                                             \
        return next_##name(a, b, c, d, e, f);                                     \
    }                                                                             \
    __attribute__((noinline)) static word watched_##name(SIX_WORDS)               \
    {                                                                             \
        static const struct function function = {#name, traits, {__VA_ARGS__}};   \
        return guard(&function, next_##name, (const word[]){a, b, c, d, e, f});   \
    }                                                                             \
    EXPORT word guarded_##name(SIX_WORDS) __asm__(#name);                         \
    word guarded_##name(SIX_WORDS)                                                \
    {                                                                             \
        any_function *next = front_bridge.guarded ? watched_##name : next_##name; \
        return note_result(traits, b, next(a, b, c, d, e, f));                    \
    }
#define GUARD_BOTH(name, ...) GUARD(name, __VA_ARGS__) GUARD(name##64, __VA_ARGS__)

GUARDED(GUARD, GUARD_BOTH)

/* A signal handler's call is often the first of these, and must not enter the dynamic linker. */
__attribute__((constructor)) static void look_up_for_handlers(void)
{
    next_read = look_up("read");
    next_write = look_up("write");
}
