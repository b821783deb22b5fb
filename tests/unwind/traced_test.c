/* Rules from the instructions alone, and the callers that they find. */
#include <inttypes.h>
#include <stdio.h>

#include "src/process/x86_decoder.h"
#include "src/unwind/cfi.h"
#include "src/unwind/unwinder.h"
#include "tests/process/subject.h"

#define STACK 0x100000
#define STRIDE 53 /* instructions */

struct comparison {
    struct pt_module *module;
    struct pt_cfi *cfi;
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
    uint8_t code[PT_X86_LONGEST_INSTRUCTION];

    for (uint64_t at = range.start;
         at < range.end && pt_module_read(comparison->module, at, code, sizeof(code));) {
        struct pt_x86_instruction next = pt_x86_decode(code, sizeof(code), at);
        /* Padding never runs, and has the row of the code that follows. */
        bool is_padding = code[0] == 0x90 || memmem(code, MIN(next.length, 4), "\x0f\x1f", 2) ||
                          memcmp(code, "\x66\x90", 2) == 0 || memcmp(code, "\x66\x66\x2e", 3) == 0;

        if (!next.length)
            return;
        if (!is_padding && comparison->instructions++ % STRIDE == 0) {
            compare_at(comparison, at, false);
            if (next.action == PT_X86_CALL)
                compare_at(comparison, at + next.length - 1, true);
        }
        at += next.length;
    }
}

TEST(nearly_all_of_a_c_library_gets_the_compilers_rule)
{
    const char *path = g_strchomp((char *)SHELL("realpath $(gcc -print-file-name=libglib-2.0.so)"));
    struct pt_module *module =
        pt_module_set_find(subject_create(false)->set, PT_MODULE_FILE, path, build_id_of(path), 0);
    struct pt_unwind_table table = pt_unwind_table_eh_frame(module);
    struct comparison comparison = {module, .cfi = pt_cfi_create(module)};
    struct pt_unwind_entry entry;

    for (uint64_t next = 0; pt_unwind_entry_next(&table, &next, &entry);)
        compare_function(&comparison, entry.range);
    printf("# a rule for %u of %u places\n", comparison.found, comparison.compared);
    CHECK(comparison.compared > 1000 && comparison.found > 0.95 * comparison.compared);
    pt_cfi_destroy(comparison.cfi);
}

/* Whether a function without a frame is given the caller at @label, which tops its stack. */
static bool is_taken_for_caller(const struct pt_space *space, const char *label)
{
    uint64_t stack[8] = {symbol_value(scratch("f.so"), label)};
    struct pt_cursor cursor = {.pc = symbol_value(scratch("f.so"), "sampled"),
                               .sp = STACK,
                               .stack = (const uint8_t *)stack,
                               .stack_start = STACK,
                               .stack_size = sizeof(stack)};
    struct pt_unwinder *unwinder = pt_unwinder_create();
    g_autoptr(GArray) walked = g_array_new(false, false, sizeof(uint64_t));

    pt_cursor_set_frame_pointer(&cursor, 1);

    struct pt_cursor stepped = cursor;
    bool taken = pt_unwinder_step(unwinder, space, &stepped) == PT_STEP_CALLER;
    pt_unwinder_walk(unwinder, space, &cursor, 4, walked);
    CHECK_EQUAL(walked->len > 1, taken);
    pt_unwinder_destroy(unwinder);
    return taken;
}

TEST(a_return_address_counts_only_if_its_call_can_have_led_there)
{
    struct pt_space space;

    SHELL("gcc -shared -nostdlib %s -o f.so", source_file("tests/unwind/programs/callers.S"));
    pt_space_init(&space);
    pt_space_map(&space, &(struct pt_mapping){0, STACK, 0,
                                              pt_module_set_find(subject_create(false)->set,
                                                                 PT_MODULE_FILE, scratch("f.so"),
                                                                 build_id_of(scratch("f.so")), 0),
                                              .executable = true});
    CHECK(is_taken_for_caller(&space, "after_direct_call"));
    CHECK(is_taken_for_caller(&space, "after_indirect_call"));
    CHECK(is_taken_for_caller(&space, "after_tail_call"));
    CHECK(is_taken_for_caller(&space, "after_indirect_tail_call"));
    CHECK(is_taken_for_caller(&space, "after_retpoline"));
    CHECK(!is_taken_for_caller(&space, "after_unrelated_call"));
    pt_space_deinit(&space);
}
