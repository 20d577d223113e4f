/* The first rank of a host passes the shared file to the others over a Unix socket. Its name is abstract, so
 * it leaves nothing behind; since anyone can see such a name, each side checks that the other is the same
 * user. */
#define _GNU_SOURCE /* SO_PEERCRED, accept4 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "driver/error.h"
#include "runtime/communicator.h"

enum { MOMENT_MS = 1 };

const PlaitError *plait_comm_new_id(PlaitCommId *id) {
    REQUIRE(id);
    unsigned long long random[2];
    *id = (PlaitCommId){0};
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return error_of_status(PLAIT_UNAVAILABLE, "cannot get random bytes: %s", strerror(errno));
    snprintf(id->text, sizeof id->text, "%016llx%016llx", random[0], random[1]);
    return NULL;
}

static struct sockaddr_un address_of(const PlaitCommId *id) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "plait-%u-%.64s", (unsigned)geteuid(),
             id->text);
    return address;
}

static int new_socket(Context *ctx) {
    const int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made < 0) fail(ctx, STATUS_MACHINE, NOWHERE, "cannot make a socket: %s", strerror(errno));
    return made;
}

static bool is_same_user(int connection) {
    struct ucred peer = {0};
    socklen_t length = sizeof peer;
    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) && peer.uid == geteuid();
}

int rendezvous_listen(Context *ctx, const PlaitCommId *id) {
    const struct sockaddr_un address = address_of(id);
    const int listener = new_socket(ctx);
    if (!bind(listener, (const struct sockaddr *)&address, sizeof address) &&
        !listen(listener, MAX_LOCAL_RANKS))
        return listener;
    const int cause = errno;
    close(listener);
    if (cause == EADDRINUSE) fail(ctx, STATUS_USAGE, NOWHERE, "another rank 0 is using this id");
    fail(ctx, STATUS_MACHINE, NOWHERE, "cannot listen for the other ranks: %s", strerror(cause));
}

int rendezvous_connect(Context *ctx, const PlaitCommId *id) {
    const struct sockaddr_un address = address_of(id);
    const int connection = new_socket(ctx);
    const int cause = connect(connection, (const struct sockaddr *)&address, sizeof address) ? errno : 0;
    if (!cause && is_same_user(connection)) return connection;
    close(connection);
    if (!cause) fail(ctx, STATUS_USAGE, NOWHERE, "another user's process is using this id");
    if (cause != ECONNREFUSED && cause != EAGAIN && cause != EINTR)
        fail(ctx, STATUS_MACHINE, NOWHERE, "cannot reach the first rank of this host: %s", strerror(cause));
    return -1;
}

static bool is_readable_soon(int file) {
    return poll(&(struct pollfd){.fd = file, .events = POLLIN}, 1, MOMENT_MS) > 0;
}

/* One byte, with room for a file beside it. */
typedef struct {
    char byte;
    struct iovec data;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
} Parcel;

static void wrap_parcel(Parcel *parcel) {
    *parcel = (Parcel){.data = {&parcel->byte, 1}};
    parcel->message = (struct msghdr){.msg_iov = &parcel->data,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = sizeof parcel->control};
}

bool rendezvous_serve(Context *ctx, int listener, int file) {
    if (!is_readable_soon(listener)) return false;
    const int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED)) return false;
    if (connection < 0) fail(ctx, STATUS_MACHINE, NOWHERE, "cannot let another rank in: %s", strerror(errno));
    Parcel parcel;
    wrap_parcel(&parcel);
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &file, sizeof file);
    const bool is_rank = is_same_user(connection);
    if (is_rank) sendmsg(connection, &parcel.message, MSG_NOSIGNAL); /* if this fails, that rank says so */
    close(connection);
    return is_rank;
}

int rendezvous_receive(Context *ctx, int connection) {
    if (!is_readable_soon(connection)) return -1;
    Parcel parcel;
    wrap_parcel(&parcel);
    const bool came = recvmsg(connection, &parcel.message, MSG_CMSG_CLOEXEC) == 1;
    const struct cmsghdr *header = came ? CMSG_FIRSTHDR(&parcel.message) : NULL;
    if (!header || header->cmsg_type != SCM_RIGHTS)
        fail(ctx, STATUS_MACHINE, NOWHERE, "the shared memory did not come: %s",
             came ? "this process has too many open files" : "the first rank of this host has gone");
    int file = -1;
    memcpy(&file, CMSG_DATA(header), sizeof file);
    return file;
}
