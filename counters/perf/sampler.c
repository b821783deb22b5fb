#include "counters/perf/sampler.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/perf/facts.h"
#include "counters/perf/open_errors.h"
#include "counters/perf/open_fallbacks.h"
#include "counters/perf/sampling_loop.h"
#include "src/base/clock.h"
#include "src/base/emit.h"
#include "src/os/priority.h"
#include "src/os/system.h"

#define MAX_WATCHED_TARGETS 8
#define LONGEST_HURRY_MS 40

struct pt_sampler {
    struct pt_source source;
    struct pt_sampler_options options; /* without its ids, command and cgroup */
    int epoll_fd;
    int wake_fd;
    GArray *target_fds; /* of int: these wake us when a target exits */
    atomic_bool stopping;

    pthread_mutex_t lock; /* guards the rest */
    struct pt_sampling_loop loop;
    GPtrArray *plans;
    GPtrArray *all_counters; /* owns them, dropped ones included */
    GPtrArray *counters;
    uint32_t next_number;
    struct pt_error *failure; /* left us with nothing open */
    bool delaying, woken;     /* the reader leaves the rings unwatched; wake_fd ends that */
    bool has_read;
    bool told_of_kernel;
};

/* Emits each sample as it comes, and puts the polls off until @timeout has passed. */
static void emit_at_once(struct pt_sampler *sampler, struct pt_sink *sink, int timeout)
{
    struct pt_sampling_loop *loop = &sampler->loop;
    uint64_t end = pt_now() + MIN(timeout, LONGEST_HURRY_MS) * PT_MILLISECOND;
    struct epoll_event ready[64];

    for (uint64_t now; !sampler->stopping && (now = pt_now()) < end;) {
        epoll_wait(sampler->epoll_fd, ready, G_N_ELEMENTS(ready),
                   (int)((end - now) / PT_MILLISECOND) + 1);
        pthread_mutex_lock(&sampler->lock);
        pt_source_output_connect(&loop->output, sink);
        pt_sampling_loop_drain(loop);
        pt_source_output_connect(&loop->output, NULL);
        pthread_mutex_unlock(&sampler->lock);
    }
}

static void await_records(struct pt_sampler *sampler, struct pt_sink *sink)
{
    struct epoll_event ready[64];
    struct pollfd urgent[] = {{sampler->wake_fd, .events = POLLIN},
                              {pt_switches_fd(&sampler->loop.switches), .events = POLLIN}};

    pthread_mutex_lock(&sampler->lock);
    int timeout = pt_sampling_loop_timeout(&sampler->loop);
    int delay = pt_sampling_loop_drain_delay(&sampler->loop);
    bool hurried = sampler->loop.request.wake_per_sample;
    sampler->delaying = delay && !hurried;
    if (!sampler->has_read)
        pt_priority_shorten_slice();
    sampler->has_read = true;
    pthread_mutex_unlock(&sampler->lock);
    if (hurried)
        emit_at_once(sampler, sink, timeout);
    else if (delay)
        poll(urgent, G_N_ELEMENTS(urgent), MIN(delay, timeout));
    else if (!sampler->stopping)
        epoll_wait(sampler->epoll_fd, ready, G_N_ELEMENTS(ready), timeout);
}

static struct pt_error *read_source(struct pt_source *source, struct pt_sink *sink,
                                    uint64_t *horizon)
{
    struct pt_sampler *sampler = (struct pt_sampler *)source;
    struct pt_sampling_loop *loop = &sampler->loop;

    await_records(sampler, sink);
    pthread_mutex_lock(&sampler->lock);
    if (sampler->woken)
        eventfd_read(sampler->wake_fd, &(eventfd_t){0});
    sampler->delaying = sampler->woken = false;
    pt_source_output_connect(&loop->output, sink);

    struct pt_error *error = g_steal_pointer(&sampler->failure);
    bool stopping = sampler->stopping;
    if (!error && !stopping && loop->events.open)
        error = pt_sampling_loop_advance(loop);
    if (stopping || loop->ended)
        pt_sampling_loop_finish(loop);
    /* Waits count from the first batch, so that must not end before the start. */
    uint64_t complete = loop->output.horizon < loop->started_at ? 0 : loop->output.horizon;
    *horizon = loop->events.open ? complete : PT_TIME_END;

    pt_source_output_connect(&loop->output, NULL);
    pthread_mutex_unlock(&sampler->lock);
    return error;
}

static void stop_source(struct pt_source *source)
{
    struct pt_sampler *sampler = (struct pt_sampler *)source;

    sampler->stopping = true;
    eventfd_write(sampler->wake_fd, 1);
}

/* The drain timer's delay suited the former rings. */
static struct pt_error *reopen(struct pt_sampler *sampler, GPtrArray *counters)
{
    if (sampler->delaying && !sampler->woken)
        sampler->woken = eventfd_write(sampler->wake_fd, 1) == 0;
    return pt_sampling_loop_open(&sampler->loop, counters);
}

static void hurry_source(struct pt_source *source)
{
    struct pt_sampler *sampler = (struct pt_sampler *)source;
    struct pt_sampling_loop *loop = &sampler->loop;

    pthread_mutex_lock(&sampler->lock);
    if (loop->events.open && !loop->request.wake_per_sample) {
        loop->request.wake_per_sample = true;
        sampler->failure = reopen(sampler, sampler->counters);
    }
    pthread_mutex_unlock(&sampler->lock);
}

static void destroy_source(struct pt_source *source)
{
    struct pt_sampler *sampler = (struct pt_sampler *)source;

    pt_sampling_loop_deinit(&sampler->loop);
    for (guint i = 0; i < sampler->target_fds->len; i++)
        close(g_array_index(sampler->target_fds, int, i));
    g_array_unref(sampler->target_fds);
    close(sampler->wake_fd);
    close(sampler->epoll_fd);
    g_ptr_array_unref(sampler->counters);
    g_ptr_array_unref(sampler->all_counters);
    g_ptr_array_unref(sampler->plans);
    pt_error_destroy(sampler->failure);
    pthread_mutex_destroy(&sampler->lock);
    g_free(sampler);
}

static void tell_of_kernel(struct pt_sampler *sampler, const struct pt_active_counter *active)
{
    if (sampler->told_of_kernel || active->counter->levels_named ||
        !pt_counter_attr(active->counter)->exclude_kernel)
        return;
    sampler->told_of_kernel = true;
    pt_emit_note(&sampler->loop.output.sink, PT_NOTE_INFO, PT_REMEDY_KERNEL,
                 "kernel code is not sampled: perf_event_paranoid is %ld",
                 pt_system_setting("perf_event_paranoid", 2));
}

static bool takes_branch_records(const GPtrArray *counters)
{
    for (guint i = 0; i < counters->len; i++) {
        const struct pt_active_counter *active = counters->pdata[i];

        for (guint k = 0; k < active->counter->encodings->len; k++)
            if (pt_counter_encoding(active->counter, k)->attr.branch_sample_type)
                return true;
    }
    return false;
}

/* Takes @wanted over. Events cannot be changed in the threads that inherited them, so all are
 * opened afresh; if that fails, the previous ones are. */
static struct pt_error *switch_counters(struct pt_sampler *sampler, GPtrArray *wanted)
{
    struct pt_error *error = reopen(sampler, wanted);

    if (error && sampler->counters->len)
        sampler->failure = pt_sampling_loop_open(&sampler->loop, sampler->counters);
    if (!error && takes_branch_records(sampler->counters) && !takes_branch_records(wanted))
        pt_emit_note(&sampler->loop.output.sink, PT_NOTE_WARNING, "start again with --branches",
                     "branch records ended with the dropped event");
    g_ptr_array_unref(error ? wanted : sampler->counters);
    if (!error)
        sampler->counters = wanted;
    return error;
}

/* A counter is announced only once it is open, but ahead of the samples taken meanwhile. */
static void announce(struct pt_sampler *sampler, const struct pt_plan *plan, guint first_new)
{
    struct pt_source_output *output = &sampler->loop.output;
    GQueue meanwhile = output->kept;

    g_queue_init(&output->kept);
    pt_active_counters_announce(sampler->counters, first_new, &output->sink);
    for (guint i = first_new; i < sampler->counters->len; i++)
        tell_of_kernel(sampler, sampler->counters->pdata[i]);
    if (first_new)
        pt_active_counters_announce_ratios(sampler->counters, &sampler->next_number, &output->sink);
    pt_active_counters_announce_plan(plan, sampler->counters, &sampler->next_number, &output->sink);
    while (!g_queue_is_empty(&meanwhile))
        g_queue_push_tail_link(&output->kept, g_queue_pop_head_link(&meanwhile));
}

/* Samples @plan's counters, and those of the present ones that are @kept. */
static struct pt_error *add_plan(struct pt_sampler *sampler, struct pt_plan *plan, GPtrArray *kept)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_copy(kept, NULL, NULL);
    guint first_new = wanted->len;
    struct pt_error *error = pt_trial_open(plan, &sampler->options, &sampler->loop.request, wanted,
                                           &sampler->loop.output.sink);

    for (guint i = first_new; i < wanted->len; i++) {
        struct pt_active_counter *active = wanted->pdata[i];

        active->number = sampler->next_number++;
        active->since = sampler->counters->len ? pt_now() : 0;
        g_ptr_array_add(sampler->all_counters, active);
    }
    if (!error)
        error = switch_counters(sampler, g_steal_pointer(&wanted));
    if (!error)
        announce(sampler, plan, first_new);
    return error;
}

static struct pt_error *drop_counter(struct pt_sampler *sampler, const char *name)
{
    const struct pt_active_counter *dropped = pt_active_counters_find(sampler->counters, name);
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    g_autoptr(GPtrArray) unwanted = g_ptr_array_new();

    if (!dropped)
        return pt_error_advise(pt_error_create("%s is not being sampled", name),
                               "choose one of the counters that are");
    if (dropped->leader->is_read && !dropped->is_read)
        dropped = dropped->leader; /* which may be left with nothing that samples */
    for (guint i = 0; i < sampler->counters->len; i++) {
        struct pt_active_counter *active = sampler->counters->pdata[i];

        g_ptr_array_add(active == dropped || active->leader == dropped ? unwanted : wanted, active);
    }
    if (!wanted->len)
        return pt_error_advise(pt_error_create("without %s nothing would be sampled", name),
                               "add another event first");

    struct pt_error *error = switch_counters(sampler, g_steal_pointer(&wanted));
    for (guint i = 0; !error && i < unwanted->len; i++)
        pt_active_counter_announce(unwanted->pdata[i], true, &sampler->loop.output.sink);
    return error;
}

/* The cycles of a group that slots leads go with it, and would leave no sample to stand for time.
 */
static void keep_time(const struct pt_sampler *sampler, const GPtrArray *kept, struct pt_plan *plan)
{
    g_autoptr(pt_plan) cycles = NULL;

    if (pt_active_counters_find_timekeeper(kept) ||
        !pt_active_counters_find_timekeeper(sampler->counters))
        return;
    pt_error_destroy(pt_plan_create(pt_active_counters_find(sampler->counters, "cycles")
                                        ? "cycles/name=cycles-alone/"
                                        : "cycles",
                                    &cycles));
    if (cycles)
        pt_plan_append(plan, cycles, 0);
}

static struct pt_error *replace_topdown(struct pt_sampler *sampler, struct pt_plan *plan)
{
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    g_autoptr(GPtrArray) unwanted = g_ptr_array_new();

    for (guint i = 0; i < sampler->counters->len; i++) {
        struct pt_active_counter *active = sampler->counters->pdata[i];
        bool goes = active->counter->of_topdown || active->leader->counter->of_topdown;

        g_ptr_array_add(goes ? unwanted : kept, active);
    }
    keep_time(sampler, kept, plan);

    bool has_new = false;
    for (guint i = 0; i < plan->counters->len; i++)
        has_new |=
            !pt_active_counters_find(kept, ((struct pt_counter *)plan->counters->pdata[i])->name);

    struct pt_error *error =
        has_new ? add_plan(sampler, plan, kept) : switch_counters(sampler, g_steal_pointer(&kept));
    for (guint i = 0; !error && i < unwanted->len; i++)
        pt_active_counter_announce(unwanted->pdata[i], true, &sampler->loop.output.sink);
    return error;
}

static struct pt_error *check_running(const struct pt_sampler *sampler)
{
    return sampler->loop.events.open ? NULL : pt_error_create("sampling has ended");
}

struct pt_error *pt_sampler_add(struct pt_sampler *sampler, struct pt_plan *plan)
{
    pthread_mutex_lock(&sampler->lock);
    g_ptr_array_add(sampler->plans, plan);
    struct pt_error *error = check_running(sampler) ?: add_plan(sampler, plan, sampler->counters);
    pthread_mutex_unlock(&sampler->lock);
    return error;
}

struct pt_error *pt_sampler_replace_topdown(struct pt_sampler *sampler, struct pt_plan *plan)
{
    pthread_mutex_lock(&sampler->lock);
    g_ptr_array_add(sampler->plans, plan);
    struct pt_error *error = check_running(sampler) ?: replace_topdown(sampler, plan);
    pthread_mutex_unlock(&sampler->lock);
    return error;
}

struct pt_error *pt_sampler_drop(struct pt_sampler *sampler, const char *name)
{
    pthread_mutex_lock(&sampler->lock);
    struct pt_error *error = check_running(sampler) ?: drop_counter(sampler, name);
    pthread_mutex_unlock(&sampler->lock);
    return error;
}

static void wake_on(struct pt_sampler *sampler, int fd)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLONESHOT};

    epoll_ctl(sampler->epoll_fd, EPOLL_CTL_ADD, fd, &interest);
}

/* Without this the end is noticed all the same, only up to a tenth of a second later. */
static void watch_for_exit(struct pt_sampler *sampler, uint32_t pid)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);

    if (fd < 0)
        return;
    g_array_append_val(sampler->target_fds, fd);
    wake_on(sampler, fd);
}

static struct pt_error *find_targets(struct pt_sampler *sampler,
                                     const struct pt_sampler_options *options)
{
    struct pt_error *error = pt_explain_access();

    if (!error && (sampler->epoll_fd < 0 || sampler->wake_fd < 0))
        error = pt_explain_descriptors();
    for (size_t i = 0; !error && i < options->id_count; i++)
        error = pt_explain_target(options->ids[i]);
    if (!error && options->cgroup)
        error = pt_sampling_loop_open_cgroup(&sampler->loop, options->cgroup);
    if (error)
        return error;

    wake_on(sampler, sampler->wake_fd);
    pt_emit_target_facts(options, &sampler->loop.output.sink);
    for (size_t i = 0; i < options->id_count; i++) {
        pt_thread_list_add_target(&sampler->loop.thread_list, options->ids[i]);
        if (i < MAX_WATCHED_TARGETS)
            watch_for_exit(sampler, options->ids[i]);
    }
    /* Before any record: the limits are shared out by what is found, and a process that is first
     * heard of in a record is taken to be new. */
    if (options->target != PT_TARGET_LAUNCH)
        pt_thread_list_search_processes(&sampler->loop.thread_list);
    return NULL;
}

struct pt_error *pt_sampler_create(const struct pt_sampler_options *options, struct pt_plan *plan,
                                   struct pt_sampler **sampler)
{
    struct pt_sampler *made = g_new0(struct pt_sampler, 1);

    made->source = (struct pt_source){.live = true,
                                      .read = read_source,
                                      .stop = stop_source,
                                      .destroy = destroy_source,
                                      .hurry = hurry_source};
    made->options = *options;
    made->options.ids = NULL;
    made->options.command = NULL;
    made->options.cgroup = NULL;
    made->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    made->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    made->target_fds = g_array_new(false, false, sizeof(int));
    made->plans = g_ptr_array_new_with_free_func((GDestroyNotify)pt_plan_destroy);
    made->all_counters = g_ptr_array_new_with_free_func(g_free);
    made->counters = g_ptr_array_new();
    pthread_mutex_init(&made->lock, NULL);
    pt_sampling_loop_init(&made->loop, options, made->epoll_fd);
    g_ptr_array_add(made->plans, plan);

    struct pt_error *error = find_targets(made, options) ?: add_plan(made, plan, made->counters);
    if (error)
        destroy_source(&made->source);
    else
        *sampler = made;
    return error;
}

struct pt_source *pt_sampler_source(struct pt_sampler *sampler)
{
    return &sampler->source;
}

struct pt_overflow_handler *pt_sampler_overflow(struct pt_sampler *sampler)
{
    return &sampler->loop.program.overflow;
}
