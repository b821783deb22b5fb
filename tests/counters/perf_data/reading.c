#include "tests/counters/perf_data/reading.h"

#include "src/base/clock.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

/* Without --user-callchains, perf asks for kernel frames that an ordinary user may not have. */
static struct child *run_perf(const char *options, const char *output)
{
    const char *command = text(
        "exec %s record -q --no-buildid-cache --no-bpf-event --user-callchains %s -o %s -- %s",
        needed_program("perf"), options, output, built("tests/counters/perf_data/perf_workload"));
    struct child *perf = child_run(ARGV("/bin/sh", "-c", command), NULL);

    if (perf->status && child_run(ARGV("perf", "stat", "-e", "cpu-clock:u", "true"), NULL)->status)
        check_skip("perf cannot open events here");
    REQUIRE_THAT(!perf->status, "%s: %s", command, child_stderr(perf));
    return perf;
}

const char *perf_record(const char *options)
{
    const char *path = scratch("perf.data");

    run_perf(options, path);
    return path;
}

const char *perf_record_piped(const char *options)
{
    return run_perf(options, "-")->stdout_path;
}

const char *output_of(const char *command)
{
    struct child *child = child_run(ARGV("/bin/sh", "-c", text("exec %s", command)), NULL);

    REQUIRE_THAT(!child->status, "%s: %s", command, child_stderr(child));
    return child_stdout(child);
}

static void destroy_tally(void *data)
{
    struct tally *tally = data;

    if (!tally)
        return;
    g_free(tally->name);
    g_free(tally->formula);
    g_free(tally);
}

static void take_counter(struct reading *reading, const struct pt_counter_event *counter)
{
    struct tally *tally = g_new0(struct tally, 1);

    tally->name = g_strdup(counter->name);
    tally->formula = g_strdup(counter->formula);
    if (counter->formula) {
        g_ptr_array_add(reading->tallies, tally);
        return;
    }
    g_ptr_array_set_size(reading->tallies, MAX(reading->tallies->len, counter->counter + 1));
    destroy_tally(reading->tallies->pdata[counter->counter]);
    reading->tallies->pdata[counter->counter] = tally;
}

static void take_sample(struct reading *reading, const struct pt_event *event)
{
    const struct pt_sample_event *sample = &event->sample;
    uint64_t digest = sample->ip ^ (uint64_t)event->tid << 40 ^ sample->values[0].value << 8;

    g_array_append_val(reading->samples, digest);
    reading->with_registers += sample->registers && sample->stack_size;
    for (uint32_t index = 0; index < sample->value_count; index++) {
        uint32_t counter = sample->values[index].counter;

        REQUIRE(counter < reading->tallies->len && reading->tallies->pdata[counter]);

        struct tally *tally = reading->tallies->pdata[counter];
        tally->samples++;
        tally->total += sample->values[index].value;
    }
}

static void take_mapping(struct reading *reading, const struct pt_event *event)
{
    g_string_append_printf(reading->mappings, "%d %s ", (int)event->pid, event->mapping.path);
    for (unsigned index = 0; index < event->mapping.build_id_size; index++)
        g_string_append_printf(reading->mappings, "%02x", event->mapping.build_id[index]);
    g_string_append_c(reading->mappings, '\n');
}

/* Copies each event as the pipeline does, so that the sanitizers see all that it points to. */
static void take_event(struct pt_sink *sink, const struct pt_event *borrowed)
{
    struct reading *reading = (struct reading *)sink;
    g_autofree struct pt_event *event = pt_event_copy(borrowed, g_malloc(pt_event_size(borrowed)));

    reading->late_events += event->time < reading->horizon;
    if (event->kind == PT_EVENT_COUNTER)
        take_counter(reading, &event->counter);
    else if (event->kind == PT_EVENT_SAMPLE)
        take_sample(reading, event);
    else if (event->kind == PT_EVENT_MAPPING)
        take_mapping(reading, event);
    else if (event->kind == PT_EVENT_LOST)
        reading->lost += event->lost;
    else if (event->kind == PT_EVENT_NOTE)
        g_string_append_printf(reading->messages, "%s\n", event->note.text);
    else if (event->kind == PT_EVENT_FACT)
        g_string_append_printf(reading->facts, "%s=%s\n", event->fact.key, event->fact.value);
}

struct reading *reading_create(const char *path)
{
    struct reading *reading = g_new(struct reading, 1);
    struct pt_source *source = NULL;
    g_autoptr(pt_error) error = pt_perf_data_open(path, &source);

    *reading = (struct reading){
        .sink.emit = take_event,
        .tallies = g_ptr_array_new_with_free_func(destroy_tally),
        .samples = g_array_new(false, false, sizeof(uint64_t)),
        .messages = g_string_new(NULL),
        .facts = g_string_new(NULL),
        .mappings = g_string_new(NULL),
    };
    while (!error && reading->horizon != PT_TIME_END) {
        uint64_t horizon = 0;

        error = source->read(source, &reading->sink, &horizon);
        reading->horizon_moves += horizon > reading->horizon;
        reading->horizon = horizon;
    }
    reading->failed = error;
    if (error)
        g_string_append(reading->messages, error->cause);
    if (source)
        source->destroy(source);
    return reading;
}

void reading_destroy(struct reading *reading)
{
    g_ptr_array_unref(reading->tallies);
    g_array_unref(reading->samples);
    g_string_free(reading->messages, true);
    g_string_free(reading->facts, true);
    g_string_free(reading->mappings, true);
    g_free(reading);
}

struct reading *read_file(const char *path)
{
    return check_defer((GDestroyNotify)reading_destroy, reading_create(path));
}

struct reading *read_bytes(const void *bytes, size_t size)
{
    const char *path = scratch("made.data");

    remove(path); /* or the end of a longer file would stay */
    REQUIRE(g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return read_file(path);
}

const struct tally *tally_of(const struct reading *reading, const char *name)
{
    const struct tally *found = NULL;

    for (guint index = 0; index < reading->tallies->len; index++) {
        const struct tally *tally = reading->tallies->pdata[index];

        if (tally && !strcmp(tally->name, name))
            found = tally;
    }
    REQUIRE_THAT(found, "no counter is named %s", name);
    return found;
}
