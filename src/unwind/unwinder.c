#include "src/unwind/unwinder.h"

#include "src/unwind/arch.h"
#include "src/unwind/expression.h"
#include "src/unwind/frame_pointer.h"
#include "src/unwind/frame_values.h"
#include "src/unwind/libunwind_step.h"
#include "src/unwind/packed_walk.h"

struct pt_unwinder {
    struct pt_rule_cache rules;
    struct pt_libunwind *libunwind;
    struct pt_frame_values *values;
    bool force_libunwind;
    uint64_t step_counts[PT_STEP_PATHS];
};

struct pt_unwinder *pt_unwinder_create(void)
{
    struct pt_unwinder *unwinder = g_new0(struct pt_unwinder, 1);

    pt_rule_cache_init(&unwinder->rules);
    unwinder->libunwind = pt_libunwind_create(&unwinder->rules);
    unwinder->values = pt_frame_values_create();
    return unwinder;
}

void pt_unwinder_destroy(struct pt_unwinder *unwinder)
{
    if (!unwinder)
        return;
    pt_frame_values_destroy(unwinder->values);
    pt_libunwind_destroy(unwinder->libunwind);
    pt_rule_cache_deinit(&unwinder->rules);
    g_free(unwinder);
}

uint64_t pt_unwinder_register_mask(void)
{
    uint64_t mask = 0;

    /* All of them: in a prologue or in assembly, any register may hold the frame's address. */
    for (unsigned number = 0; number < pt_arch.dwarf_count; number++)
        mask |= pt_register_bit(pt_arch.from_dwarf[number]);
    return mask;
}

uint64_t pt_unwinder_step_count(const struct pt_unwinder *unwinder, enum pt_step_path path)
{
    return unwinder->step_counts[path];
}

void pt_unwinder_force_libunwind(struct pt_unwinder *unwinder)
{
    unwinder->force_libunwind = true;
}

/* Only a function that has made no call can do without a frame. This is what ends every walk. */
static bool climbs(const struct pt_cursor *cursor, uint64_t callers_sp)
{
    return callers_sp > cursor->sp || (callers_sp == cursor->sp && !cursor->after_call);
}

static void restore_registers(const struct pt_rule *rule, uint64_t cfa, struct pt_cursor *cursor)
{
    uint64_t valid = cursor->registers.valid & rule->kept;

    for (unsigned i = 0; i < rule->saved_count; i++) {
        unsigned index = rule->saved_register[i];
        uint64_t slot = cfa + rule->saved_offset[i];

        if (slot < cursor->sp) /* popped already, by an epilogue that runs on the frame pointer */
            valid |= cursor->registers.valid & pt_register_bit(index);
        else if (pt_cursor_read(cursor, slot, &cursor->registers.value[index]))
            valid |= pt_register_bit(index);
    }
    cursor->registers.valid = valid & ~pt_register_bit(rule->return_register);
}

static bool find_cfa(const struct pt_rule *rule, const struct pt_cursor *cursor, uint64_t *cfa)
{
    if (rule->is_32_bit != cursor->registers.is_32_bit ||
        !pt_register_get(cursor, rule->cfa_register, cfa))
        return false;
    *cfa += rule->cfa_offset;
    return true;
}

static inline enum pt_step find_return(const struct pt_rule *rule, const struct pt_cursor *cursor,
                                       uint64_t *cfa, uint64_t *return_addr)
{
    if (!find_cfa(rule, cursor, cfa) || !climbs(cursor, *cfa) ||
        (rule->traced && rule->ends_call != cursor->after_call))
        return PT_STEP_STUCK;

    if (rule->return_register == PT_NO_REGISTER) {
        if (!pt_cursor_read(cursor, *cfa + rule->return_offset, return_addr))
            return PT_STEP_PAST_COPY;
    } else if (!pt_register_get(cursor, rule->return_register, return_addr)) {
        return PT_STEP_STUCK;
    }
    *return_addr = pt_arch_strip_signature(*return_addr);
    return PT_STEP_CALLER;
}

enum pt_step pt_unwinder_step_by_rule(struct pt_unwinder *unwinder, const struct pt_space *space,
                                      const struct pt_rule *rule, struct pt_cursor *cursor)
{
    uint64_t cfa;
    uint64_t return_addr;
    bool after_call;
    enum pt_step step = find_return(rule, cursor, &cfa, &return_addr);

    unwinder->step_counts[PT_PATH_RULE]++;
    if (step != PT_STEP_CALLER)
        return step;
    if (!pt_rule_cache_get_caller(&unwinder->rules, space, return_addr, &after_call) ||
        (G_UNLIKELY(rule->traced) && after_call &&
         !pt_rule_cache_call_may_reach(&unwinder->rules, space, return_addr,
                                       pt_cursor_code_addr(cursor))))
        return PT_STEP_STUCK;

    restore_registers(rule, cfa, cursor);
    cursor->pc = return_addr;
    cursor->sp = cfa;
    cursor->after_call = after_call;
    return PT_STEP_CALLER;
}

static const struct pt_rule *traced_rule(struct pt_unwinder *unwinder, const struct pt_space *space,
                                         const struct pt_cursor *cursor)
{
    uint64_t code_addr = pt_cursor_code_addr(cursor);
    const struct pt_mapping *mapping = pt_space_find(space, code_addr);

    return pt_cfi_traced_rule(pt_rule_cache_cfi(&unwinder->rules, mapping->module),
                              code_addr - mapping->bias, cursor->after_call);
}

/* A fiber's first function has 0 for a return address. So may one whose rule is wrong, as in
 * assembly that pushes without saying so. The instructions must therefore agree with the unwind
 * data, or where they tell nothing, the caller's frame pointer must be 0 too. */
static bool starts_fiber(struct pt_unwinder *unwinder, const struct pt_space *space,
                         const struct pt_rule *rule, const struct pt_cursor *cursor,
                         const struct pt_cursor *caller)
{
    uint64_t frame_pointer;
    uint64_t cfa;

    if (caller->pc || rule->traced || pt_rule_is_signal(rule) || !climbs(cursor, caller->sp))
        return false;

    const struct pt_rule *traced = traced_rule(unwinder, space, cursor);
    if (traced->kind == PT_RULE_SIMPLE && find_cfa(traced, cursor, &cfa))
        return cfa == caller->sp;
    return pt_cursor_frame_pointer(caller, &frame_pointer) && !frame_pointer;
}

static bool rule_starts_fiber(struct pt_unwinder *unwinder, const struct pt_space *space,
                              const struct pt_rule *rule, const struct pt_cursor *cursor)
{
    struct pt_cursor caller = *cursor;
    uint64_t cfa;

    if (find_return(rule, cursor, &cfa, &caller.pc) != PT_STEP_CALLER)
        return false;
    restore_registers(rule, cfa, &caller);
    caller.sp = cfa;
    return starts_fiber(unwinder, space, rule, cursor, &caller);
}

static enum pt_step read_signal_context(const struct pt_cursor *cursor, struct pt_cursor *caller)
{
    *caller = *cursor;
    for (unsigned i = 0; i < pt_arch.dwarf_count; i++) {
        uint64_t value;

        if (!pt_cursor_read(cursor, cursor->sp + pt_arch.context_offset + i * sizeof(value),
                            &value))
            return PT_STEP_PAST_COPY;
        pt_register_set(caller, pt_arch.context_order[i], value);
    }
    return PT_STEP_CALLER;
}

/* Whether @caller, which one of the slower paths proposes, can be the frame above @cursor. */
static bool admit(struct pt_unwinder *unwinder, const struct pt_space *space,
                  const struct pt_rule *rule, const struct pt_cursor *cursor,
                  struct pt_cursor *caller)
{
    if (!pt_rule_is_signal(rule))
        return climbs(cursor, caller->sp) &&
               pt_rule_cache_get_caller(&unwinder->rules, space, caller->pc, &caller->after_call);

    caller->after_call = false;
    if (pt_rule_cache_get(&unwinder->rules, space, caller->pc)->kind == PT_RULE_NOT_CODE)
        return false;
    if (caller->sp >= cursor->stack_start)
        return caller->sp > cursor->sp;
    /* The handler ran on a stack of its own, and the walk must not come back to that. */
    caller->stack_size = 0;
    return true;
}

bool pt_unwinder_move_to(struct pt_unwinder *unwinder, const struct pt_space *space,
                         struct pt_cursor *cursor, struct pt_cursor *caller)
{
    static const struct pt_rule none = {.kind = PT_RULE_NONE};
    bool admitted = admit(unwinder, space, &none, cursor, caller);

    if (admitted)
        *cursor = *caller;
    return admitted;
}

bool pt_unwinder_lacks_data(struct pt_unwinder *unwinder, const struct pt_space *space,
                            uint64_t runtime_addr)
{
    const struct pt_rule *rule = pt_rule_cache_get(&unwinder->rules, space, runtime_addr);

    return rule->kind == PT_RULE_NONE || rule->traced;
}

/* libunwind reads only the .eh_frame of 64-bit code, and not all of that. */
static enum pt_step step_by_expressions(struct pt_unwinder *unwinder, const struct pt_space *space,
                                        const struct pt_rule *rule, const struct pt_cursor *cursor,
                                        struct pt_cursor *caller)
{
    if (rule->is_32_bit != cursor->registers.is_32_bit)
        return PT_STEP_STUCK;

    enum pt_step step = pt_libunwind_step(unwinder->libunwind, space, rule, cursor, caller);
    if (step != PT_STEP_STUCK || rule->kind == PT_RULE_SIMPLE) {
        unwinder->step_counts[PT_PATH_LIBUNWIND]++;
        return step;
    }

    uint64_t code_addr = pt_cursor_code_addr(cursor);
    const struct pt_mapping *mapping = pt_space_find(space, code_addr);
    g_autoptr(Dwarf_Frame) frame = pt_cfi_frame(
        pt_rule_cache_cfi(&unwinder->rules, mapping->module), code_addr - mapping->bias);

    unwinder->step_counts[PT_PATH_EXPRESSION]++;
    return frame ? pt_expression_step(frame, mapping, cursor, caller) : PT_STEP_STUCK;
}

static enum pt_step step_slowly(struct pt_unwinder *unwinder, const struct pt_space *space,
                                const struct pt_rule *rule, struct pt_cursor *cursor)
{
    struct pt_cursor caller;
    enum pt_step step;

    /* An expression need not read the stack, and could otherwise climb for ever. */
    if (rule->kind != PT_RULE_SIMPLE && cursor->sp - cursor->stack_start >= cursor->stack_size)
        return PT_STEP_PAST_COPY;

    if (rule->kind == PT_RULE_NONE || rule->traced) {
        unwinder->step_counts[PT_PATH_FRAME_POINTER]++;
        step = pt_frame_pointer_step(&unwinder->rules, space, cursor, &caller);
    } else if (rule->kind == PT_RULE_SIGNAL_CONTEXT) {
        unwinder->step_counts[PT_PATH_SIGNAL_CONTEXT]++;
        step = read_signal_context(cursor, &caller);
    } else {
        step = step_by_expressions(unwinder, space, rule, cursor, &caller);
    }

    if (step != PT_STEP_CALLER)
        return step;
    if (!admit(unwinder, space, rule, cursor, &caller))
        return starts_fiber(unwinder, space, rule, cursor, &caller) ? PT_STEP_ROOT : PT_STEP_STUCK;
    *cursor = caller;
    return PT_STEP_CALLER;
}

static enum pt_step step_simply(struct pt_unwinder *unwinder, const struct pt_space *space,
                                const struct pt_rule *rule, struct pt_cursor *cursor)
{
    enum pt_step step = unwinder->force_libunwind && rule->from_eh_frame && !rule->is_32_bit
                            ? step_slowly(unwinder, space, rule, cursor)
                            : pt_unwinder_step_by_rule(unwinder, space, rule, cursor);

    if (G_LIKELY(step != PT_STEP_STUCK))
        return step;

    /* /proc gives only two registers of a blocked thread. */
    struct pt_cursor completed = *cursor;
    if (rule->cfa_register == pt_arch.frame_pointer &&
        !pt_cursor_frame_pointer(cursor, &(uint64_t){0}) &&
        pt_frame_values_find_frame_pointer(unwinder->values, space, &completed) &&
        pt_unwinder_step_by_rule(unwinder, space, rule, &completed) == PT_STEP_CALLER) {
        *cursor = completed;
        return PT_STEP_CALLER;
    }
    if (rule_starts_fiber(unwinder, space, rule, cursor))
        return PT_STEP_ROOT;
    return rule->traced ? step_slowly(unwinder, space, rule, cursor) : step;
}

enum pt_step pt_unwinder_step(struct pt_unwinder *unwinder, const struct pt_space *space,
                              struct pt_cursor *cursor)
{
    const struct pt_rule *rule =
        pt_rule_cache_get(&unwinder->rules, space, pt_cursor_code_addr(cursor));
    uint64_t child;

    /* The first byte of an instruction can look like the last of a call. */
    if (G_UNLIKELY(!cursor->after_call && rule->ends_call) &&
        (rule->traced || rule->kind == PT_RULE_NONE))
        rule = traced_rule(unwinder, space, cursor);
    switch (rule->kind) {
    case PT_RULE_ROOT:
        return PT_STEP_ROOT;
    case PT_RULE_NOT_CODE:
    case PT_RULE_UNUSABLE:
        return PT_STEP_STUCK;
    case PT_RULE_AFTER_CLONE:
        if (!pt_register_get(cursor, pt_arch.syscall_result, &child))
            return PT_STEP_STUCK;
        return child ? pt_unwinder_step_by_rule(unwinder, space, rule, cursor) : PT_STEP_ROOT;
    case PT_RULE_SIMPLE:
        return step_simply(unwinder, space, rule, cursor);
    default:
        return step_slowly(unwinder, space, rule, cursor);
    }
}

static size_t follow_packed_rules(struct pt_unwinder *unwinder, const struct pt_space *space,
                                  const struct pt_cursor *cursor, size_t most, GArray *addresses,
                                  bool *reached_root)
{
    size_t before = addresses->len;

    most = unwinder->force_libunwind ? 0 : MIN(most, cursor->stack_size / sizeof(uint64_t));
    g_array_set_size(addresses, before + most + 1); /* an empty array has no address */

    size_t count = pt_packed_rules_follow(&unwinder->rules, space, cursor,
                                          (uint64_t *)addresses->data + before, most, reached_root);
    g_array_set_size(addresses, before + count);
    return count;
}

enum pt_step pt_unwinder_walk(struct pt_unwinder *unwinder, const struct pt_space *space,
                              struct pt_cursor *cursor, size_t most, GArray *addresses)
{
    enum pt_step step = PT_STEP_CALLER;

    for (size_t end = addresses->len + most; step == PT_STEP_CALLER && addresses->len < end;) {
        bool reached_root;
        size_t count = follow_packed_rules(unwinder, space, cursor, end - addresses->len - 1,
                                           addresses, &reached_root);

        if (reached_root) {
            unwinder->step_counts[PT_PATH_RULE] += count - 1;
            return PT_STEP_ROOT;
        }
        /* The next frame may need any register, and the packed rules have restored none. */
        for (; count; count--)
            pt_unwinder_step(unwinder, space, cursor);

        uint64_t address = pt_cursor_code_addr(cursor);
        g_array_append_val(addresses, address);
        step = pt_unwinder_step(unwinder, space, cursor);
    }
    return step == PT_STEP_CALLER ? PT_STEP_STUCK : step;
}

uint64_t pt_unwinder_callers_sp(struct pt_unwinder *unwinder, const struct pt_space *space,
                                const struct pt_cursor *cursor)
{
    const struct pt_rule *rule =
        pt_rule_cache_get(&unwinder->rules, space, pt_cursor_code_addr(cursor));
    uint64_t cfa;

    return rule->kind == PT_RULE_SIMPLE && find_cfa(rule, cursor, &cfa) ? cfa : 0;
}

bool pt_unwinder_argument(struct pt_unwinder *unwinder, const struct pt_space *space,
                          const struct pt_cursor *cursor, uint32_t index, uint64_t *argument)
{
    return pt_frame_values_argument(unwinder->values, space, cursor, index, argument);
}
