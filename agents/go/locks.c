#include "agents/go/locks.h"

#include <inttypes.h>

#include "agents/go/waiters.h"
#include "src/base/event.h"
#include "src/base/machine.h"
#include "src/process/module.h"

struct go_locks {
    struct pt_agent_host *host;
    const struct pt_go_program *program;
    struct pt_module *module;
    uint64_t bias;
    struct pt_lock_poll *poll; /* the present one */
};

static char *name_lock(const struct go_locks *locks, const struct pt_go_waiter *waiter)
{
    uint64_t elf_addr = waiter->lock - locks->bias, start;
    g_autofree char *variable = pt_module_variable_at(locks->module, elf_addr, &start);

    if (!variable)
        return g_strdup_printf("sync.%s 0x%" PRIx64, waiter->is_rw_mutex ? "RWMutex" : "Mutex",
                               waiter->lock);
    return elf_addr == start ? g_steal_pointer(&variable)
                             : g_strdup_printf("%s+%" PRIu64, variable, elf_addr - start);
}

static void post_waiter(void *state, const struct pt_go_waiter *waiter)
{
    struct go_locks *locks = state;
    uint64_t registers[PT_MAX_REGISTERS] = {
        [PT_REGISTER_PC] = waiter->pc, [PT_REGISTER_SP] = waiter->sp};

    if (!pt_lock_poll_has_lock(locks->poll, waiter->lock)) {
        g_autofree char *name = name_lock(locks, waiter);

        pt_lock_poll_post_lock(
            locks->poll,
            &(struct pt_polled_lock){.address = waiter->lock, .name = name, .place = "Go mutex"},
            NULL);
    }
    pt_lock_poll_post_threadless_waiter(
        locks->poll, waiter->lock, waiter->goroutine,
        &(struct pt_agent_message){.register_mask = UINT64_C(1) << PT_REGISTER_PC |
                                                    UINT64_C(1) << PT_REGISTER_SP,
                                   .registers = registers,
                                   .stack = waiter->stack,
                                   .stack_size = waiter->stack_size});
}

static bool poll_waiters(void *state, struct pt_lock_poll *poll)
{
    struct go_locks *locks = state;

    locks->poll = poll;

    enum pt_go_search outcome =
        pt_go_visit_waiters(locks->program, locks->bias, &poll->memory, post_waiter, locks);
    if (outcome == PT_GO_TOO_MANY)
        pt_lock_poll_post_unseen(poll,
                                 "goroutines beyond the first " G_STRINGIFY(PT_GO_MOST_WAITERS));
    return outcome != PT_GO_UNREADABLE;
}

static pt_agent_context_id context_of(void *state, const void *bytes, size_t size)
{
    struct pt_agent_host *host = ((struct go_locks *)state)->host;

    return host->message_context(host);
}

void pt_go_poll_locks(struct pt_agent_host *host, struct pt_lock_poller *poller,
                      struct pt_agent_process *process, const struct pt_agent_module *module,
                      const struct pt_go_program *program)
{
    static const struct pt_polled_runtime runtime = {
        .name = "Go", .poll = poll_waiters, .context_of = context_of, .destroy = g_free};
    struct go_locks locks = {host, program, module->handle, .bias = module->bias};

    pt_lock_poller_add(poller, process, &runtime, g_memdup2(&locks, sizeof(locks)));
}
