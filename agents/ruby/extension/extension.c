/*
 * The Ruby extension that prelude.rb loads. Each sample of the signal engine gets two Ruby stacks:
 * one from the handler, and one from the next point at which Ruby looks for interrupts. Only the
 * second is right about a method that YJIT has compiled; prof-top chooses.
 */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agents/ruby/extension/handles.h"
#include "agents/ruby/extension/records.h"
#include "agents/runtime/thread_local.h"
#include "src/base/clock.h"

#define PATIENCE_MS 20000

struct sampled_stack {
    int count;
    int lines[PT_RUBY_MAX_SITES];
    ruby_value handles[PT_RUBY_MAX_SITES];
};

static struct pt_channel channel;
static atomic_bool armed;
static bool handler_may_look = true;
static unsigned job;
static PT_THREAD_LOCAL uint64_t unanswered_sample;

/* While Ruby sets up or clears a thread's stack, rb_profile_frames() runs off the end of it. */
static PT_THREAD_LOCAL volatile enum {
    UNWATCHED,
    RUNNING,
    ENDED
} stage;

/* The collector may move what a stack refers to, so the stack is taken as the collector starts. */
static struct sampled_stack before_collection;
static const void *_Atomic collector; /* its thread, by the address of a variable of its own */

static void take(struct sampled_stack *stack)
{
    stack->count = rb_profile_frames(0, PT_RUBY_MAX_SITES, stack->handles, stack->lines);
    for (int i = 0; i < stack->count; i++)
        stack->handles[i] = pt_handles_keep(stack->handles[i]) ? stack->handles[i] : 0;
}

/* It is dated just ahead of its sample, which comes through another channel. */
static void report(const struct sampled_stack *stack, enum pt_ruby_tag tag, uint64_t time)
{
    struct pt_channel_message message = {.time = time - 1,
                                         .size = sizeof(struct pt_ruby_report) +
                                                 stack->count * sizeof(struct pt_ruby_site)};
    struct pt_channel_draft draft;

    if (!pt_channel_begin(&channel, &message, &draft))
        return;

    struct pt_ruby_report *record = draft.bytes;
    *record = (struct pt_ruby_report){tag, stack->count, time};
    for (int i = 0; i < stack->count; i++)
        record->sites[i] =
            (struct pt_ruby_site){stack->handles[i], stack->lines[i] > 0 ? stack->lines[i] : 0};
    pt_channel_commit(&draft);
}

static void at_safe_point(void *unused)
{
    uint64_t time = unanswered_sample;
    struct sampled_stack stack;

    unanswered_sample = 0;
    if (time) {
        take(&stack);
        report(&stack, PT_RUBY_TAG_LATER_REPORT, time);
    }
    pt_handles_describe(&channel, time ? time - 1 : 0);
}

static void at_sample(uint64_t time)
{
    struct sampled_stack stack;

    if (!armed || stage == ENDED || !ruby_native_thread_p())
        return;
    if (rb_during_gc()) {
        if (collector == &unanswered_sample)
            report(&before_collection, PT_RUBY_TAG_COLLECTOR_REPORT, time);
    } else if (handler_may_look && stage == RUNNING) {
        take(&stack);
        report(&stack, PT_RUBY_TAG_REPORT, time);
    }
    unanswered_sample = time;
    if (rb_postponed_job_trigger)
        rb_postponed_job_trigger(job);
    else
        rb_postponed_job_register_one(0, at_safe_point, NULL);
}

static void at_collection(uint32_t event, ruby_value data, ruby_value self, uintptr_t id,
                          ruby_value class)
{
    collector = NULL;
    if (!armed || !pt_channel_is_heard(&channel, pt_now()))
        return;
    take(&before_collection);
    collector = &unanswered_sample;
}

static void at_thread_event(uint32_t event, ruby_value data, ruby_value self, uintptr_t id,
                            ruby_value class)
{
    stage = event == RUBY_EVENT_THREAD_BEGIN ? RUNNING : ENDED;
}

static void at_exit(ruby_value unused)
{
    armed = false;
    pt_handles_describe(&channel, 0);
}

static ruby_value report_stacks(ruby_value self)
{
    void (*on_sample)(void (*hook)(uint64_t time)) = dlsym(RTLD_DEFAULT, "prof_top_on_sample");

    if (!on_sample || !pt_channel_open(&channel, PT_RUBY_CHANNEL_VARIABLE))
        return RUBY_FALSE;
    if (rb_postponed_job_preregister)
        job = rb_postponed_job_preregister(0, at_safe_point, NULL);
    if (job == (unsigned)-1)
        return RUBY_FALSE;
    pt_handles_init();
    rb_add_event_hook(at_collection, RUBY_EVENT_GC_ENTER, RUBY_FALSE);
    rb_set_end_proc(at_exit, RUBY_FALSE);
    stage = RUNNING;
    armed = true;
    on_sample(at_sample);
    return self;
}

static ruby_value watch_threads(ruby_value self)
{
    rb_add_event_hook(at_thread_event, RUBY_EVENT_THREAD_BEGIN | RUBY_EVENT_THREAD_END, RUBY_FALSE);
    return self;
}

static ruby_value avoid_handler(ruby_value self)
{
    handler_may_look = false;
    return self;
}

/* prof-top hangs up once it has seen all that came before; if it is gone, nobody answers. */
static void await_prof_top(ruby_value unused)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = getenv(PT_RUBY_GATE_VARIABLE) ?: "";
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    struct pollfd gate = {socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), POLLIN,
                          0};

    memcpy(address.sun_path + 1, name, length);
    if (!connect(gate.fd, (struct sockaddr *)&address,
                 offsetof(struct sockaddr_un, sun_path) + 1 + length)) {
        while (poll(&gate, 1, PATIENCE_MS) < 0 && errno == EINTR)
            continue;
    }
    close(gate.fd);
}

/* It waits again at the exit, since the classes of counted methods are read from its memory. */
static ruby_value await_probes(ruby_value self)
{
    static bool waits_at_exit;

    if (!waits_at_exit)
        rb_set_end_proc(await_prof_top, RUBY_FALSE);
    waits_at_exit = true;
    await_prof_top(RUBY_FALSE);
    return self;
}

__attribute__((visibility("default"))) void Init_prof_top_ruby(void);

void Init_prof_top_ruby(void)
{
    ruby_value module = rb_define_module("ProfTop");

    rb_define_singleton_method(module, "report_stacks", report_stacks, 0);
    rb_define_singleton_method(module, "watch_threads", watch_threads, 0);
    rb_define_singleton_method(module, "avoid_handler", avoid_handler, 0);
    rb_define_singleton_method(module, "await_probes", await_probes, 0);
}
