#include "daemon/work/window_stock.h"

#include <pthread.h>
#include <sys/mman.h>

enum { MOST_BYTES_OUT = 2 * WINDOW_BYTES_A_MOUNT, MOST_KEPT = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct window *kept[MOST_KEPT];
static int kept_count;
static int64_t bytes_out;

static struct window *map_window(void)
{
    struct window *window =
        mmap(NULL, sizeof *window, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (window == MAP_FAILED)
        return NULL;
    /* Only the part that is used may take memory. */
    (void)madvise(window, sizeof *window, MADV_NOHUGEPAGE);
    return window;
}

struct window *window_stock_take(int64_t size, bool optional)
{
    struct window *window = NULL;
    pthread_mutex_lock(&lock);
    if (!optional || bytes_out + size <= MOST_BYTES_OUT)
        window = kept_count > 0 ? kept[--kept_count] : map_window();
    bytes_out += window ? size : 0;
    pthread_mutex_unlock(&lock);
    return window;
}

void window_stock_return(struct window *window, int64_t size)
{
    pthread_mutex_lock(&lock);
    bytes_out -= size;
    if (kept_count < MOST_KEPT)
        kept[kept_count++] = window;
    else
        munmap(window, sizeof *window);
    pthread_mutex_unlock(&lock);
}

void window_stock_trim(void)
{
    pthread_mutex_lock(&lock);
    while (kept_count > 0)
        munmap(kept[--kept_count], sizeof(struct window));
    pthread_mutex_unlock(&lock);
}
