/* What the trampoline needs to know of AArch64. */
#include "agents/runtime/trampoline/arch.h"

#include <sys/auxv.h>
#include <sys/prctl.h>

#define CAPABILITY_SVE (1UL << 22)
#define CAPABILITY_PACA (1UL << 30)
#define GET_SHADOW_STACK_STATUS 74
#define SHADOW_STACK_ENABLE 1
#define SET_UP_LENGTH 48 /* of the instructions that save registers and load a call's arguments */
#define XPACLRI 0xd50320ffU
#define MOV_X2_X30 0xaa1e03e2U

bool pt_cpu_has_shadow_stack(void)
{
    unsigned long status = 0;

    return !prctl(GET_SHADOW_STACK_STATUS, &status, 0, 0, 0) && status & SHADOW_STACK_ENABLE;
}

bool pt_cpu_has_wide_registers(void)
{
    return getauxval(AT_HWCAP) & CAPABILITY_SVE;
}

bool pt_cpu_authenticates_returns(void)
{
    return getauxval(AT_HWCAP) & CAPABILITY_PACA;
}

static bool is_call(uint32_t instruction)
{
    return instruction >> 26 == 0x25 || (instruction & 0xfffffc1f) == 0xd63f0000; /* bl, blr */
}

bool pt_code_ends_in_call(const struct pt_frame_rule *caller, uint64_t return_addr)
{
    return return_addr % 4 == 0 && is_call(((const uint32_t *)return_addr)[-1]);
}

bool pt_code_starts_unwinding(const struct pt_frame_rule *caller, uint64_t return_addr)
{
    const uint32_t *call = (const uint32_t *)return_addr - 1;

    for (const uint32_t *code = call - 1;
         code >= (const uint32_t *)caller->entry && call - code < SET_UP_LENGTH && !is_call(*code);
         code--) {
        if (*code == XPACLRI || *code == MOV_X2_X30)
            return true;
    }
    return false;
}

/* A PLT has no unwind entry here, so it is never marked. */
bool pt_code_is_veneer(uint64_t pc)
{
    return false;
}
