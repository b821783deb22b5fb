#include "agents/go/late_read.h"

#include <string.h>

#include "agents/go/read_thread.h"

static bool read_copies(const struct pt_memory *memory, const struct pt_go_layout *layout,
                        struct pt_go_snapshot *snapshot)
{
    const struct pt_go_thread *thread = &snapshot->thread;
    struct pt_go_range *copies = snapshot->copies;
    enum pt_go_stack sampled = pt_go_stack_at(thread, snapshot->sp);
    struct pt_go_thread again;

    /* What a signal interrupted has long gone on. */
    if (sampled == PT_GO_SIGNAL_STACK)
        return false;
    pt_go_choose_copies(memory, layout, snapshot);

    uint64_t size = MIN(pt_go_range_size(copies[0]), PT_GO_COPY_SIZE - PT_GO_COMPARED_SIZE);
    copies[0].end = copies[0].start + size;
    if (!size || !pt_memory_read(memory, copies[0].start, snapshot->bytes, size))
        return false;
    if (sampled == PT_GO_SYSTEM_STACK) {
        copies[1] =
            (struct pt_go_range){thread->system_sp - PT_GO_COMPARED_SIZE, thread->system_sp};
        if (!pt_memory_read(memory, copies[1].start, snapshot->bytes + size, PT_GO_COMPARED_SIZE))
            return false;
    }
    if (!pt_go_read_thread(memory, layout, thread->m, &again))
        return false;
    return sampled == PT_GO_SYSTEM_STACK ? !memcmp(&again, thread, sizeof(again))
                                         : again.system_sp == thread->system_sp;
}

bool pt_go_read_late(const struct pt_memory *memory, const struct pt_go_layout *layout, uint64_t m,
                     uint64_t sp, struct pt_go_snapshot *snapshot)
{
    snapshot->tag = PT_GO_SNAPSHOT_TAG;
    snapshot->sp = sp;
    if (!pt_go_read_thread(memory, layout, m, &snapshot->thread) ||
        !pt_go_thread_has(&snapshot->thread, sp))
        return false;
    if (!read_copies(memory, layout, snapshot))
        memset(snapshot->copies, 0, sizeof(snapshot->copies));
    return true;
}

uint64_t pt_go_m_of(const struct pt_memory *memory, uint64_t address)
{
    return address ? pt_go_word(memory, address + PT_GO_G_M) : 0;
}
