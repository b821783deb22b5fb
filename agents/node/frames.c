#include "agents/node/frames.h"

#include "agents/node/builtins.h"
#include "agents/node/collections.h"
#include "agents/node/probation.h"
#include "agents/node/sites.h"
#include "src/base/clock.h"
#include "src/unwind/arch.h"

/* So many bytes below the frame pointer. */
#define CONTEXT_OR_MARKER 8
#define CLOSURE 16
#define ARGUMENT_COUNT 24
#define BYTECODE 32
#define BYTECODE_OFFSET 40

/* A marker is a type of frame, times 2. */
#define ENTRY_MARKER 2
#define CONSTRUCT_ENTRY_MARKER 4

#define LARGEST_FRAME (UINT64_C(1) << 20)
#define MOST_ARGUMENTS (1 << 20)
#define STEPS_IN_COMPILED 10 /* more than an epilogue has */
#define STEPS_IN_PROLOGUE 24
#define LONGEST_PROLOGUE 96
#define BASELINE_FRAME_SETUP 16
#define STEPS_IN_UNKNOWN 48
#define LASTING PT_SECOND

struct frame {
    struct pt_v8 *v8;
    const struct pt_agent_walk *walk;
    struct pt_v8_rule rule;
};

static uint64_t stack_word(const struct frame *frame, uint64_t address)
{
    uint64_t word;

    return frame->v8->host->read_stack(frame->v8->host, address, &word) ? word : 0;
}

static uint64_t register_value(const struct frame *frame, unsigned index)
{
    uint64_t value;

    return frame->v8->host->read_register(frame->v8->host, index, &value) ? value : 0;
}

/* 0 unless the frame has been built that far. */
static uint64_t slot(const struct frame *frame, uint64_t below)
{
    uint64_t height = frame->walk->frame_pointer - frame->walk->sp;

    if (frame->rule.place != PT_V8_IN_FRAME || height < below || height > LARGEST_FRAME)
        return 0;
    return stack_word(frame, frame->walk->frame_pointer - below);
}

static bool is_generated(const struct frame *frame, uint64_t return_address)
{
    struct pt_v8 *v8 = frame->v8;
    struct pt_agent_module module;

    return v8->host->find_module(v8->host, v8->process, return_address - 1, &module) &&
           (module.anonymous ||
            (module.handle == v8->module.handle &&
             return_address - module.bias - v8->builtins_start < v8->builtins_size));
}

static uint64_t return_address(const struct frame *frame)
{
    const struct pt_agent_walk *walk = frame->walk;

    return pt_arch_strip_signature(frame->rule.place == PT_V8_IN_REGISTER
                                       ? register_value(frame, frame->rule.number)
                                   : frame->rule.place == PT_V8_ON_STACK
                                       ? stack_word(frame, walk->sp + frame->rule.number * PT_WORD)
                                       : stack_word(frame, walk->frame_pointer + PT_WORD));
}

/* A rule that leads to no code has taken a switch for a tail call. */
static struct frame frame_by(struct pt_v8 *v8, const struct pt_agent_walk *walk,
                             struct pt_v8_rule rule)
{
    struct frame frame = {v8, walk, rule};
    struct pt_agent_module module;

    if (rule.place != PT_V8_IN_FRAME &&
        !v8->host->find_module(v8->host, v8->process, return_address(&frame) - 1, &module))
        frame.rule.place = PT_V8_IN_FRAME;
    return frame;
}

static enum pt_agent_step move_to_caller(const struct frame *frame)
{
    const struct pt_agent_walk *walk = frame->walk;
    struct pt_agent_host *host = frame->v8->host;
    uint64_t pc = return_address(frame);
    uint64_t sp = walk->sp;
    uint64_t frame_pointer = walk->frame_pointer;

    if (frame->rule.place == PT_V8_ON_STACK) {
        sp += (frame->rule.number + 1) * PT_WORD;
    } else if (frame->rule.place == PT_V8_IN_FRAME) {
        uint64_t marker = slot(frame, CONTEXT_OR_MARKER);

        /* C++ that is no heir to a frame pointer leaves it unknown, as in a blocked thread. */
        if (frame_pointer - sp > LARGEST_FRAME)
            return frame_pointer ? PT_AGENT_STUCK : host->step_native(host);
        sp = frame_pointer + 2 * PT_WORD;
        frame_pointer = stack_word(frame, frame_pointer);
        if (marker == ENTRY_MARKER || marker == CONSTRUCT_ENTRY_MARKER)
            sp += is_generated(frame, pc) ? 0 : pt_v8_cpu.entry_saves;
        else if (pt_v8_cpu.entry_saves && pc && !is_generated(frame, pc))
            return host->step_native(host);
    }
    if (!pc)
        return PT_AGENT_STUCK;
    host->move_walk(host, pc, sp, frame_pointer);
    return PT_AGENT_CALLER;
}

static void push(struct pt_v8 *v8, const struct pt_agent_frame *frame)
{
    v8->host->push_frame(v8->host, v8->host->intern_frame(v8->host, frame));
}

/* Whether the frame's closure shows that an object which was read after the sample is the one that
 * ran. That takes an old script: a loop that makes scripts repeats both addresses. */
static bool closure_confirms(const struct frame *frame, const struct pt_v8_function *function)
{
    struct pt_v8 *v8 = frame->v8;
    uint64_t closure = slot(frame, CLOSURE) ?: register_value(frame, pt_v8_cpu.closure);

    return pt_v8_watch_heap(v8, closure, function->record.object) &&
           function->script->record.read_at <= v8->time;
}

/* Functions without a file may be generated twins, which take turns at the same addresses and look
 * alike. Near a full collection, only one that has lasted can be told from its successor. */
static bool may_be_a_twin(struct pt_v8 *v8, const struct pt_v8_function *function)
{
    return !function->script->file && v8->time < function->record.read_at + LASTING &&
           pt_v8_calm_until(v8, v8->time) != PT_V8_CALM;
}

/* @newer is the record that it came from if that is in doubt, and otherwise NULL. */
static void push_place(struct pt_v8 *v8, const struct pt_v8_place *place,
                       const struct pt_v8_record *newer)
{
    if (!place->function) {
        push(v8, &(struct pt_agent_frame){"[unknown inlined code]", .module = PT_V8_MODULE,
                                          .glue = true});
    } else if (may_be_a_twin(v8, place->function)) {
        push(v8, PT_V8_UNKNOWN_FRAME);
    } else if (newer) {
        struct pt_agent_frame named = pt_v8_function_frame(place->function, place->line);

        v8->host->push_frame(v8->host, pt_v8_on_probation(v8, newer, &named, place->frame));
    } else {
        v8->host->push_frame(v8->host, place->frame);
    }
}

static const struct pt_v8_record *if_in_doubt(const struct frame *frame,
                                              const struct pt_v8_record *record,
                                              const struct pt_v8_function *function)
{
    return record->read_at <= frame->v8->time || closure_confirms(frame, function) ? NULL : record;
}

static void push_bytecode(const struct frame *frame, struct pt_v8_bytecode *bytecode,
                          int64_t offset)
{
    struct pt_v8 *v8 = frame->v8;
    uint32_t line = pt_v8_bytecode_line(v8, bytecode, offset);
    struct pt_v8_place place = {bytecode->function, line,
                                pt_v8_function_intern(v8, bytecode->function, line)};

    push_place(v8, &place, if_in_doubt(frame, &bytecode->record, bytecode->function));
}

static struct pt_v8_bytecode *bytecode_of(const struct frame *frame, uint64_t array)
{
    if (!pt_v8_is_pointer(array))
        return NULL;
    return pt_v8_bytecode_get(frame->v8, array,
                              slot(frame, CLOSURE) ?: register_value(frame, pt_v8_cpu.closure),
                              slot(frame, frame->v8->heap.layout.at.feedback_slot));
}

static bool looks_like_javascript(const struct frame *frame)
{
    return pt_v8_is_pointer(slot(frame, CONTEXT_OR_MARKER)) &&
           pt_v8_is_pointer(slot(frame, CLOSURE)) && slot(frame, ARGUMENT_COUNT) < MOST_ARGUMENTS;
}

/* Whether the frame's closure is the function of @bytecode, and not a builtin whose frame happens
 * to hold that of an earlier call. */
static bool runs_bytecode(const struct frame *frame, const struct pt_v8_bytecode *bytecode)
{
    struct pt_v8 *v8 = frame->v8;

    return pt_v8_address(
               pt_v8_field(&v8->heap, slot(frame, CLOSURE), v8->heap.layout.at.closure_shared)) ==
           pt_v8_address(bytecode->function->record.object);
}

/* For a process that has ended, only the frame's shape is left to go by. */
static bool is_interpreted_but_unreadable(const struct frame *frame)
{
    uint64_t offset = slot(frame, BYTECODE_OFFSET);

    return pt_v8_is_pointer(slot(frame, BYTECODE)) && offset && !(uint32_t)offset &&
           !pt_v8_field(&frame->v8->heap, slot(frame, CLOSURE), 0);
}

/* Pushes the function if the frame is the interpreter's. @place identifies the instruction. */
static void push_interpreted(const struct frame *frame, uint64_t place)
{
    struct pt_v8 *v8 = frame->v8;
    struct pt_v8_running *running = &v8->running;
    bool is_known = pt_int_map_get(&v8->interpreter_places, place);

    if (!is_known && !looks_like_javascript(frame))
        return;

    uint64_t array = slot(frame, BYTECODE) ?: register_value(frame, pt_v8_cpu.bytecode);
    struct pt_v8_bytecode *bytecode = bytecode_of(frame, array);
    if (!is_known && (bytecode || !is_interpreted_but_unreadable(frame))) {
        if (!bytecode || !runs_bytecode(frame, bytecode))
            return;
        if (frame->walk->after_call)
            pt_int_map_intern(&v8->interpreter_places, place, 1);
    }
    if (!bytecode) {
        push(v8, PT_V8_UNKNOWN_FRAME);
        return;
    }

    /* The interpreter writes its offset to the frame only when it calls. Both count from the tagged
     * pointer. */
    int64_t first = v8->heap.layout.at.bytecode_data - 1;
    int64_t offset = pt_v8_small_integer(slot(frame, BYTECODE_OFFSET)) - first;
    if (running->frame_pointer == frame->walk->frame_pointer && running->bytecode == array &&
        running->offset - first < g_bytes_get_size(bytecode->bytes))
        offset = (int64_t)(running->offset - first);
    push_bytecode(frame, bytecode, MAX(offset, -1));
}

static enum pt_agent_step step_stub(const struct frame *frame, uint64_t place)
{
    struct pt_v8 *v8 = frame->v8;

    if (!frame->walk->after_call)
        v8->running = (struct pt_v8_running){frame->walk->frame_pointer,
                                             register_value(frame, pt_v8_cpu.bytecode),
                                             register_value(frame, pt_v8_cpu.bytecode_offset)};
    if (frame->rule.place == PT_V8_IN_FRAME)
        push_interpreted(frame, place);
    return move_to_caller(frame);
}

/* Baseline code starts by calling a builtin, which makes its frame from under the return address.
 */
static void push_starting_function(const struct frame *frame)
{
    struct pt_v8 *v8 = frame->v8;
    uint64_t pc = stack_word(frame, frame->walk->sp);
    struct pt_agent_module module;

    if (!v8->host->find_module(v8->host, v8->process, pc, &module) || !module.anonymous)
        return;

    const struct pt_v8_site *site = pt_v8_site_at(v8, pc - 1);
    struct pt_v8_bytecode *bytecode =
        site && site->code->kind == PT_V8_BASELINE &&
                pc - site->code->start < 2 * pt_v8_cpu.baseline_without_frame
            ? bytecode_of(frame, site->code->data)
            : NULL;
    if (bytecode)
        push_bytecode(frame, bytecode, -1);
}

enum pt_agent_step pt_v8_step_builtin(struct pt_v8 *v8, const struct pt_agent_walk *walk,
                                      uint64_t elf_addr)
{
    /* What follows the interpreter's call is a jump, which tells nothing of the frame. */
    bool interprets = pt_int_map_get(&v8->interpreter_places, elf_addr);
    struct frame frame = frame_by(v8, walk,
                                  interprets ? (struct pt_v8_rule){.place = PT_V8_IN_FRAME}
                                             : pt_v8_builtin_rule(v8, elf_addr));

    v8->host->push_native(v8->host, true);
    if (frame.rule.place == PT_V8_ON_STACK && frame.rule.number == 1 && !walk->after_call)
        push_starting_function(&frame);
    return step_stub(&frame, elf_addr);
}

static void push_baseline(const struct frame *frame, struct pt_v8_site *site)
{
    struct pt_v8 *v8 = frame->v8;
    const struct pt_v8_code *code = site->code;
    uint64_t sampled = slot(frame, BYTECODE);
    struct pt_v8_bytecode *bytecode = bytecode_of(frame, sampled ?: code->data);

    if (!bytecode) {
        push(v8, PT_V8_UNKNOWN_FRAME);
        return;
    }

    /* The frame knows better, if the code was replaced since. */
    bool agrees = bytecode->record.object == code->data;
    if (agrees && site->bytecode_offset == INT32_MIN)
        site->bytecode_offset = (int32_t)pt_v8_baseline_bytecode(
            &v8->heap.layout, code->positions, bytecode->bytes,
            frame->walk->pc - frame->walk->after_call - code->start);
    if (!sampled && code->record.read_at > v8->time &&
        !closure_confirms(frame, bytecode->function)) {
        struct pt_v8_place place = {bytecode->function, 0,
                                    pt_v8_function_intern(v8, bytecode->function, 0)};

        push_place(v8, &place, &code->record);
        return;
    }
    push_bytecode(frame, bytecode, agrees ? site->bytecode_offset : INT32_MIN);
}

static void push_optimised(const struct frame *frame, const struct pt_v8_site *site)
{
    struct pt_v8 *v8 = frame->v8;
    const struct pt_v8_record *newer =
        if_in_doubt(frame, &site->code->record, site->code->function);

    for (uint32_t i = 0; i < site->place_count; i++)
        push_place(v8, &g_array_index(v8->places, struct pt_v8_place, site->first_place + i),
                   newer);
}

/* A perf map or a jitdump names each such piece of code, which is better. */
static void push_other(struct pt_v8 *v8, const char *name)
{
    if (v8->writes_perf_files)
        v8->host->push_native(v8->host, false);
    else
        push(v8, &(struct pt_agent_frame){name, .module = PT_V8_MODULE});
}

static struct pt_v8_rule rule_of_site(struct pt_v8 *v8, const struct pt_agent_walk *walk,
                                      struct pt_v8_site *site)
{
    uint64_t offset = walk->pc - site->code->start;

    if (walk->after_call)
        return (struct pt_v8_rule){.place = PT_V8_IN_FRAME};
    if (site->code->kind == PT_V8_BASELINE && offset < pt_v8_cpu.baseline_without_frame)
        return (struct pt_v8_rule){.place = PT_V8_ON_STACK};
    /* On AArch64 it makes its frame at once. A builtin ends that, after a seeming tail call. */
    if (site->code->kind == PT_V8_BASELINE && !pt_v8_cpu.baseline_without_frame &&
        offset >= BASELINE_FRAME_SETUP)
        return (struct pt_v8_rule){.place = PT_V8_IN_FRAME};
    if (!site->has_rule)
        site->rule =
            pt_v8_rule_derive(&v8->heap.memory, walk->pc,
                              offset < LONGEST_PROLOGUE ? STEPS_IN_PROLOGUE : STEPS_IN_COMPILED);
    site->has_rule = true;
    return site->rule;
}

/* WebAssembly, a copy of the builtins, code that has gone, or that of another compiler. */
static enum pt_agent_step step_unknown(struct pt_v8 *v8, const struct pt_agent_walk *walk)
{
    struct pt_v8_rule rule = {.place = PT_V8_IN_FRAME};

    if (!walk->after_call)
        rule = pt_v8_rule_derive(&v8->heap.memory, walk->pc, STEPS_IN_UNKNOWN);

    struct frame frame = frame_by(v8, walk, rule);
    if (looks_like_javascript(&frame)) {
        /* Baseline code that has gone still has its bytecode in the frame. */
        struct pt_v8_bytecode *bytecode = bytecode_of(&frame, slot(&frame, BYTECODE));

        if (bytecode && runs_bytecode(&frame, bytecode))
            push_bytecode(&frame, bytecode, INT32_MIN);
        else
            push(v8, PT_V8_UNKNOWN_FRAME);
    } else if (is_generated(&frame, return_address(&frame))) {
        push_other(v8, "[unknown V8 code]");
    } else {
        return PT_AGENT_DECLINED;
    }
    return move_to_caller(&frame);
}

static bool is_webassembly(struct pt_v8 *v8, const struct pt_agent_walk *walk)
{
    struct frame frame = {v8, .walk = walk};

    return slot(&frame, CONTEXT_OR_MARKER) == 2 * (uint64_t)v8->heap.layout.is.wasm_frame;
}

enum pt_agent_step pt_v8_step_compiled(struct pt_v8 *v8, const struct pt_agent_walk *walk)
{
    bool above_wasm = is_webassembly(v8, walk);
    struct pt_v8_site *site =
        above_wasm && walk->after_call ? NULL : pt_v8_site_at(v8, walk->pc - walk->after_call);

    if (!site && above_wasm) {
        struct frame frame = frame_by(
            v8, walk,
            walk->after_call ? (struct pt_v8_rule){.place = PT_V8_IN_FRAME}
                             : pt_v8_rule_derive(&v8->heap.memory, walk->pc, STEPS_IN_PROLOGUE));

        push_other(v8, "[WebAssembly]");
        return move_to_caller(&frame);
    }
    if (!site)
        return step_unknown(v8, walk);

    struct frame frame = frame_by(v8, walk, rule_of_site(v8, walk, site));
    switch (site->code->kind) {
    case PT_V8_OPTIMISED:
        push_optimised(&frame, site);
        break;
    case PT_V8_BASELINE:
        push_baseline(&frame, site);
        break;
    case PT_V8_REGEXP:
        push_other(v8, "[regular expression]");
        break;
    case PT_V8_STUB:
        push(v8, &(struct pt_agent_frame){"[V8 stub]", .module = PT_V8_MODULE, .glue = true});
        return step_stub(&frame, site->code->start - walk->pc);
    }
    return move_to_caller(&frame);
}
