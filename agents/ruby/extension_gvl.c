#include "agents/ruby/extension_gvl.h"

#include "agents/ruby/extension_stacks.h"

struct polled_gvl {
    struct pt_ruby_vm *vm; /* for the host's thread only */
    uint64_t table;
    struct pt_ruby_gvl_thread threads[PT_RUBY_MAX_THREADS];
    struct pt_ruby_site sites[PT_RUBY_MAX_SITES];
};

#define IN_TABLE(gvl, member) ((gvl)->table + offsetof(struct pt_ruby_gvl_table, member))

static void post_waiter(struct polled_gvl *gvl, struct pt_lock_poll *poll, uint32_t index)
{
    const struct pt_ruby_gvl_thread *thread = &gvl->threads[index];
    size_t size = MIN(thread->depth, PT_RUBY_MAX_SITES) * sizeof(*gvl->sites);
    struct pt_ruby_gvl_thread after;
    bool has_stack =
        pt_memory_read(&poll->memory, IN_TABLE(gvl, stacks) + index * sizeof(gvl->sites),
                       gvl->sites, size) &&
        pt_memory_read(&poll->memory, IN_TABLE(gvl, threads) + index * sizeof(after), &after,
                       sizeof(after)) &&
        after.turn == thread->turn;

    /* Its next sample, which the host would take, is of other code. */
    if (!has_stack || !size) {
        gvl->sites[0] = (struct pt_ruby_site){0};
        size = sizeof(*gvl->sites);
    }
    pt_lock_poll_post_waiter(
        poll, gvl->table, 0,
        &(struct pt_agent_message){
            .tid = pt_lock_poll_find_tid(poll, thread->tid), .bytes = gvl->sites, .size = size});
}

static bool poll_table(void *state, struct pt_lock_poll *poll)
{
    struct polled_gvl *gvl = state;
    uint32_t count = pt_memory_number(&poll->memory, IN_TABLE(gvl, used), 4);
    uint32_t holder = 0;

    count = MIN(count, PT_RUBY_MAX_THREADS);
    if (!pt_memory_read(&poll->memory, IN_TABLE(gvl, threads), gvl->threads,
                        count * sizeof(*gvl->threads)))
        return false;
    for (uint32_t i = 0; i < count; i++)
        holder = gvl->threads[i].state == PT_RUBY_HOLDING ? gvl->threads[i].tid : holder;
    for (uint32_t i = 0; i < count; i++) {
        if (gvl->threads[i].state != PT_RUBY_READY)
            continue;
        if (!pt_lock_poll_has_lock(poll, gvl->table))
            pt_lock_poll_post_lock(
                poll, &(struct pt_polled_lock){gvl->table, "GVL", "Ruby", .is_free = !holder},
                &(struct pt_agent_message){.tid = pt_lock_poll_find_tid(poll, holder)});
        post_waiter(gvl, poll, i);
    }
    return true;
}

static pt_agent_context_id context_of(void *state, const void *bytes, size_t size)
{
    struct pt_ruby_vm *vm = ((struct polled_gvl *)state)->vm;

    return pt_ruby_extension_context(vm, bytes,
                                     MIN(size / sizeof(struct pt_ruby_site), PT_RUBY_MAX_SITES));
}

bool pt_ruby_poll_extension_gvl(struct pt_ruby_vm *vm, uint64_t table,
                                struct pt_lock_poller *poller)
{
    static const struct pt_polled_runtime ruby = {"Ruby", poll_table, context_of, g_free};
    struct pt_agent_host *host = vm->base.host;

    if (!table ||
        !pt_memory_number(&vm->base.memory, table + offsetof(struct pt_ruby_gvl_table, used), 4))
        return false;

    struct polled_gvl *gvl = g_new0(struct polled_gvl, 1);
    gvl->vm = vm;
    gvl->table = table;
    pt_lock_poller_add(poller, vm->base.process, &ruby, gvl);
    host->follow_locks(host, vm->base.process, "Ruby's Mutex", false);
    return true;
}
