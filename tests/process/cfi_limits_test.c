#include <dwarf.h>

#include "src/process/cfi_limits.h"
#include "src/unwind/cfi.h"
#include "tests/process/subject.h"

static bool is_used(const char *directives)
{
    SHELL("printf 'f: .cfi_startproc\\n%s\\nret\\n.cfi_endproc\\n' >f.s; gcc -shared -o f.so f.s",
          directives);

    struct pt_module *module =
        pt_module_set_find(subject_create(false)->set, PT_MODULE_FILE, scratch("f.so"),
                           build_id_of(scratch("f.so")), NULL);
    struct pt_cfi *cfi = pt_cfi_create(module);
    struct pt_rule rule;

    pt_cfi_derive_rule(cfi, symbol_value(scratch("f.so"), "f"), &rule);
    pt_cfi_destroy(cfi);
    return rule.from_eh_frame;
}

TEST(a_vast_register_or_a_pile_of_states_is_refused)
{
    CHECK(is_used(".cfi_def_cfa_offset 100000000\\n.cfi_offset 1023, -16"));
    CHECK(!is_used(".cfi_def_cfa_offset 100000000\\n.cfi_offset 1024, -16"));
    CHECK(is_used(".rept 2000\\n.cfi_remember_state\\n.cfi_restore_state\\n.endr"));
    CHECK(!is_used(".rept 2000\\n.cfi_remember_state\\n.endr"));
}

TEST(a_block_is_no_instruction)
{
    static const uint8_t bytes[] = {DW_CFA_def_cfa_expression, 3, DW_CFA_undefined, 0xff, 0x7f};

    CHECK(pt_cfi_is_within_limits(bytes, bytes + sizeof(bytes), 4));
    CHECK(!pt_cfi_is_within_limits(bytes + 2, bytes + sizeof(bytes), 4));
}
