/* Marks frames, by putting a stub's address in place of their return address. A mark is never taken
 * back, since the frame may be gone and its memory in other use. */
#include "agents/runtime/signal/trampoline.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <unistd.h>

#include "agents/runtime/signal/sampling.h"
#include "agents/runtime/trampoline/arch.h"
#include "agents/runtime/trampoline/open_marks.h"
#include "agents/runtime/trampoline/refusals.h"
#include "agents/runtime/trampoline/stubs.h"
#include "agents/runtime/trampoline/wrappers.h"

/* How far below its CFA a function may have saved a mark that was put into the link register. */
#define SAVE_AREA_REACH ((uint64_t)64 << 10)

/* It has left a marked frame in a way that no wrapper saw, and so may come back to it. */
static PT_THREAD_LOCAL bool jumps_unseen;

static bool is_on;
static bool authenticates;
static uint64_t loader_base;

void pt_trampoline_start(void)
{
    enum pt_signal_problem refusal = pt_trampoline_refusal();

    if (refusal != PT_SIGNAL_PROBLEMS) {
        pt_signal_complain(refusal, 0);
        return;
    }
    pt_wrappers_start();
    pt_stub_saves_wide = pt_cpu_has_wide_registers();
    authenticates = pt_cpu_authenticates_returns();
    loader_base = _r_debug.r_ldbase;
    is_on = true;
}

bool pt_trampoline_is_on(void)
{
    return is_on;
}

/* Generated code has no object. The loader's resolver jumps on to functions that mind a stub. */
static bool find_rule(uint64_t address, bool spare_loader, struct pt_frame_rule *rule)
{
    struct dl_find_object object;

    return !pt_signal_is_own_code(address) && !_dl_find_object((void *)address, &object) &&
           !(spare_loader && (uint64_t)object.dlfo_map_start == loader_base) &&
           pt_frame_rule_find(object.dlfo_eh_frame, address, rule);
}

/* Unwind data can be wrong, so the word must look like what it is said to be. A runtime that walks
 * its own frames finds them by such a word, which is why the caller must be ordinary code too. */
static bool may_replace(uint64_t return_addr)
{
    struct pt_frame_rule caller;

    return find_rule(return_addr - 1, false, &caller) &&
           pt_code_ends_in_call(&caller, return_addr) &&
           !pt_code_starts_unwinding(&caller, return_addr);
}

static uint64_t stub_in_place_of(uint64_t return_addr)
{
    if (pt_stub_resolve(return_addr) != return_addr)
        return return_addr;
    if (!may_replace(return_addr))
        return 0;

    uint64_t stub = pt_stub_for(return_addr);
    if (!stub)
        pt_signal_complain(PT_SIGNAL_NO_STUBS, 0);
    return stub;
}

/* NULL unless the return address is within reach, on the thread's own stack or in a register. */
static uint64_t *locate_return(const struct pt_frame_registers *frame,
                               const struct pt_frame_rule *rule, uint64_t cfa)
{
    struct pt_stack_extent stack = pt_stack_measure(frame->sp, UINT32_MAX);
    uint64_t slot = cfa + rule->return_offset;

    if (!stack.own)
        pt_signal_complain(PT_SIGNAL_FOREIGN_STACK, 0);
    else if (rule->signs && authenticates)
        pt_signal_complain(PT_SIGNAL_SIGNED_FRAMES, 0);
    else if (cfa - frame->sp <= stack.size && rule->in_link_register)
        return frame->link;
    else if (cfa - frame->sp <= stack.size && slot >= frame->sp && slot < cfa && slot % 8 == 0)
        return (uint64_t *)slot;
    return NULL;
}

static void mark_frame(uint64_t code_addr, const struct pt_frame_registers *frame)
{
    struct pt_frame_rule rule;

    if (!find_rule(code_addr, true, &rule) || pt_wrappers_protect(rule.entry))
        return;

    uint64_t cfa = (rule.from_frame_pointer ? frame->frame_pointer : frame->sp) + rule.cfa_offset;
    uint64_t *place = locate_return(frame, &rule, cfa);
    uint64_t stub = place ? stub_in_place_of(*place) : 0;
    if (!stub)
        return;
    if (*place != stub)
        pt_open_marks_add(cfa, stub);
    /* An epilogue may have loaded it already, before the unwind data says so. */
    if (frame->link && *frame->link == *place)
        *frame->link = stub;
    *place = stub;
    pt_latest_mark = (struct pt_mark){cfa, stub, rule.entry, rule.in_link_register ? NULL : place};
}

void pt_trampoline_place(ucontext_t *context)
{
    struct pt_frame_registers frame = pt_context_registers(context);
    struct pt_frame_rule rule;

    if (is_on && find_rule(*frame.pc, true, &rule) && !pt_code_is_veneer(*frame.pc))
        mark_frame(*frame.pc, &frame);
}

static bool is_in_place(const struct pt_frame_registers *frame)
{
    if (pt_latest_mark.slot)
        return (uint64_t)pt_latest_mark.slot >= frame->sp &&
               *pt_latest_mark.slot == pt_latest_mark.stub;
    if (frame->link && *frame->link == pt_latest_mark.stub)
        return true;
    for (uint64_t at = pt_latest_mark.cfa - 8;
         at >= frame->sp && pt_latest_mark.cfa - at < SAVE_AREA_REACH; at -= 8) {
        if (*(const uint64_t *)at == pt_latest_mark.stub)
            return true;
    }
    return false;
}

struct pt_trampoline_mark pt_trampoline_find_mark(const ucontext_t *context)
{
    struct pt_frame_registers frame = pt_context_registers(context);

    if (pt_latest_mark.cfa && (pt_latest_mark.cfa < frame.sp || !is_in_place(&frame))) {
        bool may_be_out_of_reach =
            !pt_latest_mark.slot && pt_latest_mark.cfa > frame.sp + SAVE_AREA_REACH;

        jumps_unseen |= !may_be_out_of_reach;
        pt_latest_mark.cfa = 0;
    }
    if (!pt_latest_mark.cfa || pt_open_marks_may_be_shared(pt_latest_mark.cfa, pt_latest_mark.stub))
        return (struct pt_trampoline_mark){0};
    return (struct pt_trampoline_mark){.sp = pt_latest_mark.cfa,
                                       .pc = pt_stub_resolve(pt_latest_mark.stub)};
}

/* Whether the frame that returns through @stub is one that the thread's latest sample saw. */
static bool was_in_latest_sample(uint64_t stub, uint64_t sp)
{
    bool is_latest = pt_latest_mark.cfa == sp && pt_latest_mark.stub == stub;
    bool is_certain = is_latest && !pt_open_marks_may_be_shared(sp, stub);

    jumps_unseen |= pt_latest_mark.cfa && !is_latest;
    if (pt_sampled_thread && !is_certain)
        pt_sampled_thread->trust = 0;
    return is_certain || !jumps_unseen;
}

static void count_and_climb(uint64_t stub, uint64_t sp, uint64_t frame_pointer)
{
    uint64_t return_addr = pt_stub_resolve(stub);
    bool counts = was_in_latest_sample(stub, sp);
    struct pt_signal_return record = {
        PT_SIGNAL_RETURN, {return_addr, sp, pt_latest_mark.cfa == sp ? pt_latest_mark.entry : 0}};

    pt_latest_mark.cfa = 0;
    pt_open_marks_remove(sp, stub);
    if (!pt_sampled_thread || pt_channel_is_gone(&pt_signal_engine.channel))
        return;
    if (!counts)
        pt_signal_complain(PT_SIGNAL_UNSEEN_JUMPS, 0);
    else if (pt_signal_send(&record, sizeof(record)))
        mark_frame(return_addr - 1,
                   &(struct pt_frame_registers){.sp = sp, .frame_pointer = frame_pointer});
}

uint64_t pt_stub_arrive(uint64_t stub, uint64_t sp, uint64_t frame_pointer)
{
    uint64_t return_addr = pt_stub_resolve(stub);
    uint64_t mask = pt_signals_block_all();
    int saved_errno = errno;

    /* The child of a vfork() runs on its parent's thread, and must leave that as it is. */
    if (pt_signal_engine.pid == (uint32_t)getpid())
        count_and_climb(stub - stub % PT_STUB_SIZE, sp, frame_pointer);
    errno = saved_errno;
    pt_signals_set_mask(mask);
    return return_addr;
}

void pt_trampoline_finish_return(ucontext_t *context)
{
    struct pt_frame_registers frame = pt_context_registers(context);
    uint64_t stub = *frame.pc;
    uint64_t return_addr = pt_stub_resolve(stub);

    if (return_addr == stub || stub % PT_STUB_SIZE)
        return;
    *frame.pc = return_addr;
    if (frame.link)
        *frame.link = return_addr;
    count_and_climb(stub, frame.sp, frame.frame_pointer);
}
