#include "tests/unwind/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "counters/perf/sampler.h"
#include "src/base/clock.h"
#include "src/unwind/unwinder.h"

struct collector {
    struct pt_sink sink;
    struct capture *capture;
    GPtrArray *pending;    /* events that earlier ones may still follow */
    GHashTable *processes; /* from a pid to its latest space */
};

static void destroy_space(gpointer space)
{
    pt_space_deinit(space);
    g_free(space);
}

/* Earlier samples keep the old space, so each change makes a new one, with the same layout. */
static struct pt_space *renew_space(struct collector *collector, uint32_t pid,
                                    const struct pt_space *model, bool same_process)
{
    struct pt_space *space = g_new(struct pt_space, 1);

    if (model)
        pt_space_init_copy(space, model);
    else
        pt_space_init(space);
    if (model && same_process)
        space->layout = model->layout;
    g_ptr_array_add(collector->capture->spaces, space);
    g_hash_table_insert(collector->processes, GUINT_TO_POINTER(pid), space);
    return space;
}

static const struct pt_space *space_of(const struct collector *collector, uint32_t pid)
{
    return g_hash_table_lookup(collector->processes, GUINT_TO_POINTER(pid));
}

static void apply(struct collector *collector, const struct pt_event *event)
{
    const struct pt_space *space = space_of(collector, event->pid);

    if (event->kind == PT_EVENT_EXEC) {
        renew_space(collector, event->pid, NULL, false);
    } else if (event->kind == PT_EVENT_FORK && event->pid != event->fork.parent_pid) {
        renew_space(collector, event->pid, space_of(collector, event->fork.parent_pid), false);
    } else if (event->kind == PT_EVENT_MAPPING && event->pid != PT_KERNEL_PID) {
        struct pt_module *module = pt_module_set_open(collector->capture->modules, event);
        struct pt_mapping mapping = {
            .start = event->mapping.start,
            .end = event->mapping.start + event->mapping.length,
            .bias = pt_module_bias(module, &event->mapping),
            .module = module,
            .executable = event->mapping.executable,
        };

        pt_space_map(renew_space(collector, event->pid, space, true), &mapping);
    } else if (event->kind == PT_EVENT_SAMPLE && space && event->sample.stack_size) {
        struct captured_sample taken = {&event->sample, space};

        g_array_append_val(collector->capture->samples, taken);
    }
}

static void collect(struct pt_sink *sink, const struct pt_event *event)
{
    struct collector *collector = (struct collector *)sink;
    void *memory = g_malloc(pt_event_size(event));

    g_ptr_array_add(collector->capture->events, memory);
    g_ptr_array_add(collector->pending, pt_event_copy(event, memory));
}

static gint by_time(gconstpointer a, gconstpointer b)
{
    const struct pt_event *const *left = a;
    const struct pt_event *const *right = b;

    return ((*left)->time > (*right)->time) - ((*left)->time < (*right)->time);
}

static void apply_until(struct collector *collector, uint64_t horizon)
{
    guint done = 0;

    g_ptr_array_sort(collector->pending, by_time);
    for (; done < collector->pending->len; done++) {
        const struct pt_event *event = collector->pending->pdata[done];

        if (event->time >= horizon)
            break;
        apply(collector, event);
    }
    g_ptr_array_remove_range(collector->pending, 0, done);
}

static struct pt_error *drain(struct pt_source *source, unsigned wanted, struct capture *capture)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    struct collector collector = {{.emit = collect}, capture, pending, processes};

    for (uint64_t horizon = 0; horizon != PT_TIME_END && capture->samples->len < wanted;) {
        struct pt_error *error = source->read(source, &collector.sink, &horizon);

        if (error)
            return error;
        apply_until(&collector, horizon);
    }
    return NULL;
}

G_NORETURN static void run_when_released(const char *const *argv, int gate)
{
    char byte;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    if (read(gate, &byte, 1) == 1)
        execvp(argv[0], (char *const *)argv);
    _exit(127);
}

static struct pt_error *sample_child(uint32_t pid, int gate, const char *event, unsigned wanted,
                                     struct capture *capture)
{
    struct pt_sampler_options options = {
        .target = PT_TARGET_LAUNCH,
        .ids = &pid,
        .id_count = 1,
        .register_mask = pt_unwinder_register_mask(),
    };
    struct pt_plan *plan = NULL;
    struct pt_sampler *sampler = NULL;
    struct pt_error *error = pt_plan_create(event, &plan);

    if (!error)
        error = pt_sampler_create(&options, plan, &sampler);
    if (error)
        return error;

    struct pt_source *source = pt_sampler_source(sampler);
    error = write(gate, "", 1) == 1 ? drain(source, wanted, capture)
                                    : pt_error_from_errno(errno, "cannot release the program");
    source->destroy(source);
    return error;
}

struct pt_error *capture_create(const char *const *argv, const char *event, unsigned wanted,
                                struct capture **capture)
{
    int gate[2];

    *capture = g_new(struct capture, 1);
    **capture = (struct capture){
        .modules = pt_module_set_create(true),
        .samples = g_array_new(false, false, sizeof(struct captured_sample)),
        .events = g_ptr_array_new_with_free_func(g_free),
        .spaces = g_ptr_array_new_with_free_func(destroy_space),
    };
    if (pipe2(gate, O_CLOEXEC) != 0)
        return pt_error_from_errno(errno, "cannot make a pipe");

    struct pt_error *error;
    pid_t pid = fork();
    if (pid == 0)
        run_when_released(argv, gate[0]);
    if (pid < 0) {
        error = pt_error_from_errno(errno, "cannot start %s", argv[0]);
    } else {
        setpgid(pid, pid);
        error = sample_child(pid, gate[1], event, wanted, *capture);
        kill(-pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    close(gate[0]);
    close(gate[1]);
    return error;
}

void capture_destroy(struct capture *capture)
{
    g_array_unref(capture->samples);
    g_ptr_array_unref(capture->events);
    g_ptr_array_unref(capture->spaces);
    pt_module_set_destroy(capture->modules);
    g_free(capture);
}
