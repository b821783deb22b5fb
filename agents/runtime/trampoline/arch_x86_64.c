/* What the trampoline needs to know of x86-64. */
#include "agents/runtime/trampoline/arch.h"

#include <cpuid.h>
#include <string.h>

#define ARCH_SHSTK_STATUS 0x5005
#define ARCH_SHSTK_SHSTK 1
#define LONGEST_CALL 7
#define SET_UP_SIZE 64 /* of the code that loads a call's arguments */

int arch_prctl(int code, unsigned long *address); /* glibc has it, and no header for it */

bool pt_cpu_has_shadow_stack(void)
{
    unsigned long features = 0;

    return !arch_prctl(ARCH_SHSTK_STATUS, &features) && features & ARCH_SHSTK_SHSTK;
}

bool pt_cpu_has_wide_registers(void)
{
    unsigned words[4];

    return __get_cpuid(1, &words[0], &words[1], &words[2], &words[3]) && words[2] & bit_OSXSAVE;
}

bool pt_cpu_authenticates_returns(void)
{
    return false;
}

/* Of the opcode, the operand byte at @code[1], and what that calls for. */
static unsigned indirect_call_length(const uint8_t *code)
{
    unsigned mode = code[1] >> 6;
    unsigned base = code[1] & 7;
    bool indexed = mode != 3 && base == 4;

    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return 0;
    if (mode == 0 && (indexed ? code[2] & 7 : base) == 5)
        mode = 2;
    return 2 + indexed + (mode == 1 ? 1 : mode == 2 ? 4 : 0);
}

bool pt_code_ends_in_call(const struct pt_frame_rule *caller, uint64_t return_addr)
{
    const uint8_t *end = (const uint8_t *)return_addr;

    for (unsigned length = 2; length <= LONGEST_CALL && length <= return_addr - caller->entry;
         length++) {
        const uint8_t *start = end - length;

        if ((length == 5 && *start == 0xe8) || indirect_call_length(start) == length)
            return true;
    }
    return false;
}

bool pt_code_starts_unwinding(const struct pt_frame_rule *caller, uint64_t return_addr)
{
    static const uint8_t load[] = {0x48, 0x8b, 0x55, 0x08}; /* mov 8(%rbp), %rdx */
    uint64_t size = return_addr - caller->entry;

    size = size < SET_UP_SIZE ? size : SET_UP_SIZE;
    return caller->from_frame_pointer &&
           memmem((const void *)(return_addr - size), size, load, sizeof(load));
}

bool pt_code_is_veneer(uint64_t pc)
{
    const uint8_t *code = (const uint8_t *)pc;

    if (code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e && code[3] == 0xfa) /* endbr64 */
        code += 4;
    code += code[0] == 0xf2; /* bnd */
    return code[0] == 0xff && code[1] == 0x25;
}
