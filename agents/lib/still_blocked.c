#include "agents/lib/still_blocked.h"

#include "agents/lib/capture.h"
#include "src/base/clock.h"
#include "src/os/blocked_thread.h"

#define COMPARED_WORDS 512

/* The part just inside the loop has its saved registers and the arguments of the call. */
static bool is_unchanged(const struct pt_vm *vm, uint64_t sp, uint64_t loop_sp)
{
    uint64_t count = MIN((loop_sp - sp) / PT_WORD, COMPARED_WORDS);
    uint64_t start = loop_sp - count * PT_WORD;
    uint64_t words[COMPARED_WORDS];

    if (sp >= loop_sp || !pt_memory_read(&vm->memory, start, words, count * PT_WORD))
        return false;
    for (uint64_t i = 0, word; i < count; i++) {
        if (!vm->host->read_stack(vm->host, start + i * PT_WORD, &word) || word != words[i])
            return false;
    }
    return true;
}

const struct pt_raw_stack *pt_read_if_still_blocked(struct pt_late_reader *reader,
                                                    const struct pt_vm *vm, uint32_t tid,
                                                    uint64_t loop_sp)
{
    uint32_t pid = vm->process->pid;
    struct pt_blocked_call call;

    if (!pt_blocked_call_read(pid, tid, &call))
        return NULL;

    struct pt_vm_record record = pt_vm_record_of(vm);
    const struct pt_raw_stack *raw = pt_late_read_now(
        reader, &record, &(struct pt_agent_glance){pt_now(), pid, tid, .sp = call.sp});
    return raw && is_unchanged(vm, call.sp, loop_sp) ? raw : NULL;
}
