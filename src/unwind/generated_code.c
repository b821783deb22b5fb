#include "src/unwind/generated_code.h"

#include <glib.h>

#include "src/unwind/arch.h"
#include "src/unwind/cfi_row.h"
#include "src/unwind/return_path.h"

#define WORD ((int32_t)sizeof(uint64_t))
#define LANDING_PAD_SIZE 4
#define SHORTEST_PADDED_TRAMPOLINE 12

void pt_generated_deinit(struct pt_generated *code)
{
    g_clear_pointer(&code->cfi, pt_cfi_table_destroy);
    g_clear_pointer(&code->paths, pt_return_paths_destroy);
}

static bool rule_of_trampoline(const struct pt_generated *code, const struct pt_cursor *cursor,
                               struct pt_rule *rule)
{
    uint64_t offset = cursor->pc - code->start;
    bool at_edge = !cursor->after_call &&
                   (offset == 0 || offset == code->size - 1 ||
                    (offset == LANDING_PAD_SIZE && code->size >= SHORTEST_PADDED_TRAMPOLINE));
    uint64_t record;

    if (!cursor->after_call && pt_arch.link != PT_NO_REGISTER)
        return false;
    *rule = pt_rule_of_frame(pt_arch.sp, at_edge ? WORD : 2 * WORD);
    rule->kept = pt_arch.preserved;
    /* Some versions fill the spare word with the frame pointer, and others leave that alone. */
    if (!at_edge && pt_cursor_frame_pointer(cursor, &record) && record == cursor->sp) {
        rule->saved_register[0] = pt_arch.frame_pointer;
        rule->saved_offset[rule->saved_count++] = -2 * WORD;
    }
    return true;
}

static bool find_rule(struct pt_generated *code, const struct pt_cursor *cursor,
                      struct pt_rule *rule)
{
    if (code->trampoline)
        return rule_of_trampoline(code, cursor, rule);
    if (!code->eh_frame)
        return false;

    struct pt_unwind_table table = {code->eh_frame, code->eh_frame_size,
                                    (code->size + WORD - 1) / WORD * WORD, .eh = true};
    uint64_t offset = pt_cursor_code_addr(cursor) - code->start;

    code->cfi = code->cfi ?: pt_cfi_table_create(table, pt_arch.machine);
    *rule = (struct pt_rule){0};
    pt_cfi_row_read(&pt_arch, pt_cfi_table_entry(code->cfi, offset), offset, rule);
    return rule->kind == PT_RULE_SIMPLE;
}

static struct pt_return_paths *paths_of(struct pt_generated *code)
{
    if (!code->paths)
        code->paths = pt_return_paths_create(code->bytes, code->start, code->size);
    return code->paths;
}

bool pt_generated_has_call(struct pt_generated *code, uint64_t return_addr)
{
    return code->bytes && pt_return_paths_has_call(paths_of(code), return_addr);
}

enum pt_step pt_generated_emulate(struct pt_generated *code, struct pt_unwinder *unwinder,
                                  const struct pt_space *space, struct pt_cursor *cursor)
{
    struct pt_cursor caller;

    if (!code->bytes)
        return PT_STEP_STUCK;

    enum pt_step step = pt_return_paths_follow(paths_of(code), code->tail_calls, cursor, &caller);
    if (step == PT_STEP_CALLER && !pt_unwinder_move_to(unwinder, space, cursor, &caller))
        return PT_STEP_STUCK;
    return step;
}

enum pt_step pt_generated_step(struct pt_generated *code, struct pt_unwinder *unwinder,
                               const struct pt_space *space, struct pt_cursor *cursor)
{
    struct pt_rule rule;

    if (find_rule(code, cursor, &rule) &&
        pt_unwinder_step_by_rule(unwinder, space, &rule, cursor) == PT_STEP_CALLER)
        return PT_STEP_CALLER;

    enum pt_step step = pt_unwinder_step(unwinder, space, cursor);
    if (step == PT_STEP_CALLER || step == PT_STEP_ROOT)
        return step;

    enum pt_step emulated = pt_generated_emulate(code, unwinder, space, cursor);
    return emulated == PT_STEP_STUCK ? step : emulated;
}
