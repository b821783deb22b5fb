/* Rules from the instructions alone, held against the compiler's unwind data for real code. */
#include <inttypes.h>
#include <stdio.h>

#include "src/unwind/cfi.h"
#include "src/unwind/x86_effect.h"
#include "tests/process/subject.h"

#define STRIDE 53 /* instructions */
#define LONGEST_INSTRUCTION 15

struct comparison {
    struct pt_module *module;
    struct pt_cfi *cfi;
    struct pt_effect_decoder *decoder;
    unsigned instructions, compared, found;
};

static void compare_at(struct comparison *comparison, uint64_t elf_addr, bool ends_call)
{
    struct pt_rule truth;

    pt_cfi_derive_rule(comparison->cfi, elf_addr, &truth);
    if (truth.kind != PT_RULE_SIMPLE || !truth.from_eh_frame)
        return;

    const struct pt_rule *traced = pt_cfi_traced_rule(comparison->cfi, elf_addr, ends_call);
    comparison->compared++;
    comparison->found += traced->kind == PT_RULE_SIMPLE;
    if (traced->kind == PT_RULE_SIMPLE && traced->cfa_register == truth.cfa_register)
        CHECK_THAT(traced->cfa_offset == truth.cfa_offset, "%s+%#" PRIx64 ": a frame of %d, not %d",
                   comparison->module->name, elf_addr, traced->cfa_offset, truth.cfa_offset);
}

static void compare_function(struct comparison *comparison, struct pt_address_range range)
{
    uint8_t code[LONGEST_INSTRUCTION];

    for (uint64_t at = range.start;
         at < range.end && pt_module_read(comparison->module, at, code, sizeof(code));) {
        struct pt_x86_effect effect = pt_effect_decode(comparison->decoder, code, sizeof(code));
        /* Padding never runs, and has the row of the code that follows. */
        bool is_padding = code[0] == 0x90 || memmem(code, MIN(effect.size, 4), "\x0f\x1f", 2) ||
                          memcmp(code, "\x66\x90", 2) == 0 || memcmp(code, "\x66\x66\x2e", 3) == 0;

        if (!effect.size)
            return;
        if (!is_padding && comparison->instructions++ % STRIDE == 0) {
            compare_at(comparison, at, false);
            if (effect.action == PT_X86_CALL)
                compare_at(comparison, at + effect.size - 1, true);
        }
        at += effect.size;
    }
}

TEST(nearly_all_of_a_c_library_gets_the_compilers_rule)
{
    const char *path = g_strchomp((char *)SHELL("realpath $(gcc -print-file-name=libglib-2.0.so)"));
    struct pt_module *module =
        pt_module_set_find(subject_create(false)->set, PT_MODULE_FILE, path, build_id_of(path), 0);
    struct pt_unwind_table table = pt_unwind_table_eh_frame(module);
    struct comparison comparison = {module, pt_cfi_create(module),
                                    .decoder = pt_effect_decoder_create()};
    struct pt_unwind_entry entry;

    for (uint64_t next = 0; pt_unwind_entry_next(&table, &next, &entry);)
        compare_function(&comparison, entry.range);
    printf("# a rule for %u of %u places\n", comparison.found, comparison.compared);
    CHECK(comparison.compared > 1000 && comparison.found > 0.95 * comparison.compared);
    pt_effect_decoder_destroy(comparison.decoder);
    pt_cfi_destroy(comparison.cfi);
}
