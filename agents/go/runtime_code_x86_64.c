#include "agents/go/runtime_code.h"

#include <string.h>

#define WITH_NUMBER 7 /* the length of a prefix, an opcode, a ModRM byte and 32 bits */

static int32_t number_at(const uint8_t *bytes)
{
    int32_t number;

    memcpy(&number, bytes, sizeof(number));
    return number;
}

/* Where @part is, with @room bytes from its start on; or NULL. */
static const uint8_t *find(struct pt_go_code code, const char *part, size_t room)
{
    const uint8_t *at = code.size ? memmem(code.bytes, code.size, part, strlen(part)) : NULL;

    return at && at + room <= code.bytes + code.size ? at : NULL;
}

static bool is_relative_to_pc(uint8_t mod_rm)
{
    return (mod_rm & 0xc7) == 0x05;
}

static uint64_t relative_address(struct pt_go_code code, const uint8_t *instruction)
{
    return code.start + (instruction - code.bytes) + WITH_NUMBER + number_at(instruction + 3);
}

/* The offset is in the load through %fs, or the instruction before puts it in a register. */
void pt_go_code_find_tls(struct pt_go_code code, struct pt_go_layout *layout)
{
    const uint8_t *load = find(code, "\x64\x48\x8b", 9);

    if (load && (load[3] & 0xc7) == 0x04 && load[4] == 0x25) {
        layout->tls_offset = number_at(load + 5);
    } else if (load && load - code.bytes >= WITH_NUMBER) {
        const uint8_t *before = load - WITH_NUMBER;

        if (before[1] == 0xc7)
            layout->tls_offset = number_at(before + 3);
        else if (before[1] == 0x8b && is_relative_to_pc(before[2]))
            layout->tls_offset_address = relative_address(code, before);
    }
}

/* It loads vdsoPC into %rcx, and vdsoSP into %rdx. */
uint32_t pt_go_code_vdso_sp(struct pt_go_code code)
{
    const uint8_t *pc = find(code, "\x48\x8b\x8b", WITH_NUMBER);
    const uint8_t *sp = find(code, "\x48\x8b\x93", WITH_NUMBER);

    return pc && sp && number_at(pc + 3) - (int64_t)number_at(sp + 3) == 8 ? number_at(sp + 3) : 0;
}

uint64_t pt_go_code_first_address(struct pt_go_code code)
{
    for (size_t i = 0; i + WITH_NUMBER <= code.size; i++) {
        const uint8_t *at = code.bytes + i;

        if ((at[0] & 0xfb) == 0x48 && at[1] == 0x8d && is_relative_to_pc(at[2])) /* lea */
            return relative_address(code, at);
    }
    return 0;
}
