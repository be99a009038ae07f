/* The connection stays open until the process ends, which tells the daemon that the job goes on
 * between checkpoints. News that cannot be sent waits for the next. */
#include "interpose/file/account.h"

#include "common/base/sys.h"
#include "common/base/text.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum { PATIENCE_MS = 1000, SHUNNED_MS = 60000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t member; /* a child of a fork is none */
static struct client client;
static struct account_news untold;
static int64_t shunned_until_ms;

_Static_assert(REASON_COUNT <= COUNT_OF(untold.direct_bytes), "a message has room for each reason");

/* A daemon that is stuck, or keeps no accounts, must not cost every open and close a wait. */
static bool reach(void)
{
    struct error error = {0};
    if (now_ms() < shunned_until_ms)
        return false;
    if (client_connect(&client, CLIENT_IF_RUNNING, &error) < 0 || !(client.flags & FLAG_ACCOUNTS)) {
        client_close(&client);
        shunned_until_ms = error.code == ECONNREFUSED ? 0 : now_ms() + SHUNNED_MS;
        return false;
    }
    sys_close(&client.control);
    sys_lift(&client.socket);
    return true;
}

static void tell(void)
{
    struct message news;
    message_init(&news, MESSAGE_ACCOUNT);
    news.account = untold;
    text_copy(news.text, JOB_SIZE, sys_job_id());
    if (message_send(client.socket, &news, NULL) == 0 ||
        (errno != EAGAIN && reach() && message_send(client.socket, &news, NULL) == 0))
        untold = (struct account_news){0};
}

void account_join(const struct place *place)
{
    if (member)
        return;
    pthread_mutex_lock(&lock);
    if (!member) {
        client_init(&client, place, PATIENCE_MS);
        member = getpid();
        tell();
    }
    pthread_mutex_unlock(&lock);
}

bool account_is_joined(void)
{
    return member != 0;
}

void account_add(const struct tally *tally, int64_t more_blocked_ns)
{
    if (member != getpid())
        return;
    pthread_mutex_lock(&lock);
    untold.blocked_ns += more_blocked_ns + (tally ? tally_blocked_ns(tally) : 0);
    for (int i = 0; tally && i < REASON_COUNT; i++)
        untold.direct_bytes[i] += tally->sums.direct[i];
    if (untold.blocked_ns > 0)
        tell();
    pthread_mutex_unlock(&lock);
}
