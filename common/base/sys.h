/* System calls made whole. Those that return int give 0, or -1 with errno set. */
#pragma once

#include "common/base/text.h"

#include <sys/resource.h>
#include <sys/types.h>
#include <sys/uio.h>

/* Carry on after short transfers and EINTR. */
int sys_write_at(int fd, const void *data, size_t size, int64_t offset);
/* Changes `parts`. */
int sys_write_parts_at(int fd, struct iovec *parts, int count, int64_t offset);
/* Returns the bytes read, fewer than `size` only at the end of the file, or -1. */
ssize_t sys_read_at(int fd, void *data, size_t size, int64_t offset);

/* Gives the file real blocks for its first `size` bytes, so that a mapping cannot fault. */
int sys_allocate(int fd, int64_t size);
/* Returns the file's size as its server has it, which also renews what the mount caches; or -1. */
int64_t sys_fresh_size(int fd);
/* The same, with the mtime from that one answer. `mtime_ns` may be NULL. */
int64_t sys_fresh_size_and_mtime(int fd, int64_t *mtime_ns);
/* A path that leads to the file behind `fd`. */
struct short_text sys_link_to(int fd);
/* Opens the file behind `fd` again, whatever its name is now. Returns the descriptor. */
int sys_reopen(int fd, int flags);
/* The present absolute name of the file behind `fd`. Asks no file server. */
int sys_path_of(int fd, char path[PATH_MAX]);
/* Moves a descriptor that is to be kept past the numbers that select() can take, if the limit
 * allows and the process has many. Like any close, that drops its POSIX locks on the file. */
void sys_lift(int *fd);
/* Closes *fd if it is open and sets it to -1. Keeps errno. */
void sys_close(int *fd);
/* Like `mkdir -p`. */
int sys_make_directories(const char *path, mode_t mode);

/* Memory to `free`, or NULL with errno set. Use it for aligned_alloc, which some preloaded
 * allocators lack: their `free` then crashes on the C library's block. */
void *sys_aligned(size_t alignment, size_t size);
/* This process's soft limit, such as RLIMIT_FSIZE; INT64_MAX if there is none. */
int64_t sys_limit(int resource);
/* Never 0. */
uint64_t sys_random_id(void);
void sys_sleep_ms(int64_t milliseconds);
void sys_host_name(char host[HOST_SIZE]);
/* The batch job that this process belongs to, or "". */
const char *sys_job_id(void);

/* Where the parts of one build or installation are. Finds "PREFIX/relative" from the location of
 * the running code, which is in PREFIX/bin, PREFIX/lib or PREFIX/lib/spillway. */
int sys_find_part(const char *relative, char path[PATH_MAX]);
