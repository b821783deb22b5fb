/*
 * A frame's size shows in two ways: its function's entry builds it, and each return undoes it. The
 * first also serves functions that never return, and the second the code behind a jump table.
 *
 * Symbols may be gone, so an entry is known by the code that follows it. From a true entry every
 * return finds the stack pointer where it was, and every call finds it 8 bytes from a multiple of
 * 16. From the middle of a frame neither holds. Nor does it in the next function, into which a
 * call that never returns seems to lead.
 */
#include "src/unwind/rule_tracer.h"

#include <glib.h>

#include "src/unwind/arch.h"
#include "src/unwind/x86_flow.h"

#define WORD 8
#define CALL_ALIGNMENT 16
#define MAX_INSTRUCTIONS 60000 /* followed for each of the two ways */
#define FARTHEST_ENTRY 16384
#define LONGEST_PROLOGUE 64
#define LONGEST_ENDING 8

struct pt_rule_tracer {
    struct pt_module *module;
    struct pt_flow *flow;
};

struct rule_query {
    struct pt_flow *flow;
    uint64_t elf_addr;
    bool after_call;

    struct pt_rule by_return;
    uint64_t return_instruction;
    int32_t depth_at_calls;  /* of the frame that the return undoes */
    bool return_is_doubtful; /* it may be another function's */
    struct pt_rule by_entry;
    bool entry_is_doubtful;
};

struct pt_rule_tracer *pt_rule_tracer_create(struct pt_module *module)
{
    struct pt_rule_tracer *tracer = g_new(struct pt_rule_tracer, 1);

    *tracer = (struct pt_rule_tracer){module, pt_flow_create(module)};
    return tracer;
}

void pt_rule_tracer_destroy(struct pt_rule_tracer *tracer)
{
    if (tracer)
        pt_flow_destroy(tracer->flow);
    g_free(tracer);
}

static void add_saved(struct pt_rule *rule, unsigned index, int32_t from_return_addr)
{
    rule->saved_register[rule->saved_count] = index;
    rule->saved_offset[rule->saved_count++] = from_return_addr - WORD;
}

static bool is_original(struct pt_flow_value value, unsigned index)
{
    return pt_flow_counts_from(value, index) && !value.offset;
}

static void read_return(const struct pt_flow_state *state, struct pt_rule *rule)
{
    struct pt_flow_value slot = pt_flow_register(state, pt_arch.sp);

    *rule = pt_rule_of_frame(slot.base, slot.offset + WORD);
    for (uint64_t left = pt_arch.preserved; left; left &= left - 1) {
        unsigned index = __builtin_ctzll(left);
        struct pt_flow_value value = pt_flow_register(state, index);

        if (is_original(value, index))
            rule->kept |= pt_register_bit(index);
        else if (value.loaded && value.base == slot.base && value.offset < slot.offset &&
                 (slot.base != pt_arch.sp || value.offset >= 0))
            add_saved(rule, index, value.offset - slot.offset);
    }
}

static bool is_own_return(const struct pt_flow_stretch *stretch)
{
    const struct pt_flow_state *state = &stretch->at_return;
    struct pt_flow_value slot = pt_flow_register(state, pt_arch.sp);

    if (stretch->returns_disagree || stretch->exhausted)
        return false;
    if (slot.base == pt_arch.frame_pointer)
        return slot.offset == WORD;
    return slot.base == pt_arch.sp && slot.offset >= 0 && !stretch->conflicts &&
           (state->call_sp.base != pt_arch.sp ||
            (slot.offset + WORD - state->call_sp.offset) % CALL_ALIGNMENT == 0);
}

static void trace_to_return(struct rule_query *query)
{
    struct pt_flow_stretch stretch;

    pt_flow_allow(query->flow, MAX_INSTRUCTIONS);
    pt_flow_begin(query->flow, query->elf_addr, query->after_call, 0, false);
    while (pt_flow_next(query->flow, &stretch)) {
        if (stretch.returns && is_own_return(&stretch)) {
            read_return(&stretch.at_return, &query->by_return);
            query->return_instruction = stretch.at_return.machine.pc;
            query->depth_at_calls = pt_flow_register(&stretch.at_return, pt_arch.sp).offset -
                                    stretch.at_return.call_sp.offset;
            query->return_is_doubtful =
                stretch.at_return.passed_call && query->by_return.cfa_register == pt_arch.sp;
            return;
        }
        if (stretch.returns || stretch.conflicts)
            pt_flow_reject(query->flow);
    }
}

/* Where the caller's value of a register was pushed, from the return address; or 0. */
static int32_t saved_at(const struct pt_flow_state *state, unsigned index)
{
    for (unsigned i = 0; i < state->machine.store_count; i++) {
        struct pt_flow_value address = pt_flow_value_of(state->machine.stores[i].address);

        if (is_original(pt_flow_value_of(state->machine.stores[i].value), index) &&
            address.base == pt_arch.sp && address.offset < 0)
            return address.offset;
    }
    return 0;
}

static bool has_frame_record(const struct pt_flow_state *state)
{
    return saved_at(state, pt_arch.frame_pointer) == -WORD &&
           pt_flow_same(pt_flow_register(state, pt_arch.frame_pointer),
                        (struct pt_flow_value){-WORD, .base = pt_arch.sp});
}

/* @state counts from the function's entry. */
static bool read_frame(const struct pt_flow_state *state, bool size_varies, struct pt_rule *rule)
{
    bool framed = has_frame_record(state);
    uint8_t base = framed ? pt_arch.frame_pointer : pt_arch.sp;
    struct pt_flow_value place = pt_flow_register(state, base);

    if (!pt_flow_counts_from(place, pt_arch.sp) || (size_varies && !framed))
        return false;
    *rule = pt_rule_of_frame(base, WORD - place.offset);
    for (uint64_t left = pt_arch.preserved; left; left &= left - 1) {
        unsigned index = __builtin_ctzll(left);
        int32_t slot = saved_at(state, index);

        if (slot && (framed || slot >= place.offset))
            add_saved(rule, index, slot);
        else if (is_original(pt_flow_register(state, index), index))
            rule->kept |= pt_register_bit(index);
    }
    return true;
}

static bool is_balanced(const struct pt_flow_stretch *stretch)
{
    return !stretch->exhausted && !stretch->pops_caller && !stretch->returns_disagree &&
           (!stretch->returns ||
            is_original(pt_flow_register(&stretch->at_return, pt_arch.sp), pt_arch.sp));
}

static bool agree(const struct pt_rule *a, const struct pt_rule *b)
{
    return a->kind == b->kind && a->cfa_register == b->cfa_register &&
           a->cfa_offset == b->cfa_offset;
}

static bool take_frame(struct rule_query *query, const struct pt_flow_stretch *stretch,
                       uint64_t entry, bool size_varies)
{
    struct pt_rule rule;

    if (!read_frame(&stretch->at_target, size_varies, &rule))
        return false;

    /* Cold code lies end to end without alignment, and much of it never returns. */
    bool doubtful =
        stretch->at_target.call_sp.base != PT_X86_NONE && !stretch->joins && entry % CALL_ALIGNMENT;
    query->entry_is_doubtful =
        doubtful && (query->entry_is_doubtful || !agree(&rule, &query->by_entry));
    query->by_entry = rule;
    return true;
}

enum trace_verdict {
    NO_ENTRY,
    OTHER_ENTRY, /* of a function with a frame, in which no way leads to the address */
    OWN_ENTRY,
};

/* A stretch is kept only if it bears the entry out; otherwise the call before it never returns. */
static enum trace_verdict trace_from(struct rule_query *query, uint64_t entry)
{
    struct pt_flow_stretch stretch;
    bool has_frame = false;
    bool returns = false;
    bool size_varies = false;
    bool has_cases = false; /* behind a jump table, with the frame that the return undoes */

    pt_flow_begin(query->flow, entry, false, query->elf_addr, query->after_call);
    while (pt_flow_next(query->flow, &stretch)) {
        bool borne_out =
            stretch.aligned_call || stretch.returns || stretch.joins || stretch.dispatch_depth;

        if (!is_balanced(&stretch) || stretch.misaligned_call || !borne_out) {
            pt_flow_reject(query->flow);
            continue;
        }
        size_varies |= stretch.conflicts;
        if (stretch.reaches_target)
            return take_frame(query, &stretch, entry, size_varies) ? OWN_ENTRY : OTHER_ENTRY;
        has_frame |= stretch.has_frame;
        returns |= stretch.returns;
        has_cases |= stretch.dispatch_depth &&
                     (stretch.dispatch_depth == query->depth_at_calls ||
                      stretch.dispatch_depth + WORD == query->by_return.cfa_offset);
    }
    if (!has_frame || !(returns || has_cases))
        return NO_ENTRY;
    query->return_is_doubtful &=
        !has_cases && !pt_flow_has_visited(query->flow, query->return_instruction);
    return OTHER_ENTRY;
}

/* Whether the bytes before @end can be the last of a function, or padding. */
static bool may_precede_entry(const uint8_t *end, uint64_t elf_addr)
{
    uint8_t last = end[-1];

    if (last == 0xc3 || last == 0x90 || last == 0xcc || last == 0xf4) /* ret, nop, int3, hlt */
        return true;
    if (end[-5] == 0xe8 || end[-5] == 0xe9 || end[-2] == 0xeb) /* call, jmp */
        return true;
    if ((end[-2] == 0xff && (last & 0xf8) == 0xe0) || (end[-2] == 0x0f && last == 0x0b))
        return true; /* jmp through a register, ud2 */
    for (int size = 3; !last && size <= LONGEST_ENDING; size++) {
        if (end[-size] == 0x0f && end[1 - size] == 0x1f) /* a long nop */
            return true;
    }
    return elf_addr % CALL_ALIGNMENT == 0 && !last && !end[-2] && !end[-3] && !end[-4];
}

/* The code before @end, with zeros for what the module lacks. The caller frees it. */
static uint8_t *read_before(struct pt_module *module, uint64_t end, size_t size)
{
    uint8_t *code = g_malloc0(size);

    for (size_t left = size, piece = size; left && piece;) {
        piece = MIN(piece, left);
        if (pt_module_read(module, end - (size - left) - piece, code + left - piece, piece))
            left -= piece;
        else
            piece /= 2;
    }
    return code;
}

/* Half a prologue can pass for a whole one, so the search goes on a little past the first find. So
 * can the tail of any instruction, and a find that the return does not confirm ends nothing. */
static void trace_from_entry(struct rule_query *query, struct pt_module *module)
{
    const size_t size = FARTHEST_ENTRY + LONGEST_ENDING;
    g_autofree uint8_t *code = read_before(module, query->elf_addr, size);
    uint64_t limit = MIN(FARTHEST_ENTRY, query->elf_addr);

    pt_flow_allow(query->flow, MAX_INSTRUCTIONS);
    for (uint64_t back = query->after_call; back <= limit; back++) {
        uint64_t entry = query->elf_addr - back;
        enum trace_verdict verdict =
            may_precede_entry(code + size - back, entry) ? trace_from(query, entry) : NO_ENTRY;

        if (verdict == OTHER_ENTRY ||
            (verdict == OWN_ENTRY && agree(&query->by_entry, &query->by_return)))
            limit = MIN(limit, back + LONGEST_PROLOGUE);
    }
}

static const struct pt_rule *choose(const struct rule_query *query)
{
    const struct pt_rule *by_entry = &query->by_entry;
    const struct pt_rule *by_return = &query->by_return;

    if (by_entry->kind != PT_RULE_SIMPLE)
        return by_return->kind == PT_RULE_SIMPLE && !query->return_is_doubtful ? by_return : NULL;
    if (by_return->kind == PT_RULE_SIMPLE && by_return->cfa_register == by_entry->cfa_register)
        return by_return->cfa_offset == by_entry->cfa_offset ? by_entry : NULL;
    return query->entry_is_doubtful && by_entry->cfa_register == pt_arch.sp ? NULL : by_entry;
}

void pt_rule_tracer_derive(struct pt_rule_tracer *tracer, uint64_t elf_addr, bool after_call,
                           struct pt_rule *rule)
{
    struct rule_query query = {tracer->flow, elf_addr, .after_call = after_call};

    trace_to_return(&query);
    trace_from_entry(&query, tracer->module);
    pt_flow_rest(tracer->flow);

    const struct pt_rule *found = choose(&query);
    if (found)
        *rule = *found;
}

bool pt_rule_tracer_call_may_reach(struct pt_rule_tracer *tracer, uint64_t return_addr,
                                   uint64_t elf_addr)
{
    uint8_t code[PT_X86_LONGEST_CALL];
    const uint8_t *end = code + sizeof(code);

    if (!pt_module_read(tracer->module, return_addr - sizeof(code), code, sizeof(code)) ||
        pt_x86_ends_with_indirect_call(end, sizeof(code)))
        return true;

    /* A distance of 0 is one that the loader has yet to fill in. */
    uint64_t callee = pt_x86_call_target(end, return_addr);
    bool may_reach = callee == return_addr || pt_flow_may_reach(tracer->flow, callee, elf_addr);
    pt_flow_rest(tracer->flow);
    return may_reach;
}
