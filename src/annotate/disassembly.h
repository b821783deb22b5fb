/* Decodes a stretch of a module's code, whichever machine it was built for. */
#pragma once

#include "src/process/ranges.h"
#include "src/process/resolver.h"

struct pt_instruction {
    uint64_t address;
    uint64_t target; /* of a direct call or jump; or 0 */
    char *text;
    struct pt_source_frame *frames; /* whose strings are the resolver's */
    uint32_t frame_count;
    uint32_t size;
};

/* An array of struct pt_instruction, which the caller unrefs. It ends early at bytes whose length
 * cannot be told, and is empty for a machine other than x86-64 and AArch64. */
GArray *pt_disassemble(struct pt_resolver *resolver, struct pt_module *module,
                       struct pt_address_range range);

/* The same for @code that lies in no module, without frames. @machine is an ELF EM_ number. */
GArray *pt_disassemble_bytes(unsigned machine, const uint8_t *code, struct pt_address_range range);
