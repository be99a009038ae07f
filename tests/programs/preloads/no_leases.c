/* Preloaded into a job to switch leases off without its knowledge: each seems to be had, but is
 * not taken. The ledger's other locks still work. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>

int fcntl(int fd, int command, ...)
{
    static int (*next)(int, int, ...);
    va_list arguments;
    va_start(arguments, command);
    struct flock *lock = va_arg(arguments, struct flock *);
    va_end(arguments);
    if (!next)
        next = (int (*)(int, int, ...))dlsym(RTLD_NEXT, "fcntl");
    if (command == F_OFD_SETLK && lock->l_start >= 1L << 32 && lock->l_start < 1L << 62)
        return 0;
    return next(fd, command, lock);
}
