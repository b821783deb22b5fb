/* The quick decoder beside Capstone, on all the code of the C library. */
#include <link.h>

#include "src/process/x86_decoder.h"
#include "tests/support/check.h"

static enum pt_x86_action flow_of(enum pt_x86_action action)
{
    return action == PT_X86_JUMP_TABLE ? PT_X86_JUMP_INDIRECT
           : action < PT_X86_CALL      ? PT_X86_OTHER
                                       : action;
}

static bool writes_frame_register(const struct pt_x86_instruction *instruction)
{
    if (instruction->action == PT_X86_OTHER)
        return instruction->clobbers & PT_X86_FRAME_REGISTERS;
    if (instruction->action <= PT_X86_LOAD)
        return 1U << instruction->target & PT_X86_FRAME_REGISTERS;
    return instruction->action >= PT_X86_PUSH && instruction->action <= PT_X86_LEAVE;
}

struct decoder_tally {
    size_t compared, different, overlooked;
};

static void compare(struct decoder_tally *tally, const uint8_t *code, size_t size)
{
    for (size_t at = 0; at < size;) {
        struct pt_x86_instruction slow = pt_x86_decode(code + at, size - at, at);
        struct pt_x86_instruction quick = pt_x86_decode_flow(code + at, size - at, at);

        at += slow.length ?: 1;
        if (slow.action == PT_X86_TRAP)
            continue;
        tally->compared++;
        tally->overlooked +=
            writes_frame_register(&slow) && !(quick.clobbers & PT_X86_FRAME_REGISTERS);
        tally->different += quick.length != slow.length || quick.action != flow_of(slow.action) ||
                            (slow.action >= PT_X86_CALL && quick.number != slow.number);
    }
}

static int compare_library(struct dl_phdr_info *library, size_t size, void *tally)
{
    for (const ElfW(Phdr) *part = library->dlpi_phdr;
         part < library->dlpi_phdr + library->dlpi_phnum; part++) {
        if (part->p_type == PT_LOAD && part->p_flags & PF_X &&
            strstr(library->dlpi_name, "libc.so"))
            compare(tally, (const uint8_t *)library->dlpi_addr + part->p_vaddr, part->p_filesz);
    }
    return 0;
}

TEST(lengths_and_branches_are_those_that_capstone_finds)
{
    struct decoder_tally tally = {0};

    dl_iterate_phdr(compare_library, &tally);
    CHECK(tally.compared > 100000);
    CHECK_EQUAL(tally.overlooked, 0);

    /* Capstone takes the start of a transaction for a branch. */
    CHECK_THAT(tally.different < 10, "%zu of %zu differ", tally.different, tally.compared);
}
