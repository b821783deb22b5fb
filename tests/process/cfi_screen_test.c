#include <dwarf.h>

#include "src/process/cfi_screen.h"
#include "src/process/reach.h"
#include "src/process/unwind_entries.h"
#include "tests/process/subject.h"

static bool is_modest(const char *directives)
{
    SHELL("printf 'f: .cfi_startproc\\n%s\\nret\\n.cfi_endproc\\n' >f.s; gcc -shared -o f.so f.s",
          directives);

    g_autoptr(pt_elf_image) image = pt_reach_image(NULL, scratch("f.so"));
    return pt_eh_frame_is_modest(image);
}

TEST(a_vast_register_or_a_pile_of_states_is_refused)
{
    CHECK(is_modest(".cfi_def_cfa_offset 100000000\\n.cfi_offset 1023, -16"));
    CHECK(!is_modest(".cfi_def_cfa_offset 100000000\\n.cfi_offset 1024, -16"));
    CHECK(is_modest(".rept 2000\\n.cfi_remember_state\\n.cfi_restore_state\\n.endr"));
    CHECK(!is_modest(".rept 2000\\n.cfi_remember_state\\n.endr"));
}

TEST(a_block_is_no_instruction)
{
    static const uint8_t bytes[] = {DW_CFA_def_cfa_expression, 3, DW_CFA_undefined, 0xff, 0x7f};

    CHECK(pt_cfi_instructions_are_modest(bytes, bytes + sizeof(bytes), 4));
    CHECK(!pt_cfi_instructions_are_modest(bytes + 2, bytes + sizeof(bytes), 4));
}
