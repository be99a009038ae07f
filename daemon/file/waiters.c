/* Answers the requests that wait on a file, once its state allows. */
#include "daemon/server/connection.h"

#include <errno.h>
#include <string.h>

/* The data is durable by then, so a ledger that cannot be finished delays a close only this long.
 */
enum { MOST_POST_FAILURES = 6 };

static void answer_failure(struct connection *connection, const struct file *file)
{
    struct error error = {EIO, "the drain failed"};
    file_complaint(file, &error);
    int64_t pending = file_pending_bytes(file);
    const char *path = file->store.identity.path;
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    reply.code = error.code;
    if (file->abandoned || file->trouble == TROUBLE_NONE)
        text_format(reply.text, sizeof reply.text, "on %s, %s", file->server->host, error.text);
    else if (file->trouble == TROUBLE_HELD)
        text_format(reply.text, sizeof reply.text,
                    "%s holds %s of it in its spool, because %s. On that node, choose: spillway "
                    "recover --force %s, spillway recover --to PATH, or spillway discard",
                    file->server->host, text_size(pending).text, error.text, path);
    else
        text_format(reply.text, sizeof reply.text,
                    "%s on %s; %s is safe in its spool. %s, then run there: spillway recover %s",
                    error.text, file->server->host, text_size(pending).text,
                    error.code == ENOSPC || error.code == EDQUOT ? "Free space" : "Mend that",
                    path);
    connection_reply(connection, &reply, -1);
}

static void answer_success(struct connection *connection, const struct file *file)
{
    struct message reply;
    message_init(&reply, MESSAGE_REPLY);
    if (connection->wait == WAIT_GONE)
        text_format(reply.text, sizeof reply.text,
                    file->kept ? "freed its kept logs; nothing is lost"
                               : "gave up %s that had not been drained; the file is incomplete",
                    text_size(connection->size).text);
    else if (connection->tell)
        text_format(reply.text, sizeof reply.text, "drained %s", text_size(connection->size).text);
    connection_reply(connection, &reply, -1);
}

static void answer_drain(struct connection *connection, const struct file *file)
{
    bool served = connection->ticket <= file->drains.served && !file->abandoned;
    bool told = file->finished || file->post_failures >= MOST_POST_FAILURES;
    bool ending = file->handles == 0 && !file_is_pending(file);
    if (connection->wait == WAIT_OUTCOME && served && ending && !told)
        return;
    /* A failure shows in the ledger before any rank acts on it. */
    bool refused = connection->ticket <= file->drains.refused &&
                   (!file->post_task.busy || file->post.errand != POST_REPORT);
    if (served && !file_has_loss(file))
        answer_success(connection, file);
    else if (served || refused || file->abandoned)
        answer_failure(connection, file);
}

static void answer(struct connection *connection, const struct file *file)
{
    switch (connection->wait) {
    case WAIT_FENCE:
    case WAIT_OUTCOME:
        answer_drain(connection, file);
        break;
    case WAIT_LOG_SYNC:
        if (file->trouble >= TROUBLE_FAILED || file_has_loss(file))
            answer_failure(connection, file);
        else if (connection->ticket <= file->syncs.served)
            answer_success(connection, file);
        else if (connection->ticket <= file->syncs.refused)
            connection_verdict(connection, &(struct error){EIO, "cannot flush the logs"});
        break;
    case WAIT_POSTED:
        if (file->posted.state != NODE_BLANK)
            answer_success(connection, file);
        else if (file->post_failures >= MOST_POST_FAILURES && !file->post_task.busy)
            connection_verdict(connection, &file->post.error);
        break;
    case WAIT_GONE:
        if (file->finished && !file_is_busy(file))
            answer_success(connection, file);
        break;
    default:
        break;
    }
}

void waiters_answer(struct file *file)
{
    for (struct connection *waiter = TAILQ_FIRST(&file->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        answer(waiter, file);
    }
}

void waiters_answer_copy(struct file *file, const struct error *error)
{
    struct error verdict = *error;
    if (!verdict.code)
        error_set(
            &verdict, 0, "wrote %s%s to %s", text_size(file->copy_progress->drained_bytes).text,
            !file->keep && file->progress->drained_bytes ? ", only what had not been drained," : "",
            file->copy_to);
    for (struct connection *waiter = TAILQ_FIRST(&file->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->wait == WAIT_COPY)
            connection_verdict(waiter, &verdict);
    }
}
