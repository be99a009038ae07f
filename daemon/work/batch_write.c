/* Each step paints the next window and writes it. One worker paints at a time, while the others
 * write. The first error ends the batch, and is the one reported. */
#include "daemon/work/batch_write.h"

#include "daemon/work/window_stock.h"

struct steps {
    struct batch_write *write;
    _Atomic bool must_flush;
    pthread_mutex_t lock; /* for the batch, and for what follows */
    bool failed;
    uint32_t painted;
    struct error *error;
};

static void note_failure(struct steps *steps, const struct error *error)
{
    if (!steps->failed)
        *steps->error = *error;
    steps->failed = true;
}

/* Returns whether there was one. */
static bool paint_next(struct steps *steps, struct window *window, uint32_t *number)
{
    struct error error;
    pthread_mutex_lock(&steps->lock);
    int result = steps->failed ? 0 : batch_next_window(steps->write->batch, window, &error);
    if (result < 0) {
        steps->write->log_failed = true;
        note_failure(steps, &error);
    }
    *number = result > 0 ? steps->painted++ : 0;
    pthread_mutex_unlock(&steps->lock);
    return result > 0;
}

/* Returns 1 if there may be more to do, 0 if not, or -1. */
static int write_next(struct steps *steps, bool spare, struct error *error)
{
    const struct batch_write *write = steps->write;
    int64_t size = write->batch->window_size;
    struct window *window = window_stock_take(size, spare);
    if (!window)
        return spare ? 0 : error_set(error, ENOMEM, "out of memory");
    uint32_t number;
    int result = paint_next(steps, window, &number);
    if (result && output_write(write->output, window, number, &write->traffic, error) < 0)
        result = -1;
    window_stock_return(window, size);
    return result;
}

static bool step(void *context, bool spare)
{
    struct steps *steps = context;
    struct error error;
    int result;
    if (atomic_exchange(&steps->must_flush, false))
        result = output_flush(steps->write->output, &error) < 0 ? -1 : 1;
    else
        result = write_next(steps, spare, &error);
    if (result < 0) {
        pthread_mutex_lock(&steps->lock);
        note_failure(steps, &error);
        pthread_mutex_unlock(&steps->lock);
    }
    return result > 0;
}

int batch_write(struct batch_write *write, struct error *error)
{
    struct steps steps = {write, write->flush_first, PTHREAD_MUTEX_INITIALIZER, false, 0, error};
    int64_t spares = MIN((write->batch->bytes - 1) / write->batch->window_size,
                         write_rules_most_workers(&write->output->rules) - 1) +
                     write->flush_first;
    pool_share(write->pool, write->task, (int)MIN(spares, write->pool->drain_limit - 1), step,
               &steps);
    pthread_mutex_destroy(&steps.lock);
    return steps.failed ? -1 : 0;
}
