#include "agents/ruby/weave.h"

#define JIT_FRAME_WORDS 8 /* YJIT saves a few registers, and keeps all else on Ruby's stack */
#define FIBER_ENTRY_SIZE 256

static bool is_rubys(const struct pt_ruby_vm *vm, uint64_t address)
{
    return address >= vm->module.start && address < vm->module.end;
}

/* It has no unwind tables. Where it keeps a frame record, that lies just above what it saved. */
static enum pt_agent_step leave_generated_code(const struct pt_ruby_vm *vm,
                                               const struct pt_agent_walk *walk)
{
    struct pt_agent_host *host = vm->host;
    uint64_t frame_pointer = walk->frame_pointer;
    struct pt_agent_module other;
    uint64_t word;

    for (uint64_t at = walk->sp;
         at < walk->sp + JIT_FRAME_WORDS * sizeof word && host->read_stack(host, at, &word);
         at += sizeof word) {
        /* Only Ruby calls YJIT's code, so this is some library's own. */
        if (!is_rubys(vm, word) && host->find_module(host, vm->process, word, &other) &&
            !other.anonymous)
            break;
        if (!is_rubys(vm, word))
            continue;
        if (frame_pointer == at - sizeof word)
            host->read_stack(host, frame_pointer, &frame_pointer);
        host->push_frame(host,
                         host->intern_frame(host, &(struct pt_agent_frame){.name = "[YJIT code]",
                                                                           .module = PT_RUBY_MODULE,
                                                                           .glue = true}));
        host->move_walk(host, word, at + sizeof word, frame_pointer);
        return PT_AGENT_CALLER;
    }
    return PT_AGENT_DECLINED;
}

/* A fiber's first function returns to nowhere. */
static bool starts_fiber(const struct pt_ruby_vm *vm, const struct pt_agent_walk *walk,
                         uint64_t native_base)
{
    return walk->pc - 1 - vm->fiber_entry < vm->fiber_entry_size ||
           native_base - walk->sp <= FIBER_ENTRY_SIZE;
}

enum pt_agent_step pt_ruby_weave_step(struct pt_ruby_weave *weave, const struct pt_ruby_vm *vm,
                                      const struct pt_agent_walk *walk, uint64_t native_base)
{
    struct pt_agent_host *host = vm->host;
    uint64_t code = walk->pc - walk->after_call;
    uint32_t depth = walk->depth;

    weave->in_foreign_code |= !weave->entries->len && depth != weave->latest;
    if (code - vm->interpreter < vm->interpreter_size) {
        /* Inside the loop that it calls, so that time in the loop is the Ruby method's own. */
        uint32_t place = depth && weave->latest == depth ? depth - 1 : depth;

        g_array_append_val(weave->entries, place);
    }
    weave->latest = depth + 1;
    if (!is_rubys(vm, code))
        return leave_generated_code(vm, walk);

    bool first = starts_fiber(vm, walk, native_base);
    host->push_native(host, true);

    enum pt_agent_step step = host->step_native(host);
    return step == PT_AGENT_STUCK && first ? PT_AGENT_ROOT : step;
}

static void add_outermost(struct pt_ruby_trace *trace, struct pt_agent_host *host,
                          const char *marker)
{
    trace->called_from_c[trace->count] = false;
    trace->frames[trace->count++] = pt_ruby_marker(host, marker);
}

static uint32_t count_runs(const struct pt_ruby_trace *trace)
{
    uint32_t runs = 0;

    for (uint32_t i = 0; i < trace->count; i++)
        runs += trace->called_from_c[i];
    return runs;
}

/* Ruby code that was called only after the sample must not seem to have called its native code. */
static void drop_later_runs(const struct pt_ruby_weave *weave, struct pt_ruby_trace *trace)
{
    uint32_t dropped = 0;

    for (uint32_t runs = count_runs(trace); runs > weave->entries->len; dropped++)
        runs -= trace->called_from_c[dropped];
    trace->count -= dropped;
    memmove(trace->frames, trace->frames + dropped, trace->count * sizeof(*trace->frames));
    memmove(trace->called_from_c, trace->called_from_c + dropped, trace->count);
}

/* Where the run that is number @run from the inside belongs. */
static uint32_t place_of(const struct pt_ruby_weave *weave, int64_t run, uint32_t beyond)
{
    return MAX(run, 0) < weave->entries->len ? g_array_index(weave->entries, uint32_t, MAX(run, 0))
                                             : beyond;
}

/* Whole stacks are paired from the root, which changes least, and others from the leaf. Runs that
 * find no native frame go at the depth @beyond. */
static void insert_runs(const struct pt_ruby_weave *weave, struct pt_agent_host *host,
                        const struct pt_ruby_trace *trace, bool whole, uint32_t beyond)
{
    int64_t run = (int64_t)(whole && trace->whole ? weave->entries->len : count_runs(trace)) - 1;
    uint32_t end = trace->count;
    bool outermost = true; /* what lies outside the first Ruby frame joins its run */

    for (uint32_t i = trace->count; i-- > 0;) {
        if (!trace->called_from_c[i])
            continue;
        if (!outermost) {
            host->insert_frames(host, place_of(weave, run--, beyond), trace->frames + i + 1,
                                end - i - 1);
            end = i + 1;
        }
        outermost = false;
    }
    host->insert_frames(host, place_of(weave, run, beyond), trace->frames, end);
}

void pt_ruby_weave_finish(struct pt_ruby_weave *weave, struct pt_agent_host *host,
                          struct pt_ruby_trace *trace, uint32_t depth, bool whole)
{
    if (trace && trace->approximate && trace->runs_are_known && whole && weave->in_foreign_code &&
        weave->entries->len)
        drop_later_runs(weave, trace);
    if (trace && trace->count) {
        if (!trace->whole)
            add_outermost(trace, host, "[Ruby stack cut]");
        if (trace->approximate)
            add_outermost(trace, host, PT_RUBY_APPROXIMATE);
        insert_runs(weave, host, trace, whole, whole ? weave->latest - 1 : depth);
    } else if (weave->entries->len) {
        pt_agent_frame_id marker = pt_ruby_marker(host, "[Ruby stack unknown]");

        host->insert_frames(host, g_array_index(weave->entries, uint32_t, weave->entries->len - 1),
                            &marker, 1);
    }
}

void pt_ruby_weave_reset(struct pt_ruby_weave *weave)
{
    g_array_set_size(weave->entries, 0);
    weave->latest = 0;
    weave->in_foreign_code = false;
}
