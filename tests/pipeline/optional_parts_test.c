/* CPUs, data accesses, branches and exact counts, from a source into a saved recording. */
#include <inttypes.h>

#include "src/base/clock.h"
#include "src/profile/samples.h"
#include "src/store/recording.h"
#include "tests/pipeline/script.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define CODE 0x1000
#define DATA 0x8000
#define KERNEL_CODE UINT64_C(0xffffffff81000040)

static struct script *begin_with_memory(void)
{
    struct script *script = begin();

    put(script, PID, PID,
        (struct pt_event){.kind = PT_EVENT_MAPPING,
                          .mapping = {CODE, 0x1000, .path = "//anon", .executable = true}});
    put(script, PID, PID,
        (struct pt_event){.kind = PT_EVENT_MAPPING, .mapping = {DATA, 0x1000, .path = "[heap]"}});
    name(script, WORKER, "worker");
    return script;
}

static const struct pt_profile *play_and_reload(struct script *script)
{
    struct pt_profile *loaded =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());

    REQUIRE_OK(pt_recording_save(play(script), scratch("saved.prof")));
    REQUIRE_OK(pt_recording_load(loaded, scratch("saved.prof")));
    return loaded;
}

static void gather(void *array, const struct pt_sample *rows, size_t count)
{
    g_array_append_vals(array, rows, count);
}

static const struct pt_sample *rows_of(const struct pt_profile *profile, enum pt_log log,
                                       guint expected)
{
    GArray *rows = check_defer((GDestroyNotify)g_array_unref,
                               g_array_new(false, false, sizeof(struct pt_sample)));

    pt_profile_scan_since(profile, log, 0, gather, rows);
    REQUIRE_THAT(rows->len == expected, "%u rows", rows->len);
    return (const struct pt_sample *)rows->data;
}

static uint64_t address_of(const struct pt_profile *profile, uint32_t context)
{
    return pt_profile_location(profile, pt_profile_context(profile, context)->location)->address;
}

static void sample_on(struct script *script, uint32_t cpu, struct pt_sample_event sample)
{
    run(script, PID, PID, 1, sample);
    g_array_index(script->events, struct pt_event, script->events->len - 1).cpu = cpu;
}

TEST(a_plain_sample_has_none_of_them)
{
    struct script *script = begin_with_memory();

    sample_on(script, 3, (struct pt_sample_event){.ip = CODE, .has_cpu = true});

    const struct pt_profile *profile = play_and_reload(script);
    CHECK(!pt_sample_has_optional(rows_of(profile, PT_LOG_SAMPLES, 1)));
    CHECK_EQUAL(pt_profile_count(profile, PT_TABLE_ACCESSES), 0);
    rows_of(profile, PT_LOG_WAITS, 0);
    rows_of(profile, PT_LOG_BRANCHES, 0);
}

static GString *cpus_shown;

static void *start_agent(struct pt_agent_host *host)
{
    return host;
}

static void note_cpu(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *sample)
{
    g_string_append_printf(cpus_shown, "%d ", sample->cpu);
}

TEST(a_known_cpu_reaches_the_agents_and_the_rows)
{
    static const struct pt_agent agent = {PT_AGENT_VERSION, "cpus", start_agent,
                                          .sample = note_cpu};
    struct script *script = begin_with_memory();
    g_autoptr(GString) shown = cpus_shown = g_string_new(NULL);

    script->agent = &agent;
    script->keep_cpus = true;
    sample_on(script, 0, (struct pt_sample_event){.has_cpu = true});
    sample_on(script, 0, (struct pt_sample_event){0});
    sample_on(script, 300, (struct pt_sample_event){.has_cpu = true});

    const struct pt_sample *rows = rows_of(play_and_reload(script), PT_LOG_SAMPLES, 3);
    CHECK_TEXT(text("%u %u %u", rows[0].cpu, rows[1].cpu, rows[2].cpu), "1 0 301");
    CHECK_TEXT(shown->str, "0 -1 300 ");
}

static const char *access_of(const struct pt_profile *profile, const struct pt_sample *row)
{
    REQUIRE(row->access);

    const struct pt_cache_access *access = pt_profile_access(profile, row->access - 1);
    return text("%s %" PRIx64 "+%u size %u level %u write %d estimated %d latency %u",
                pt_profile_datum(profile, row->datum)->name, access->line, access->offset,
                access->size, access->level, access->write, access->estimated, row->latency);
}

TEST(an_access_keeps_its_place_in_the_cache_line)
{
    static const struct pt_access load = {.latency = 210, .size = 8, .level = 3};
    static const struct pt_access store = {.size = 4, .write = true, .estimated = true};
    struct script *script = begin_with_memory();

    sample_on(script, 0, (struct pt_sample_event){.data_address = DATA + 0x48, .access = &load});
    sample_on(script, 0, (struct pt_sample_event){.data_address = DATA + 0x7c, .access = &store});
    sample_on(script, 0, (struct pt_sample_event){.data_address = DATA});

    const struct pt_profile *profile = play_and_reload(script);
    const struct pt_sample *rows = rows_of(profile, PT_LOG_SAMPLES, 3);
    CHECK_TEXT(access_of(profile, &rows[0]),
               "[heap] 8040+8 size 8 level 3 write 0 estimated 0 latency 210");
    CHECK_TEXT(access_of(profile, &rows[1]),
               "[heap] 8040+60 size 4 level 0 write 1 estimated 1 latency 0");
    CHECK(rows[2].datum && !rows[2].access);
}

TEST(each_branch_has_a_row_for_each_tenth_of_a_second)
{
    static const struct pt_branch branches[] = {
        {CODE + 4, CODE + 32, true, .cycles = 3, .block_start = CODE},
        {CODE + 40, KERNEL_CODE, .unjudged = true}};
    struct script *script = begin_with_memory();

    run(script, PID, PID, 150,
        (struct pt_sample_event){.ip = CODE, .branches = branches, .branch_count = 2});

    const struct pt_profile *profile = play_and_reload(script);
    const struct pt_sample *rows = rows_of(profile, PT_LOG_BRANCHES, 4);
    for (int i = 0; i < 4; i++) {
        const struct pt_branch *branch = &branches[i % 2];
        uint64_t count = i < 2 ? 100 : 50;

        CHECK_EQUAL(address_of(profile, rows[i].context), branch->from);
        CHECK_EQUAL(address_of(profile, rows[i].other_context), branch->to);
        CHECK_EQUAL(address_of(profile, pt_profile_context(profile, rows[i].context)->parent),
                    branch->block_start);
        CHECK(rows[i].count == count && rows[i].value == count * branch->mispredicted);
        CHECK(rows[i].latency == count * branch->cycles && rows[i].unjudged == branch->unjudged);
    }

    uint32_t target = pt_profile_context(profile, rows[1].other_context)->location;
    CHECK_EQUAL(pt_profile_image(profile, pt_profile_location(profile, target)->image)->kind,
                PT_MODULE_KERNEL);
}

TEST(an_exact_count_needs_no_sample)
{
    static const uint64_t expected[][2] = {
        {PT_READING_COUNTED, 123456789012}, {PT_READING_ENABLED, 900}, {PT_READING_RUNNING, 300}};
    struct script *script = begin();

    put(script, 0, 0,
        (struct pt_event){.kind = PT_EVENT_COUNTER,
                          .counter = {7, "instructions", .counted = true}});
    put(script, 0, 0,
        (struct pt_event){.kind = PT_EVENT_COUNT, .count = {7, .value = expected[0][1]}});
    put(script, 0, 0,
        (struct pt_event){.kind = PT_EVENT_COUNTER_TIME, .counter_time = {7, 900, 300}});

    const struct pt_profile *profile = play_and_reload(script);
    const struct pt_sample *rows = rows_of(profile, PT_LOG_READINGS, 3);
    for (int i = 0; i < 3; i++) {
        CHECK_EQUAL(rows[i].metric, expected[i][0]);
        CHECK_EQUAL(rows[i].value, expected[i][1]);
        CHECK_TEXT(pt_profile_metric(profile, rows[i].context)->name, "instructions");
    }
}
