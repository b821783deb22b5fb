#include "src/os/blocked_thread.h"

#include <stdlib.h>
#include <sys/uio.h>

#include "src/base/machine.h"
#include "src/os/procfs.h"

bool pt_blocked_call_parse(const char *text, struct pt_blocked_call *call)
{
    uint64_t words[G_N_ELEMENTS(call->arguments) + 2];
    size_t count = 0;
    char *end;

    *call = (struct pt_blocked_call){.number = strtol(text, &end, 10)};
    while (end != text && *end == ' ' && count < G_N_ELEMENTS(words)) {
        text = end;
        words[count] = strtoull(text, &end, 16);
        count += end != text;
    }
    if (count != (call->number < 0 ? 2 : G_N_ELEMENTS(words)))
        return false;
    memcpy(call->arguments, words, (count - 2) * sizeof(*words));
    call->sp = words[count - 2];
    call->pc = words[count - 1];
    return true;
}

bool pt_blocked_call_read(uint32_t pid, uint32_t tid, struct pt_blocked_call *call)
{
    char text[256];

    pt_procfs_read(pid, tid, "syscall", text, sizeof(text));
    return pt_blocked_call_parse(text, call);
}

uint64_t pt_blocked_call_registers(const struct pt_blocked_call *call, uint64_t *registers)
{
    registers[PT_REGISTER_SP] = call->sp;
    registers[PT_REGISTER_PC] = call->pc;
    return UINT64_C(1) << PT_REGISTER_SP | UINT64_C(1) << PT_REGISTER_PC;
}

size_t pt_blocked_stack_read(uint32_t pid, uint32_t tid, struct pt_blocked_call *call, void *stack,
                             size_t size)
{
    struct pt_blocked_call after;

    if (!pt_blocked_call_read(pid, tid, call))
        return 0;

    struct iovec ours = {stack, size};
    struct iovec theirs = {(void *)call->sp, size};
    ssize_t length = process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0);
    return length > 0 && pt_blocked_call_read(pid, tid, &after) &&
                   memcmp(call, &after, sizeof(after)) == 0
               ? (size_t)length
               : 0;
}
