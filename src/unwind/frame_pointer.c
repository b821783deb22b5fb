#include "src/unwind/frame_pointer.h"

#include "src/unwind/arch.h"

/* Farther from the stack pointer than this, the register holds something else. */
#define MAX_FRAME_SIZE (UINT64_C(1) << 20)
#define MOST_PUSHES 7

struct record_guess {
    struct pt_rule_cache *cache;
    const struct pt_space *space;
    const struct pt_cursor *cursor;
    uint64_t return_addr; /* from the record */
};

/* Whether @word may be the return address of a frame that the step would pass over. */
static bool may_be_live(const struct record_guess *attempt, uint64_t word)
{
    uint64_t suspect = pt_arch_strip_signature(word);
    bool after_call;

    if (!pt_rule_cache_get_caller(attempt->cache, attempt->space, suspect, &after_call))
        return false;

    uint64_t code_addr = pt_cursor_code_addr(attempt->cursor);
    const struct pt_mapping *mapping = pt_space_find(attempt->space, code_addr);
    return !mapping ||
           !pt_arch_is_leftover(mapping->module, code_addr - mapping->bias,
                                attempt->return_addr - mapping->bias, suspect - mapping->bias);
}

static bool hides_a_frame(const struct record_guess *attempt, uint64_t start, uint64_t end)
{
    for (uint64_t slot = start; slot < end; slot += pt_cursor_word_size(attempt->cursor)) {
        uint64_t word;

        if (!pt_cursor_read(attempt->cursor, slot, &word) || may_be_live(attempt, word))
            return true;
    }
    return false;
}

static bool link_hides_a_frame(const struct record_guess *attempt)
{
    uint64_t link;

    if (pt_arch.link == PT_NO_REGISTER || attempt->cursor->after_call)
        return false;
    return !pt_cursor_link_register(attempt->cursor, &link) ||
           (link != attempt->return_addr && may_be_live(attempt, link));
}

/* Where a record may lie anywhere in its frame, the end of it is only a bound on the caller's stack
 * pointer. A caller whose @rule needs the true value yields it through its own record. */
static bool find_stack_pointer(const struct record_guess *attempt, const struct pt_rule *rule,
                               uint64_t callers_record, uint64_t *sp)
{
    if (pt_arch.record_ends_frame || rule->kind == PT_RULE_NONE || rule->kind == PT_RULE_ROOT)
        return true;
    if (rule->kind != PT_RULE_SIMPLE)
        return false;
    if (rule->cfa_register != pt_arch.sp)
        return true;

    for (unsigned i = 0; i < rule->saved_count; i++) {
        if (rule->saved_register[i] != pt_arch.frame_pointer)
            continue;

        uint64_t bound = *sp;
        *sp = callers_record - rule->saved_offset[i] - rule->cfa_offset;
        return *sp >= bound && !hides_a_frame(attempt, bound, *sp);
    }
    return false;
}

/* GCC realigns a stack and then makes a record with a copy of the return address, which is not the
 * end of the frame. It keeps the true end in a register, and pushes that next. */
static bool is_realigned(const struct record_guess *attempt, uint64_t record)
{
    const struct pt_cursor *cursor = attempt->cursor;
    uint64_t word = pt_cursor_word_size(cursor);
    uint64_t end = record + 2 * word;
    uint64_t alignment = end & -end;
    uint64_t true_end, original;

    if (!pt_arch.record_ends_frame || alignment < 4 * word)
        return false;
    for (unsigned pushed = 1; pushed <= MOST_PUSHES + PT_MAX_REGISTERS; pushed++) {
        bool known = pushed <= MOST_PUSHES
                         ? pt_cursor_read(cursor, record - pushed * word, &true_end)
                         : pt_register_get(cursor, pushed - MOST_PUSHES - 1, &true_end);

        if (known && true_end > end && true_end - end <= alignment + 2 * word &&
            pt_cursor_read(cursor, true_end - word, &original) && original == attempt->return_addr)
            return true;
    }
    return false;
}

enum pt_step pt_frame_pointer_step(struct pt_rule_cache *cache, const struct pt_space *space,
                                   const struct pt_cursor *cursor, struct pt_cursor *caller)
{
    struct record_guess attempt = {.cache = cache, .space = space, .cursor = cursor};
    uint64_t word = pt_cursor_word_size(cursor);
    uint64_t record;
    uint64_t callers_record;

    if (!pt_cursor_frame_pointer(cursor, &record) || record % word ||
        record - cursor->sp > MAX_FRAME_SIZE)
        return PT_STEP_STUCK;
    if (!pt_cursor_read(cursor, record, &callers_record) ||
        !pt_cursor_read(cursor, record + word, &attempt.return_addr))
        return PT_STEP_PAST_COPY;
    attempt.return_addr = pt_arch_strip_signature(attempt.return_addr);

    bool after_call;
    const struct pt_rule *rule =
        pt_rule_cache_get_caller(cache, space, attempt.return_addr, &after_call);
    uint64_t sp = record + 2 * word;
    if (!rule || link_hides_a_frame(&attempt) || hides_a_frame(&attempt, cursor->sp, record) ||
        (rule->cfa_register != pt_arch.frame_pointer && is_realigned(&attempt, record)) ||
        !find_stack_pointer(&attempt, rule, callers_record, &sp))
        return PT_STEP_STUCK;

    *caller = *cursor;
    pt_cursor_move(caller, attempt.return_addr, sp);
    pt_cursor_set_frame_pointer(caller, callers_record);
    return PT_STEP_CALLER;
}
