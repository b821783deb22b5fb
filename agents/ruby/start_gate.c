#include "agents/ruby/start_gate.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agents/ruby/extension/records.h"
#include "src/base/clock.h"

#define MOST_WAITING 32 /* the others queue in the kernel */

struct waiter {
    int fd;
    uint64_t arrived_at;
};

struct pt_ruby_start_gate {
    int fd;
    struct waiter waiting[MOST_WAITING]; /* earliest first */
    uint32_t count;
};

struct pt_ruby_start_gate *pt_ruby_start_gate_create(struct pt_agent_host *host)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* Given no name, the kernel picks an abstract one, which goes when we do. */
    if (bind(fd, (struct sockaddr *)&address, sizeof address.sun_family) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &size)) {
        g_autofree char *text = g_strdup_printf(
            "Ruby methods are not counted: no socket to be had: %s", g_strerror(errno));

        host->note(host, true, text, NULL);
        close(fd);
        return NULL;
    }
    host->set_environment(host, PT_RUBY_GATE_VARIABLE, address.sun_path + 1, NULL);
    return g_memdup2(&(struct pt_ruby_start_gate){.fd = fd}, sizeof(struct pt_ruby_start_gate));
}

void pt_ruby_start_gate_destroy(struct pt_ruby_start_gate *gate)
{
    for (uint32_t i = 0; i < gate->count; i++)
        close(gate->waiting[i].fd);
    close(gate->fd);
    g_free(gate);
}

void pt_ruby_start_gate_answer(struct pt_ruby_start_gate *gate, uint64_t time,
                               void (*admit)(void *user, uint32_t pid), void *user)
{
    uint32_t gone = 0;

    for (int fd;
         gate->count < MOST_WAITING && (fd = accept4(gate->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        gate->waiting[gate->count++] = (struct waiter){fd, pt_now()};
    for (; gone < gate->count && gate->waiting[gone].arrived_at <= time; gone++) {
        struct ucred peer;

        if (!getsockopt(gate->waiting[gone].fd, SOL_SOCKET, SO_PEERCRED, &peer,
                        &(socklen_t){sizeof peer}))
            admit(user, (uint32_t)peer.pid);
        close(gate->waiting[gone].fd);
    }
    gate->count -= gone;
    memmove(gate->waiting, gate->waiting + gone, gate->count * sizeof(*gate->waiting));
}
