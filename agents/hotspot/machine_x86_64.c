#include "agents/hotspot/machine.h"

#include "src/process/x86_decoder.h"

struct pt_jvm_instruction pt_jvm_decode(const struct pt_jvm_text *text, uint64_t pc)
{
    static const uint8_t flows[] = {[PT_X86_CALL] = PT_JVM_CALL,
                                    [PT_X86_RETURN] = PT_JVM_RETURN,
                                    [PT_X86_BRANCH] = PT_JVM_BRANCH,
                                    [PT_X86_JUMP] = PT_JVM_JUMP,
                                    [PT_X86_JUMP_INDIRECT] = PT_JVM_ELSEWHERE,
                                    [PT_X86_TRAP] = PT_JVM_ELSEWHERE};
    uint64_t offset = pc - text->start;
    struct pt_x86_instruction next =
        pt_x86_decode_flow(text->bytes + offset, text->size - offset, pc);

    return (struct pt_jvm_instruction){flows[next.action], next.length, next.number};
}

/* HotSpot calls by a 32-bit distance, or through a register: r10, if it has just loaded that. */
bool pt_jvm_follows_call(const struct pt_jvm_text *text, uint64_t pc, uint64_t *target)
{
    uint64_t offset = pc - text->start;
    const uint8_t *end = text->bytes + offset;

    *target = 0;
    if (offset < PT_X86_DIRECT_CALL_SIZE)
        return false;
    if (offset >= 13 && !memcmp(end - 13, "\x49\xba", 2) && !memcmp(end - 3, "\x41\xff\xd2", 3))
        memcpy(target, end - 11, sizeof(*target));
    else
        *target = pt_x86_call_target(end, pc);
    return *target || (end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0);
}
