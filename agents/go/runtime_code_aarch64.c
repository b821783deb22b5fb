#include "agents/go/runtime_code.h"

#include <string.h>

#include "src/unwind/aarch64.h"

#define SIZE 4
#define READ_THREAD_POINTER 0xd53bd040U /* into x0 */
#define TEMPORARY 27
#define M_REGISTER 21 /* in nanotime1 */

/* 0, which is no instruction, past the end. */
static uint32_t instruction_at(struct pt_go_code code, size_t offset)
{
    uint32_t instruction = 0;

    if (offset + SIZE <= code.size)
        memcpy(&instruction, code.bytes + offset, SIZE);
    return instruction;
}

/* What the adrp at @offset gives; 0 for another instruction. */
static uint64_t page_at(struct pt_go_code code, size_t offset)
{
    uint32_t adrp = instruction_at(code, offset);
    int64_t pages = 4 * (int64_t)pt_aarch64_signed_field(adrp, 5, 19) + (adrp >> 29 & 3);

    return (adrp & 0x9f000000) == 0x90000000 ? ((code.start + offset) & -4096) + pages * 4096 : 0;
}

/* The offset of a 64-bit ldr from @base; -1 for another instruction. */
static int64_t load_offset(uint32_t instruction, uint32_t base)
{
    if ((instruction & 0xffc003e0) != (0xf9400000 | base << 5))
        return -1;
    return (int64_t)(instruction >> 10 & 0xfff) * 8;
}

/* The offset is built by movz and perhaps movk, or else loaded. */
void pt_go_code_find_tls(struct pt_go_code code, struct pt_go_layout *layout)
{
    size_t at = 0;

    while (at < code.size && instruction_at(code, at) != READ_THREAD_POINTER)
        at += SIZE;
    at += SIZE;

    int64_t offset = load_offset(instruction_at(code, at + SIZE), TEMPORARY);
    if (page_at(code, at) && offset >= 0)
        layout->tls_offset_address = page_at(code, at) + offset;
    for (uint32_t move;
         ((move = instruction_at(code, at)) & 0xdfc0001f) == (0xd2800000 | TEMPORARY); at += SIZE)
        layout->tls_offset |= (int64_t)(move >> 5 & 0xffff) << 16 * (move >> 21 & 1);
}

/* It loads vdsoPC, and then vdsoSP. */
uint32_t pt_go_code_vdso_sp(struct pt_go_code code)
{
    for (size_t at = 0; at < code.size; at += SIZE) {
        int64_t sp = load_offset(instruction_at(code, at + SIZE), M_REGISTER);

        if (sp > 0 && load_offset(instruction_at(code, at), M_REGISTER) == sp + 8)
            return sp;
    }
    return 0;
}

/* One in the assembler's own register only serves a load, as of the flag for atomic instructions.
 */
uint64_t pt_go_code_first_address(struct pt_go_code code)
{
    for (size_t at = 0; at < code.size; at += SIZE) {
        uint32_t add = instruction_at(code, at + SIZE);

        if (page_at(code, at) && (add & 0xffc00000) == 0x91000000 && (add & 31) != TEMPORARY)
            return page_at(code, at) + pt_aarch64_addend(add);
    }
    return 0;
}
