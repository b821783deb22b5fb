/*
 * Returns go missing: Kernel#raise has none, nor has an abandoned fiber. So each hit also reads
 * which fiber runs and where its innermost frame is, and a call is over once the stack has left it.
 * Where that cannot be read, a return ends the latest call of its name, and stacks are marked.
 */
#include "agents/ruby/calls.h"

#include "agents/lib/sums.h"
#include "agents/ruby/callees.h"
#include "agents/ruby/tags.h"

#define MOST_FIBERS 4096 /* with open calls, in one thread */
#define DEEPEST 65536

enum probe_field {
    FIELD_FRAME,
    FIELD_STACK,
    FIELD_NATIVE_BASE,
    FIELD_NATIVE_SIZE
};

struct call {
    uint64_t frame; /* its address, lower for a callee; 0 if unknown */
    pt_agent_context_id context;
    guint name; /* a hash */
    bool is_raise;
};

struct fiber {
    uint64_t stack; /* tells apart successive fibers at one address */
    uint64_t last_hit;
    GArray *calls;
};

struct pt_ruby_calls {
    struct pt_agent_host *host;
    struct pt_agent_thread *thread;
    pt_agent_metric_id count_metric;
    pt_agent_metric_id elapsed_metric;
    GHashTable *fibers; /* by address, or 0 */
    struct pt_sums *sums;
    pt_agent_context_id current;
    uint64_t since;
    uint64_t hits;
};

static bool attach_one(struct pt_ruby_vm *vm, const char *name, enum pt_ruby_tag tag)
{
    const struct pt_ruby_layout *layout = vm->heap.layout;
    struct pt_agent_probe probe = {"ruby", name, tag,
                                   .text_count = tag == PT_RUBY_TAG_METHOD_ENTRY ? 3 : 2};

    if (vm->base.state == PT_VM_READABLE) {
        probe.pointer = pt_ruby_word(&vm->heap, vm->base.address + layout->vm_main_ractor) +
                        layout->ractor_running;
        probe.fields[FIELD_FRAME] = layout->fiber_frame;
        probe.fields[FIELD_STACK] = layout->fiber_stack;
        probe.fields[FIELD_NATIVE_BASE] = layout->fiber_native_base;
        probe.fields[FIELD_NATIVE_SIZE] = layout->fiber_native_size;
    }
    return vm->base.host->attach_probe(vm->base.host, vm->base.process, &vm->base.module, &probe);
}

void pt_ruby_calls_attach(struct pt_ruby_vm *vm, bool with_methods)
{
    struct pt_agent_host *host = vm->base.host;

    vm->callees = pt_ruby_callees_create(vm);
    /* Returns come first, so that no call is seen to begin and never end. */
    if (!attach_one(vm, "cmethod__return", PT_RUBY_TAG_C_RETURN) ||
        !attach_one(vm, "raise", PT_RUBY_TAG_RAISE) ||
        (with_methods && !(attach_one(vm, "method__return", PT_RUBY_TAG_METHOD_RETURN) &&
                           attach_one(vm, "method__entry", PT_RUBY_TAG_METHOD_ENTRY))) ||
        !attach_one(vm, "cmethod__entry", PT_RUBY_TAG_C_ENTRY)) {
        host->note(host, true, "Ruby's calls are not counted: its probes could not be attached",
                   NULL);
        return;
    }
    host->note(host, true,
               "counting slows each Ruby call by several microseconds, which can be 100 times what "
               "a small method takes: calls are exact, but elapsed includes that cost",
               "for times, profile without --count-calls");
    if (!with_methods) {
        host->note(host, true,
                   "only Ruby's C methods are counted: the probes of the others fire only after a "
                   "TracePoint is enabled within the program",
                   "launch it with: prof-top --count-calls -- COMMAND");
    }
}

static void free_fiber(void *data)
{
    g_array_unref(((struct fiber *)data)->calls);
    g_free(data);
}

/* The metrics wait for the first call, since reports rank by elapsed wherever that exists. */
struct pt_ruby_calls *pt_ruby_calls_create(struct pt_agent_host *host,
                                           struct pt_agent_thread *thread)
{
    struct pt_ruby_calls calls = {host, thread,
                                  .fibers = g_hash_table_new_full(NULL, NULL, NULL, free_fiber),
                                  .sums = pt_sums_create(host)};

    calls.count_metric = host->add_metric(host, "calls", PT_AGENT_COUNT);
    calls.elapsed_metric = host->add_metric(host, "elapsed", PT_AGENT_NANOSECONDS);
    return g_memdup2(&calls, sizeof calls);
}

void pt_ruby_calls_destroy(struct pt_ruby_calls *calls)
{
    pt_sums_flush(calls->sums);
    pt_sums_destroy(calls->sums);
    g_hash_table_unref(calls->fibers);
    g_free(calls);
}

/* It gives no time, or a sum would span its calls as if it were one wait. */
static void add_value(struct pt_ruby_calls *calls, pt_agent_metric_id metric,
                      pt_agent_context_id context, uint64_t value)
{
    pt_sums_add(calls->sums, calls->thread,
                &(struct pt_agent_value){metric, context, .value = value});
}

static void add_elapsed(struct pt_ruby_calls *calls, uint64_t time)
{
    if (calls->current && time > calls->since)
        add_value(calls, calls->elapsed_metric, calls->current, time - calls->since);
    calls->since = MAX(calls->since, time);
}

void pt_ruby_calls_flush(struct pt_ruby_calls *calls, uint64_t time)
{
    add_elapsed(calls, time);
    pt_sums_flush(calls->sums);
}

static gboolean is_idle(void *address, void *data, void *user)
{
    const struct fiber *fiber = data;

    return !fiber->calls->len || fiber->last_hit + MOST_FIBERS / 2 < *(const uint64_t *)user;
}

static gboolean has_no_calls(void *address, void *data, void *user)
{
    return !((const struct fiber *)data)->calls->len;
}

static struct fiber *fiber_of(struct pt_ruby_calls *calls, uint64_t address, uint64_t stack)
{
    struct fiber *fiber = g_hash_table_lookup(calls->fibers, (void *)address);

    if (!fiber && g_hash_table_size(calls->fibers) >= MOST_FIBERS &&
        g_hash_table_foreach_remove(calls->fibers, has_no_calls, NULL) < MOST_FIBERS / 8) {
        g_hash_table_foreach_remove(calls->fibers, is_idle, &calls->hits);
        calls->host->note(
            calls->host, true,
            "too many Ruby fibers have open calls: those that resume after long lose their callers",
            NULL);
    }
    if (!fiber || fiber->stack != stack) {
        fiber = g_new(struct fiber, 1);
        *fiber = (struct fiber){stack, .calls = g_array_new(false, false, sizeof(struct call))};
        g_hash_table_insert(calls->fibers, (void *)address, fiber);
    }
    fiber->last_hit = ++calls->hits;
    return fiber;
}

static struct call *innermost(GArray *open)
{
    return open->len ? &g_array_index(open, struct call, open->len - 1) : NULL;
}

/* Ends the calls whose frames lie below @frame. Returns the name of the outermost of them, or 0. */
static guint end_below(GArray *open, uint64_t frame)
{
    guint name = 0;

    for (; open->len && innermost(open)->frame < frame; g_array_set_size(open, open->len - 1))
        name = innermost(open)->name;
    return name;
}

static void end_by_name(GArray *open, guint name)
{
    for (guint i = open->len; i-- > 0;) {
        if (g_array_index(open, struct call, i).name == name) {
            g_array_set_size(open, i);
            return;
        }
    }
}

static void end_call(GArray *open, enum pt_ruby_tag tag, uint64_t frame, guint name)
{
    if (!frame && tag == PT_RUBY_TAG_RAISE)
        g_array_set_size(open, open->len - (open->len && innermost(open)->is_raise));
    else if (!frame)
        end_by_name(open, name);
    else if (tag == PT_RUBY_TAG_METHOD_RETURN)
        end_below(open, frame + 1);
    /* A C method's frame is gone by its return, unless an exception is unwinding it. */
    else if (end_below(open, frame) != name && tag == PT_RUBY_TAG_C_RETURN && open->len &&
             innermost(open)->frame == frame && innermost(open)->name == name)
        g_array_set_size(open, open->len - 1);
}

static void begin_call(struct pt_ruby_calls *calls, GArray *open, struct call call,
                       pt_agent_frame_id id)
{
    static const struct pt_agent_frame approximate = {.name = PT_APPROXIMATE};
    struct pt_agent_host *host = calls->host;

    if (call.frame)
        end_below(open, call.frame + 1);

    pt_agent_context_id caller = open->len ? innermost(open)->context : 0;
    if (!caller && !call.frame)
        caller = host->extend_context(host, 0, host->intern_frame(host, &approximate));
    call.context = host->extend_context(host, caller, id);
    add_value(calls, calls->count_metric, call.context, 1);
    if (open->len < DEEPEST)
        g_array_append_val(open, call);
}

bool pt_ruby_is_hit(const struct pt_agent_message *message)
{
    const struct pt_agent_hit *hit = message->bytes;

    return message->size >= sizeof(*hit) && hit->tag >= PT_RUBY_TAG_METHOD_ENTRY &&
           hit->tag <= PT_RUBY_TAG_RAISE;
}

/* False unless the message is a hit. */
static bool find_texts(const struct pt_agent_message *message, const char *texts[3])
{
    const struct pt_agent_hit *hit = message->bytes;
    const char *end = (const char *)message->bytes + message->size;

    if (!pt_ruby_is_hit(message))
        return false;

    const char *text = (const char *)(hit + 1);
    for (int i = 0; i < 3; i++) {
        if (!memchr(text, 0, end - text))
            return false;
        texts[i] = text;
        text += strlen(text) + 1;
    }
    return true;
}

void pt_ruby_calls_take(struct pt_ruby_calls *calls, const struct pt_ruby_vm *vm,
                        const struct pt_agent_message *message)
{
    const struct pt_agent_hit *hit = message->bytes;
    const char *texts[3]; /* class, method and file */

    if (!find_texts(message, texts))
        return;

    /* The fiber that was read is the main ractor's, which need not be this thread's. */
    bool located = vm->heap.layout &&
                   hit->fields[FIELD_NATIVE_BASE] - hit->sp < hit->fields[FIELD_NATIVE_SIZE];
    GArray *open =
        fiber_of(calls, located ? hit->object : 0, located ? hit->fields[FIELD_STACK] : 0)->calls;
    struct call call = {.frame = located ? hit->fields[FIELD_FRAME] : 0,
                        .name = g_str_hash(texts[0]) * 31 + g_str_hash(texts[1]),
                        .is_raise =
                            g_str_equal(texts[1], "raise") || g_str_equal(texts[1], "fail")};

    add_elapsed(calls, message->time);
    if (hit->tag == PT_RUBY_TAG_METHOD_ENTRY || hit->tag == PT_RUBY_TAG_C_ENTRY) {
        bool in_c = hit->tag == PT_RUBY_TAG_C_ENTRY;
        struct pt_ruby_callee callee = {texts[0], texts[1], texts[2],
                                        in_c ? 0 : (uint32_t)hit->arguments[3]};

        if (in_c && located)
            call.frame -= vm->heap.layout->frame_size; /* it has yet to be pushed */
        begin_call(calls, open, call, pt_ruby_callees_frame(vm->callees, &callee));
    } else {
        end_call(open, hit->tag, call.frame, call.name);
    }
    calls->current = open->len ? innermost(open)->context : 0;
}
