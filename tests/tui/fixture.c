#include "tests/tui/fixture.h"

#include <unistd.h>

#include "src/base/clock.h"
#include "src/profile/samples.h"
#include "src/store/recording.h"

#define START (100 * PT_SECOND)
#define TICKS 400
#define TICK (10 * PT_MILLISECOND)
#define SOURCE "/nowhere/server.c"
#define TEMPLATE "store::detail::HashMap<std::basic_string<char>, std::vector<int> >::rehash"

enum {
    CYCLES,
    INSTRUCTIONS,
    FAULTS
};
enum {
    SERVER = 1,
    LIBC,
    KERNEL
};
enum {
    MAIN_THREAD,
    WORKER,
    PACKER
};

struct call {
    uint32_t image;
    const char *name;
    uint32_t line;
};

static const struct stack {
    uint32_t thread;
    uint32_t parts;      /* of 20 */
    uint32_t first_tick; /* it has all its parts from here on */
    uint64_t instructions;
    const char *datum; /* that it faults on; or NULL */
    struct call calls[5];
} stacks[] = {
    {MAIN_THREAD,
     5,
     0,
     500,
     "table",
     {{SERVER, "main", 10}, {SERVER, "serve", 21}, {SERVER, "dict_find", 42}}},
    {MAIN_THREAD,
     1,
     0,
     500,
     NULL,
     {{SERVER, "main", 10}, {SERVER, "serve", 21}, {SERVER, "dict_find", 44}}},
    {WORKER,
     2,
     0,
     500,
     NULL,
     {{LIBC, "start_thread", 0}, {SERVER, "expire", 61}, {SERVER, "dict_find", 42}}},
    {PACKER,
     5,
     TICKS / 2,
     3000,
     "[heap]",
     {{SERVER, "main", 12}, {SERVER, "save", 71}, {SERVER, "lzf_compress", 80}}},
    {WORKER,
     3,
     0,
     1000,
     NULL,
     {{LIBC, "start_thread", 0}, {SERVER, "expire", 63}, {SERVER, TEMPLATE, 90}}},
    {MAIN_THREAD,
     2,
     0,
     800,
     NULL,
     {{SERVER, "main", 10}, {SERVER, "serve", 23}, {LIBC, "write", 0}, {KERNEL, "tcp_sendmsg", 0}}},
    {MAIN_THREAD,
     1,
     0,
     2000,
     NULL,
     {{SERVER, "main", 10}, {SERVER, "serve", 25}, {SERVER, "解析する", 95}}},
    {WORKER, 1, 0, 1000, NULL, {{0}, {LIBC, "libc.so.6+0x9a0", 0}}},
};

static void add_metrics(struct pt_profile *profile)
{
    static const struct pt_metric metrics[] = {
        {.name = "cycles", .frequency = 997},
        {.name = "instructions", .frequency = 997},
        {.name = "page-faults", .period = 10, .precise = true},
        {.name = "ipc",
         .formula = "instructions / cycles",
         .kind = PT_METRIC_DERIVED,
         .unit = PT_UNIT_RATIO},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        REQUIRE_OK(pt_profile_put_metric(profile, &metrics[i], NULL));
}

static void add_tables(struct pt_profile *profile)
{
    static const struct pt_image images[] = {
        {PT_MODULE_FILE, "server", "/nowhere/server", .build_id = "aa"},
        {PT_MODULE_FILE, "libc.so.6", "/nowhere/libc.so.6", .build_id = "bb"},
        {PT_MODULE_KERNEL, "[kernel]", "", .build_id = ""},
    };
    static const struct pt_thread threads[] = {
        {0, 4121, "server", PT_THREAD_RUNNING},
        {0, 4122, "a) R (b\n\033[2J\xe6\x97", PT_THREAD_WAITING},
        {1, 5200, "packer", PT_THREAD_IN_IO},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(images); i++)
        pt_profile_intern_image(profile, &images[i]);
    pt_profile_put_process(profile, PT_NONE,
                           &(struct pt_process){4121, 0, "server", .host = "node-a"});
    pt_profile_put_process(profile, PT_NONE,
                           &(struct pt_process){5200, 1, "server", .host = "node-b"});
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        pt_profile_put_thread(profile, PT_NONE, &threads[i]);
    pt_profile_put_fact(profile, "cpus", "8");
    pt_profile_intern_note(profile, &(struct pt_note){PT_NOTE_WARNING, "3 records were lost",
                                                      "lower the rate with -F"});
    pt_profile_intern_note(
        profile, &(struct pt_note){PT_NOTE_INFO, "libc.so.6 has no symbols", "install libc6-dbg"});
}

static uint32_t intern_stack(struct pt_profile *profile, const struct stack *stack)
{
    uint32_t context = stack->calls[0].name ? PT_CONTEXT_ROOT : PT_CONTEXT_TRUNCATED;

    for (const struct call *call = stack->calls + !stack->calls[0].name; call->name; call++) {
        struct pt_function function = {
            .image = call->image,
            .flags = (strchr(call->name, '+') ? PT_FUNCTION_UNNAMED : 0) |
                     (g_str_equal(call->name, "lzf_compress") ? PT_FUNCTION_GLUE : 0),
            .name = call->name,
            .signature =
                g_str_equal(call->name, "dict_find") ? "dict_find(dict*, char const*)" : "",
        };
        struct pt_frame frame = {pt_profile_intern_function(profile, &function), call->line,
                                 call->line ? SOURCE : ""};
        uint32_t location = pt_profile_intern_location(
            profile, call->image, 0x1000 + 16 * call->line + strlen(call->name) % 16, 0);

        pt_profile_name_location(profile, location, &frame, 1);
        context = pt_profile_intern_context(profile, context, location);
    }
    return context;
}

static void append(struct pt_profile *profile, enum pt_log log, struct pt_sample row,
                   uint32_t metric, uint64_t value)
{
    row.metric = metric;
    row.value = value;
    row.count = 1;
    pt_profile_append(profile, log, &row);
}

/* Each part of a tick is 1,000 cycles and a millisecond, of which samples see nine tenths. */
static void add_samples(struct pt_profile *profile, const struct stack *stack)
{
    uint32_t context = intern_stack(profile, stack);
    uint64_t parts = stack->parts * TICKS / (TICKS - stack->first_tick);

    for (uint32_t tick = stack->first_tick; tick < TICKS; tick++) {
        struct pt_sample reading = {.time = START + tick * TICK + TICK / 2,
                                    .thread = stack->thread};
        struct pt_sample sample = reading;

        sample.context = context;
        append(profile, PT_LOG_SAMPLES, sample, CYCLES, parts * 1000);
        append(profile, PT_LOG_SAMPLES, sample, INSTRUCTIONS, parts * stack->instructions);
        append(profile, PT_LOG_READINGS, reading, PT_READING_CPU_TIME, parts * PT_MILLISECOND);
        append(profile, PT_LOG_READINGS, reading, PT_READING_SEEN_TIME,
               parts * PT_MILLISECOND * 9 / 10);
        if (stack->datum) {
            sample.datum =
                pt_profile_intern_datum(profile, &(struct pt_datum){stack->datum, "server"});
            append(profile, PT_LOG_SAMPLES, sample, FAULTS, 10);
        }
    }
}

static void add_run_readings(struct pt_profile *profile)
{
    struct pt_sample reading = {.time = START + PT_SECOND, .thread = PT_NONE};

    append(profile, PT_LOG_READINGS, reading, PT_READING_LOST, 3);
    append(profile, PT_LOG_READINGS, reading, PT_READING_OWN_TIME, 16 * PT_MILLISECOND);
    append(profile, PT_LOG_READINGS, reading, PT_READING_THROTTLED, 2);
    for (reading.context = CYCLES; reading.context <= FAULTS; reading.context++) {
        append(profile, PT_LOG_READINGS, reading, PT_READING_ENABLED, 4 * PT_SECOND);
        append(profile, PT_LOG_READINGS, reading, PT_READING_RUNNING,
               (reading.context == FAULTS ? 4 : 3) * PT_SECOND);
    }
}

static void save(const char *path)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    add_metrics(profile);
    add_tables(profile);
    pt_profile_observe(profile, START);
    pt_profile_observe(profile, START + TICKS * TICK);
    for (size_t i = 0; i < G_N_ELEMENTS(stacks); i++)
        add_samples(profile, &stacks[i]);
    add_run_readings(profile);
    REQUIRE_OK(pt_recording_save(profile, path));
}

struct terminal *fixture_view(const struct terminal_options *options)
{
    if (access(scratch("server.prof"), F_OK) != 0)
        save(scratch("server.prof"));

    struct terminal *terminal =
        terminal_open(ARGV(built("prof-top"), "view", "server.prof"), options);
    terminal_await(terminal, "Quit");
    return terminal;
}
