/* An allocator that lacks aligned_alloc, as conda-forge's jemalloc does. A block from that function
 * is then the C library's, and ends the process when it is freed. */
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *libc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void libc_free(void *block) __asm__("__libc_free");

/* Lies just before each block. */
struct header {
    void *start;
    size_t size;
    uintptr_t mark;
};

static struct header *header_of(void *block)
{
    struct header *header = (struct header *)block - 1;
    if (header->mark != ~(uintptr_t)block)
        abort();
    return header;
}

void *memalign(size_t alignment, size_t size)
{
    size_t lead = alignment < 32 ? 32 : alignment;
    char *start = size > SIZE_MAX - lead ? NULL : libc_memalign(lead, lead + size);
    if (!start)
        return NULL;
    char *block = start + lead;
    ((struct header *)block)[-1] = (struct header){start, size, ~(uintptr_t)block};
    return block;
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = memalign(alignment, size);
    return *block ? 0 : ENOMEM;
}

void *malloc(size_t size)
{
    return memalign(1, size);
}

void *calloc(size_t count, size_t size)
{
    size_t bytes;
    void *block = __builtin_mul_overflow(count, size, &bytes) ? NULL : memalign(1, bytes);
    return block ? memset(block, 0, bytes) : NULL;
}

size_t malloc_usable_size(void *block)
{
    return block ? header_of(block)->size : 0;
}

void free(void *block)
{
    if (block)
        libc_free(header_of(block)->start);
}

void *realloc(void *old, size_t size)
{
    size_t kept = malloc_usable_size(old);
    void *block = memalign(1, size);
    if (block && old) {
        memcpy(block, old, kept < size ? kept : size);
        free(old);
    }
    return block;
}
