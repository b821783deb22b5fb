#include "counters/signal/source.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/perf/facts.h"
#include "counters/perf/multiplex.h"
#include "counters/perf/open_errors.h"
#include "counters/perf/source_output.h"
#include "counters/signal/plan.h"
#include "counters/signal/preload.h"
#include "counters/signal/records.h"
#include "counters/threads/cpu_time.h"
#include "counters/threads/poll_interval.h"
#include "src/base/channel_reader.h"
#include "src/base/clock.h"
#include "src/base/emit.h"

#define DRAIN_PAUSE_MS 10
#define NOTICEABLE_TIME (20 * PT_MILLISECOND)
#define MAX_SILENCE_NOTES 8
#define LARGEST_RECORD                                                                             \
    (sizeof(struct pt_signal_pages) + PT_SIGNAL_PAGES_PER_RECORD * sizeof(struct pt_stack_page))

struct signal_source {
    struct pt_source source;
    struct pt_agent_outbox outbox; /* takes the records from the channel */
    struct pt_sink listener;       /* takes them once decoded */
    struct pt_plan *plan;
    GPtrArray *counters;
    struct pt_signal_settings settings;
    struct pt_channel_reader *channel;
    struct pt_source_output output;
    struct pt_thread_list thread_list;
    struct pt_cpu_meter meter;

    int command_fd; /* wakes us when the command exits; -1 afterwards */
    uint64_t channel_horizon;
    uint64_t next_poll;
    uint64_t cpu_time;     /* that the target has used */
    GHashTable *sampled;   /* pids, since the latest poll */
    GHashTable *explained; /* the causes of silence that have been told */
    uint64_t unsafe_samples;
    atomic_bool stopping;
    uint64_t record[LARGEST_RECORD / sizeof(uint64_t)]; /* out of the target's reach */
};

#define SOURCE_OF(pointer, member)                                                                 \
    ((struct signal_source *)((char *)(pointer)-offsetof(struct signal_source, member)))

/* The time between two samples of a hardware counter includes that in the kernel. */
static uint64_t run_time_of(const struct signal_source *self, const struct pt_sample_event *sample,
                            const struct pt_listed_thread *thread)
{
    if (pt_active_counter_is_clock(self->counters->pdata[sample->values->counter]))
        return sample->run_time;
    return (uint64_t)((double)sample->run_time * pt_cpu_meter_user_share(thread->process));
}

static void take_event(struct pt_sink *sink, const struct pt_event *reported)
{
    struct signal_source *self = SOURCE_OF(sink, listener);
    struct pt_event event = *reported;
    struct pt_listed_thread *thread =
        pt_thread_list_observe(&self->thread_list, &event, 0, &(bool){false});

    if (event.kind == PT_EVENT_COUNTER_TIME) {
        struct pt_active_counter *active = self->counters->pdata[event.counter_time.counter];

        active->retired.enabled += event.counter_time.enabled;
        active->retired.running += event.counter_time.running;
        return;
    }
    if (thread && event.kind == PT_EVENT_SAMPLE) {
        thread->tells_name = true;
        event.sample.run_time = run_time_of(self, &event.sample, thread);
        pt_cpu_meter_count_sample(thread, event.sample.run_time);
        for (uint32_t i = 0; i < event.sample.value_count; i++) {
            struct pt_active_counter *active =
                self->counters->pdata[event.sample.values[i].counter];

            active->reported.count += event.sample.values[i].value;
        }
        g_hash_table_add(self->sampled, GUINT_TO_POINTER(event.pid));
    }
    self->output.sink.emit(&self->output.sink, &event);
}

static void take_loss(struct pt_agent_outbox *outbox, uint64_t time, uint64_t count)
{
    take_event(&SOURCE_OF(outbox, outbox)->listener,
               &(struct pt_event){.kind = PT_EVENT_LOST, .time = time, .lost = count});
}

static void take_record(struct pt_agent_outbox *outbox, const struct pt_agent_message *message)
{
    struct signal_source *self = SOURCE_OF(outbox, outbox);
    struct pt_agent_message copy = *message;
    bool fits = message->size <= LARGEST_RECORD;

    if (fits)
        copy.bytes = memcpy(self->record, message->bytes, message->size);
    if (message->size == sizeof(uint32_t) && *(const uint32_t *)copy.bytes == PT_SIGNAL_UNSAFE)
        self->unsafe_samples++;
    else if (!fits || !pt_signal_decode(&self->settings, &copy, &self->listener))
        take_loss(outbox, message->time, 1);
}

static void drain(void *context)
{
    struct signal_source *self = context;

    self->channel_horizon = pt_channel_reader_drain(self->channel, &self->outbox);
}

static bool has_busy_thread(const struct pt_listed_process *process)
{
    for (struct pt_listed_thread *thread = pt_first_thread(process); thread;
         thread = pt_next_thread(thread)) {
        if (!thread->exited && thread->busy_polls)
            return true;
    }
    return false;
}

static void explain_silence(struct signal_source *self, const struct pt_listed_process *process)
{
    if (process->gone || !has_busy_thread(process) || process->clock < NOTICEABLE_TIME ||
        g_hash_table_size(self->explained) >= MAX_SILENCE_NOTES ||
        g_hash_table_contains(self->sampled, GUINT_TO_POINTER(process->pid)))
        return;

    g_autoptr(pt_error) why = pt_signal_check_process(process->pid);
    if (why && g_hash_table_add(self->explained, g_strdup(why->cause)))
        pt_emit_note(&self->output.sink, PT_NOTE_WARNING, why->remedy, "%s", why->cause);
}

/* Each sample brings its own, and a recording needs only their sum. */
static void report_counter_time(struct pt_active_counter *active, struct pt_sink *sink)
{
    struct pt_counter_totals news = active->retired;

    active->retired = (struct pt_counter_totals){0};
    sink->emit(sink,
               &(struct pt_event){.kind = PT_EVENT_COUNTER_TIME,
                                  .counter_time = {active->number, news.enabled, news.running}});
}

static void poll_target(struct signal_source *self)
{
    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);

    pt_thread_list_search_processes(&self->thread_list);
    pt_cpu_meter_poll(&self->meter, false);
    for (guint i = 0; i < self->counters->len; i++)
        report_counter_time(self->counters->pdata[i], &self->output.sink);
    self->cpu_time += self->meter.used;
    for (guint i = 0; i < self->thread_list.processes->len; i++)
        explain_silence(self, self->thread_list.processes->pdata[i]);
    g_hash_table_remove_all(self->sampled);
    pt_thread_list_sweep(&self->thread_list);
    self->next_poll = pt_poll_next_turn(cpu_before, PT_POLL_INTERVAL);
}

/* The counters are the target's own, so only their samples show that they count. One with a
 * fixed period may just not have reached it. */
static void judge_silence(struct signal_source *self, bool at_end)
{
    for (guint i = 0; i < self->counters->len; i++) {
        struct pt_active_counter *active = self->counters->pdata[i];

        if (!active->period)
            active->reported.running = self->cpu_time;
    }
    pt_multiplex_judge_silence(self->counters, at_end, &self->output.sink);
}

static void pause_or_notice_exit(struct signal_source *self)
{
    if (poll(&(struct pollfd){.fd = self->command_fd, .events = POLLIN}, 1, DRAIN_PAUSE_MS) <= 0)
        return;
    close(self->command_fd);
    self->command_fd = -1;
    self->next_poll = 0;
}

static struct pt_error *read_source(struct pt_source *source, struct pt_sink *sink,
                                    uint64_t *horizon)
{
    struct signal_source *self = (struct signal_source *)source;

    pause_or_notice_exit(self);
    pt_source_output_connect(&self->output, sink);

    bool ending = self->stopping;
    drain(self);
    if (ending || pt_now() >= self->next_poll) {
        poll_target(self);
        ending |= !self->thread_list.live_count && !pt_channel_reader_has_writers(self->channel);
        drain(self);
    }
    judge_silence(self, ending);
    /* They are no loss to the profile, and a lower rate would not make them a smaller share. */
    if (ending && self->unsafe_samples)
        pt_emit_note(&self->output.sink, PT_NOTE_INFO, NULL,
                     "samples that landed in the signal engine's own code, and were dropped: %ju",
                     (uintmax_t)self->unsafe_samples);
    self->output.horizon = MAX(self->output.horizon, self->channel_horizon);
    *horizon = ending ? PT_TIME_END : self->output.horizon;
    pt_source_output_connect(&self->output, NULL);
    return NULL;
}

static void stop_source(struct pt_source *source)
{
    ((struct signal_source *)source)->stopping = true;
}

static void destroy_source(struct pt_source *source)
{
    struct signal_source *self = (struct signal_source *)source;

    pt_channel_reader_destroy(self->channel);
    if (self->command_fd >= 0)
        close(self->command_fd);
    pt_thread_list_deinit(&self->thread_list);
    pt_source_output_deinit(&self->output);
    g_hash_table_unref(self->sampled);
    g_hash_table_unref(self->explained);
    g_ptr_array_unref(self->counters);
    pt_plan_destroy(self->plan);
    g_free(self);
}

struct pt_error *pt_signal_source_create(const struct pt_sampler_options *options,
                                         struct pt_plan *plan, bool with_trampoline,
                                         char ***environment, struct pt_source **source)
{
    struct signal_source *self = g_new0(struct signal_source, 1);

    self->source = (struct pt_source){
        .live = true, .read = read_source, .stop = stop_source, .destroy = destroy_source};
    self->outbox = (struct pt_agent_outbox){.post = take_record, .lost = take_loss};
    self->listener.emit = take_event;
    self->plan = plan;
    self->counters = g_ptr_array_new_with_free_func(g_free);
    self->command_fd = -1;
    self->sampled = g_hash_table_new(NULL, NULL);
    self->explained = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pt_source_output_init(&self->output);
    pt_thread_list_init(&self->thread_list, PT_TARGET_LAUNCH, &self->output.sink);
    self->thread_list.drain = drain;
    self->thread_list.context = self;

    g_autoptr(pt_error) refusal = pt_explain_access();
    struct pt_error *error =
        pt_signal_plan(plan, options, refusal, self->counters, &self->settings, &self->output.sink);
    error = error ?: pt_channel_reader_create(LARGEST_RECORD, &self->channel);
    error = error
                ?: pt_signal_preload(&self->settings, with_trampoline,
                                     pt_channel_reader_address(self->channel), environment);
    if (error)
        destroy_source(&self->source);
    else
        *source = &self->source;
    return error;
}

void pt_signal_source_start(struct pt_source *source, const struct pt_sampler_options *options)
{
    struct signal_source *self = (struct signal_source *)source;

    self->command_fd = (int)syscall(SYS_pidfd_open, options->ids[0], 0);
    self->next_poll = pt_now() + PT_FIRST_POLL;
    pt_emit_target_facts(options, &self->output.sink);
    pt_emit_fact(&self->output.sink, "engine", "signal");
    pt_thread_list_add_target(&self->thread_list, options->ids[0]);
    pt_cpu_meter_start(&self->meter, &self->thread_list);
}

struct pt_error *pt_signal_source_probe(void)
{
    g_auto(GStrv) environment = NULL;
    struct pt_channel_reader *channel = NULL;
    struct pt_error *error =
        pt_signal_preload(&(struct pt_signal_settings){0}, false, "", &environment)
            ?: pt_channel_reader_create(LARGEST_RECORD, &channel);

    pt_channel_reader_destroy(channel);
    return error;
}
