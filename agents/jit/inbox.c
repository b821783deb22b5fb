#include "agents/jit/inbox.h"

#include <glib.h>
#include <unistd.h>

#include "agents/jit/ijit/log.h"
#include "src/base/clock.h"

#define MAX_CLIENTS 256
#define UNCLAIMED_TIMEOUT (5 * PT_SECOND)

struct inbox_client {
    int connection;
    uint32_t pid;
    uint64_t time;
};

struct pt_jit_inbox {
    int socket;
    GArray *clients; /* oldest first */
};

static void close_client(void *client)
{
    close(((struct inbox_client *)client)->connection);
}

struct pt_jit_inbox *pt_jit_inbox_create(struct pt_agent_host *host)
{
    g_autofree char *name = g_strdup_printf("prof-top-%d-%08x%s", getpid(), g_random_int(),
                                            host->count_calls ? PT_IJIT_CALLS_SUFFIX : "");
    struct sockaddr_un address = pt_ijit_inbox_address(name);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return NULL;
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN)) {
        close(fd);
        return NULL;
    }

    host->set_environment(host, PT_IJIT_INBOX_VARIABLE, name, NULL);
    struct pt_jit_inbox *inbox = g_new(struct pt_jit_inbox, 1);
    *inbox = (struct pt_jit_inbox){fd, g_array_new(false, false, sizeof(struct inbox_client))};
    g_array_set_clear_func(inbox->clients, close_client);
    return inbox;
}

void pt_jit_inbox_destroy(struct pt_jit_inbox *inbox)
{
    if (!inbox)
        return;
    g_array_unref(inbox->clients);
    close(inbox->socket);
    g_free(inbox);
}

static void accept_clients(struct pt_jit_inbox *inbox)
{
    while (inbox->clients->len < MAX_CLIENTS) {
        int connection = accept4(inbox->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        struct ucred peer = {0};

        if (connection < 0)
            return;
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
        g_array_append_vals(inbox->clients, &(struct inbox_client){connection, peer.pid, pt_now()},
                            1);
    }
}

static int receive(int connection)
{
    struct pt_ijit_parcel parcel;
    const struct cmsghdr *control = pt_ijit_parcel_init(&parcel);
    int fd = -1;

    if (recvmsg(connection, &parcel.message, MSG_CMSG_CLOEXEC) >= 0 &&
        control->cmsg_type == SCM_RIGHTS && control->cmsg_len == CMSG_LEN(sizeof(fd)))
        memcpy(&fd, CMSG_DATA(control), sizeof(fd));
    return fd;
}

int pt_jit_inbox_take(struct pt_jit_inbox *inbox, uint32_t pid)
{
    accept_clients(inbox);
    for (guint i = 0; i < inbox->clients->len; i++) {
        const struct inbox_client *client = &g_array_index(inbox->clients, struct inbox_client, i);
        int fd = client->pid == pid ? receive(client->connection) : -1;

        if (fd >= 0) {
            g_array_remove_index(inbox->clients, i);
            return fd;
        }
    }
    return -1;
}

void pt_jit_inbox_tidy(struct pt_jit_inbox *inbox, uint64_t time)
{
    while (inbox->clients->len &&
           g_array_index(inbox->clients, struct inbox_client, 0).time + UNCLAIMED_TIMEOUT < time)
        g_array_remove_index(inbox->clients, 0);
}
