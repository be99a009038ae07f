#include "common/ipc/protocol.h"

#include "common/base/sys.h"
#include "common/base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A library and a daemon of different releases must understand each other. */
ASSERT_SIZE(attach_request, 128);
ASSERT_OFFSET(attach_request, device, 8);
ASSERT_OFFSET(attach_request, inode, 16);
ASSERT_OFFSET(attach_request, size, 24);
ASSERT_OFFSET(attach_request, mtime_ns, 32);
ASSERT_OFFSET(attach_request, timeout_ms, 40);
ASSERT_OFFSET(attach_request, domain_size, 48);
ASSERT_OFFSET(attach_request, node, 56);
ASSERT_OFFSET(attach_request, nodes, 60);
ASSERT_OFFSET(attach_request, job, 64);

ASSERT_SIZE(account_news, 128);
ASSERT_OFFSET(account_news, direct_bytes, 8);

ASSERT_SIZE(message, 4256);
ASSERT_OFFSET(message, version, 4);
ASSERT_OFFSET(message, type, 6);
ASSERT_OFFSET(message, flags, 8);
ASSERT_OFFSET(message, code, 12);
ASSERT_OFFSET(message, entry, 16);
ASSERT_OFFSET(message, slot, 24);
ASSERT_OFFSET(message, attach, 32);
ASSERT_OFFSET(message, text, 160);

enum { HEAD_SIZE = offsetof(struct message, text) };

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * MESSAGE_MAX_FDS)];
};

void message_init(struct message *message, enum message_type type)
{
    memset(message, 0, HEAD_SIZE + 1);
    message->magic = PROTOCOL_MAGIC;
    message->version = PROTOCOL_VERSION;
    message->type = (uint16_t)type;
}

int message_check(const struct message *message, size_t size, struct error *error)
{
    if (size < offsetof(struct message, flags) || message->magic != PROTOCOL_MAGIC)
        return error_set(error, EPROTO, "not a Spillway message");
    if (message->version != PROTOCOL_VERSION)
        return error_set(error, EPROTO, "the other side speaks protocol %u, and this side %u",
                         message->version, PROTOCOL_VERSION);
    if (size <= HEAD_SIZE || size > HEAD_SIZE + sizeof message->text ||
        strnlen(message->text, size - HEAD_SIZE) != size - HEAD_SIZE - 1)
        return error_set(error, EPROTO, "a message of %zu bytes is malformed", size);
    if (message->type < MESSAGE_REPLY || message->type >= MESSAGE_TYPE_END)
        return error_set(error, EPROTO, "unknown message type %u", message->type);
    return 0;
}

int message_send(int socket, const struct message *message, const struct message_fds *fds)
{
    struct iovec body = {(void *)message, HEAD_SIZE + strlen(message->text) + 1};
    struct msghdr packet = {.msg_iov = &body, .msg_iovlen = 1};
    union rights rights;
    if (fds && fds->count > 0) {
        size_t size = sizeof(int) * (size_t)fds->count;
        memset(&rights, 0, sizeof rights);
        rights.header.cmsg_len = CMSG_LEN(size);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), fds->fd, size);
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(socket, &packet, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -1 : 0;
}

ssize_t packet_receive(int socket, void *data, size_t room, struct message_fds *fds)
{
    struct iovec body = {data, room};
    union rights rights;
    struct msghdr packet = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    fds->count = 0;
    ssize_t size = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_TRUNC);
    /* The peer closed without reading all that we sent. What it sent can still be read. */
    if (size < 0 && errno == ECONNRESET)
        size = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_TRUNC);
    if (size < 0)
        return -1;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&packet);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        fds->count = (int)((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
        memcpy(fds->fd, CMSG_DATA(header), sizeof(int) * (size_t)fds->count);
    }
    if (packet.msg_flags & MSG_CTRUNC) {
        errno = EMFILE;
        return -1;
    }
    return size;
}

int message_receive(int socket, struct message *message, struct message_fds *fds,
                    struct error *error)
{
    ssize_t size = packet_receive(socket, message, sizeof *message, fds);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return error_set(error, EAGAIN, "no message");
    if (size < 0 && errno == EMFILE)
        return error_set(error, EPROTO, "a message's descriptors are too many to receive");
    if (size <= 0)
        return error_set(error, ECONNRESET, "the connection was closed");
    return message_check(message, (size_t)size, error);
}

void message_fds_close(struct message_fds *fds)
{
    while (fds->count > 0)
        sys_close(&fds->fd[--fds->count]);
}

static int socket_at(int directory, const char *name, struct sockaddr_un *address)
{
    address->sun_family = AF_UNIX;
    if (!text_format(address->sun_path, sizeof address->sun_path, "/proc/self/fd/%d/%s", directory,
                     name)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int socket_connect(int directory, const char *name)
{
    struct sockaddr_un address = {0};
    int fd = socket_at(directory, name, &address);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        sys_close(&fd);
    return fd;
}

int socket_listen(int directory, const char *name)
{
    struct sockaddr_un address = {0};
    int fd = socket_at(directory, name, &address);
    if (fd >= 0 &&
        ((unlinkat(directory, name, 0) < 0 && errno != ENOENT) ||
         bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, SOMAXCONN) < 0))
        sys_close(&fd);
    return fd;
}
