/* The Waiting view in a real terminal: on a recording whose figures are known, and live. */
#include "src/base/clock.h"
#include "src/profile/samples.h"
#include "src/store/recording.h"
#include "tests/agents/pthread/run_phases.h"
#include "tests/tui/terminal.h"

#define START (50 * PT_SECOND)
#define SECONDS 4

enum {
    CLOCK,
    IDLENESS,
    OFF_CPU,
    WAIT,
    BLAME
};
enum {
    MAIN,
    WORKER,
    READER
};

/* Each second has these. A frame that starts with _ is the C library's. */
static const struct value {
    uint32_t metric;
    uint32_t thread;
    uint32_t milliseconds;
    const char *stack;
    const char *lock;
} values[] = {
    {CLOCK, MAIN, 700, "main;merge_runs", NULL},
    {CLOCK, MAIN, 300, "main;write_index", NULL},
    {CLOCK, WORKER, 500, "work;sort_run", NULL},
    {IDLENESS, MAIN, 1200, "main;merge_runs", NULL},
    {IDLENESS, MAIN, 300, "main;write_index", NULL},
    {IDLENESS, WORKER, 100, "[nothing running]", NULL},
    {OFF_CPU, WORKER, 500, "", NULL},
    {WAIT, WORKER, 300, "work;next_job;_lock;_futex", "queue_lock"},
    {WAIT, WORKER, 100, "work;put_back;_lock;_futex", "queue_lock"},
    {BLAME, MAIN, 250, "main;refill;_nanosleep", "queue_lock"},
    {BLAME, MAIN, 110, "main;refill", "queue_lock"},
    {BLAME, MAIN, 40, "[unknown holder]", "queue_lock"},
    {WAIT, WORKER, 100, "work;log_line;_lock;_futex", "mutex 0x7f3a10"},
    {BLAME, MAIN, 100, "main;rotate_log", "mutex 0x7f3a10"},
};

static const struct spell {
    uint32_t thread;
    enum pt_thread_state state;
    uint32_t from_ms;
    uint32_t to_ms;
} spells[] = {
    {MAIN, PT_THREAD_RUNNING, 0, 4000},       {WORKER, PT_THREAD_RUNNING, 0, 1000},
    {WORKER, PT_THREAD_SPINNING, 1000, 2000}, {WORKER, PT_THREAD_WAITING, 2000, 4000},
    {READER, PT_THREAD_IN_IO, 0, 2000},       {READER, PT_THREAD_SLEEPING, 2000, 4000},
};

static uint32_t context_of(struct pt_profile *profile, const char *stack)
{
    g_auto(GStrv) names = g_strsplit(stack, ";", 0);
    uint32_t context = PT_CONTEXT_ROOT;

    for (char **name = names; *name; name++) {
        struct pt_image image = {PT_MODULE_LOGICAL, **name == '_' ? "libc.so.6" : "sorter",
                                 .path = ""};
        struct pt_function function = {.image = pt_profile_intern_image(profile, &image),
                                       .name = *name};
        struct pt_frame frame = {.function = pt_profile_intern_function(profile, &function)};

        context =
            pt_profile_intern_context(profile, context,
                                      **name == '[' ? pt_profile_intern_marker(profile, *name)
                                                    : pt_profile_intern_logical(profile, &frame));
    }
    return context;
}

static void add_value(struct pt_profile *profile, const struct value *value, uint64_t time)
{
    struct pt_sample row = {.time = time,
                            .value = value->milliseconds * PT_MILLISECOND,
                            .count = 1,
                            .metric = value->metric,
                            .thread = value->thread,
                            .context = context_of(profile, value->stack)};

    if (value->lock)
        row.datum = pt_profile_intern_datum(profile, &(struct pt_datum){value->lock, "sorter"});
    pt_profile_append(profile, PT_LOG_SAMPLES, &row);
    row.context = 0;
    for (row.metric = PT_READING_CPU_TIME;
         value->metric == CLOCK && row.metric <= PT_READING_SEEN_TIME; row.metric++)
        pt_profile_append(profile, PT_LOG_READINGS, &row);
}

static void add_spell(struct pt_profile *profile, const struct spell *spell)
{
    uint64_t length = (spell->to_ms - spell->from_ms) * PT_MILLISECOND;

    pt_profile_append(profile, PT_LOG_READINGS,
                      &(struct pt_sample){START + spell->to_ms * PT_MILLISECOND, length, length, 1,
                                          PT_READING_STATE, spell->thread,
                                          .context = spell->state});
}

static void save_recording(void)
{
    static const char *const metrics[] = {"cpu-clock", "idleness", "off-cpu", "lock-wait",
                                          "lock-blame"};
    static const struct pt_thread threads[] = {{0, 70, "sorter", PT_THREAD_RUNNING},
                                               {0, 71, "worker", PT_THREAD_WAITING},
                                               {0, 72, "reader", PT_THREAD_SLEEPING}};
    g_autoptr(pt_profile) profile = pt_profile_create();

    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        struct pt_metric metric = {.name = metrics[i],
                                   .kind = i ? PT_METRIC_AGENT : PT_METRIC_EVENT,
                                   .unit = PT_UNIT_NANOSECONDS};

        REQUIRE_OK(pt_profile_put_metric(profile, &metric, NULL));
    }
    pt_profile_put_process(profile, PT_NONE,
                           &(struct pt_process){70, PT_NONE, "sorter", .host = ""});
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        pt_profile_put_thread(profile, PT_NONE, &threads[i]);
    pt_profile_put_fact(profile, "cpus", "8");
    pt_profile_put_fact(profile, "usable-cpus", "4");
    pt_profile_put_fact(profile, "waiting-level", "2");
    pt_profile_observe(profile, START);
    for (size_t i = 0; i < SECONDS * G_N_ELEMENTS(values); i++)
        add_value(profile, &values[i / SECONDS], START + (i % SECONDS) * PT_SECOND);
    for (size_t i = 0; i < G_N_ELEMENTS(spells); i++)
        add_spell(profile, &spells[i]);
    pt_profile_append(profile, PT_LOG_READINGS,
                      &(struct pt_sample){START, 2 * PT_MILLISECOND, .count = 1,
                                          .metric = PT_READING_CPU_TIME, .thread = READER});
    REQUIRE_OK(pt_recording_save(profile, scratch("sorter.prof")));
}

static struct terminal *view_recording(void)
{
    save_recording();

    struct terminal *terminal = terminal_open(ARGV(built("prof-top"), "view", "sorter.prof"), NULL);
    terminal_await(terminal, "Quit");
    return terminal;
}

static void expect(struct terminal *terminal, const char *name)
{
    terminal_await_snapshot(terminal,
                            source_file(text("tests/agents/pthread/screens/%s.txt", name)));
}

TEST(cores_code_locks_and_states)
{
    struct terminal *terminal = view_recording();

    expect(terminal, "functions");
    TERMINAL_PRESS(terminal, "4", "Down");
    expect(terminal, "threads");
    TERMINAL_PRESS(terminal, "6");
    expect(terminal, "waiting");
    TERMINAL_PRESS(terminal, "/", "queue", "Enter", "Enter");
    expect(terminal, "lock");
    TERMINAL_PRESS(terminal, "Right");
    terminal_await(terminal, "waited in: work › next_job › _lock › _futex");
    TERMINAL_PRESS(terminal, "Enter");
    terminal_await_pattern(terminal, "lock-wait(.*\n)+ +75\\.0% .*next_job(.*\n)+ Callers");
    TERMINAL_PRESS(terminal, "Escape");
    terminal_await(terminal, "Holders");
    terminal_drag(terminal, 6, 50, 50);
    terminal_await(terminal, "waited in: work › put_back");
    terminal_quit(terminal);
}

TEST(off_cpu_without_stacks_has_a_row)
{
    struct terminal *terminal = view_recording();

    TERMINAL_PRESS(terminal, "e", "e");
    terminal_await_pattern(terminal, "off-cpu(.*\n)+.*Module *\n +100% +100% .*\\[no stack\\]");
    terminal_quit(terminal);
}

TEST(the_views_survive_tiny_screens)
{
    struct terminal *terminal = view_recording();

    TERMINAL_PRESS(terminal, "6", "End", "Enter");
    terminal_await(terminal, "rotate_log");
    for (int size = 1; size < 14; size += 4) {
        terminal_resize(terminal, 3 * size, size);
        TERMINAL_PRESS(terminal, "BSpace", "4", "6", "End", "Enter", "Right");
        terminal_await_input_read(terminal);
    }
    terminal_resize(terminal, 80, 24);
    terminal_await(terminal, "waited in: work › log_line");
    terminal_quit(terminal);
}

TEST(a_live_serial_phase_comes_first)
{
    struct child *target = start_phases("phases", ARGV("barrier", "1000", "300"), NULL);
    struct terminal *terminal = terminal_open(ARGV(prof_top(), "-p", text("%d", target->pid)),
                                              &(struct terminal_options){.unprivileged = true});

    terminal_await(terminal, "Quit");
    child_send(target, "\n");
    TERMINAL_PRESS(terminal, "6");
    terminal_await_pattern(
        terminal,
        "idle cores ~[0-9.]+(.*\n)+ The .* of phases(.*\n)+ Code that causes "
        "idleness, estimated .*\n.* serial_phase(.*\n)+ Locks, by wait: (unknown|no poll)");
    TERMINAL_PRESS(terminal, "4");
    terminal_await_pattern(terminal, "c +cond +helper \\d+");
    terminal_quit(terminal);
}
