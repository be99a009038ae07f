/* bad_client FOLDER CASE FILE: sends the daemon of a test's FOLDER one kind of bad input, and
 * prints the refusal as "ERRNO: text". FILE is a scratch file for the cases that need a handle. */
#include "common/base/sys.h"
#include "common/base/text.h"
#include "common/format/entry.h"
#include "common/ipc/client.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE_MS = 20000, HEAD_SIZE = offsetof(struct message, text) };

static struct place place;
static struct client client;
static struct message request, reply;
static struct error error;
static const char *scratch;

static void require(bool condition)
{
    if (!condition) {
        fprintf(stderr, "bad_client: %s\n", error.code ? error.text : "a call failed");
        exit(2);
    }
}

/* The last connection stays open. */
static void connect_anew(void)
{
    sys_close(&client.control);
    client_init(&client, &place, PATIENCE_MS);
    require(client_connect(&client, CLIENT_IF_RUNNING, &error) == 0);
}

static void hear(void)
{
    require(client_receive(&client, &reply, NULL, &error) == 0);
}

static void ask(const struct message_fds *fds)
{
    require(client_send(&client, &request, fds, &error) == 0);
    hear();
}

static void send_raw(const void *bytes, size_t size)
{
    require(send(client.socket, bytes, size, 0) == (ssize_t)size);
    hear();
}

static struct message_fds prepare_attach(void)
{
    struct message_fds fds = {2, {open(scratch, O_RDWR | O_CREAT, 0600), open(".", O_PATH)}};
    struct stat status;
    require(fstat(fds.fd[0], &status) == 0);
    message_init(&request, MESSAGE_ATTACH);
    request.attach = (struct attach_request){.open_id = 1,
                                             .device = status.st_dev,
                                             .inode = status.st_ino,
                                             .timeout_ms = PATIENCE_MS,
                                             .domain_size = MIB,
                                             .nodes = 1};
    text_copy(request.text, sizeof request.text, scratch);
    return fds;
}

/* Gets a handle, and begins a request about its file. */
static void attach(enum message_type next)
{
    struct message_fds fds = prepare_attach();
    ask(&fds);
    require(reply.code == 0);
    message_init(&request, next);
    request.entry = reply.entry;
}

static void garbage(void)
{
    send_raw("GET / HTTP/1.0\r\n\r\n", 18);
}

static void cut_short(void)
{
    send_raw(&request, HEAD_SIZE / 2);
}

static void oversized(void)
{
    static char packet[64 * 1024];
    memset(packet, 'x', sizeof packet - 1);
    memcpy(packet, &request, HEAD_SIZE);
    send_raw(packet, sizeof packet);
}

static void unterminated(void)
{
    memset(request.text, 'x', sizeof request.text);
    send_raw(&request, HEAD_SIZE + sizeof request.text);
}

static void new_version(void)
{
    request.version = 99;
    ask(NULL);
}

static void unknown_type(void)
{
    request.type = 999;
    ask(NULL);
}

static void no_hello(void)
{
    client.socket = socket_connect(open(place.path, O_PATH), "socket");
    ask(NULL);
}

static void no_handle(void)
{
    request.type = MESSAGE_FENCE;
    ask(NULL);
}

static void no_descriptors(void)
{
    prepare_attach();
    ask(NULL);
}

static void relative_path(void)
{
    struct message_fds fds = prepare_attach();
    text_copy(request.text, sizeof request.text, "relative");
    ask(&fds);
}

static void wild_node(void)
{
    struct message_fds fds = prepare_attach();
    request.attach.node = UINT32_MAX;
    ask(&fds);
}

static void unknown_entry(void)
{
    request.type = MESSAGE_DISCARD;
    ask(NULL);
}

static void wild_slot(void)
{
    attach(MESSAGE_REATTACH);
    request.slot = UINT64_MAX;
    connect_anew();
    ask(NULL);
}

static void wild_segment(void)
{
    attach(MESSAGE_SEGMENT);
    request.segment.sequence = UINT64_MAX;
    request.segment.size = -1;
    ask(NULL);
}

static void too_many_handles(void)
{
    struct rlimit limit;
    require(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    attach(MESSAGE_JOIN);
    for (int handles = 1; handles <= ENTRY_MAX_SLOTS; handles++) {
        require(reply.code == 0);
        connect_anew();
        ask(NULL);
    }
}

/* Asks without ever reading, until the daemon hangs up. */
static void deaf(void)
{
    while (client_send(&client, &request, NULL, &error) == 0)
        continue;
    reply.code = error.code;
    text_copy(reply.text, sizeof reply.text, error.text);
}

/* More jobs than there are accounts, with names and numbers that no job has. */
static void wild_accounts(void)
{
    for (int job = 0; job < 200; job++) {
        connect_anew();
        message_init(&request, MESSAGE_ACCOUNT);
        text_format(request.text, sizeof request.text, "%d\"}\n<0>\xff%999d", job, 0);
        request.account = (struct account_news){INT64_MAX, {INT64_MAX, INT64_MIN, [14] = 1}};
        for (int i = 0; i < 5; i++)
            require(client_send(&client, &request, NULL, &error) == 0);
        message_init(&request, MESSAGE_STATUS);
        ask(NULL);
    }
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(garbage),       CASE(cut_short),    CASE(oversized),
                 CASE(unterminated),  CASE(new_version),  CASE(unknown_type),
                 CASE(no_hello),      CASE(no_handle),    CASE(no_descriptors),
                 CASE(relative_path), CASE(wild_node),    CASE(unknown_entry),
                 CASE(wild_slot),     CASE(wild_segment), CASE(too_many_handles),
                 CASE(deaf),          CASE(wild_accounts)};
    for (size_t i = 0; argc == 4 && i < COUNT_OF(cases); i++) {
        if (strcmp(cases[i].name, argv[2]) != 0)
            continue;
        require(text_copy(place.path, sizeof place.path, argv[1]));
        scratch = argv[3];
        client.control = -1;
        connect_anew();
        message_init(&request, MESSAGE_STATUS);
        cases[i].run();
        printf("%s: %s\n", reply.code ? strerrorname_np(reply.code) : "accepted", reply.text);
        return 0;
    }
    fprintf(stderr, "usage: bad_client FOLDER CASE FILE\n");
    return 2;
}
