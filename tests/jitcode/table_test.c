/* Which name a sample of generated code gets, by its time and that of the announcement. */
#include <unistd.h>

#include "src/base/clock.h"
#include "src/jitcode/table.h"
#include "src/profile/bounds.h"
#include "tests/support/check.h"

#define ADDRESS 0x1000

struct rig {
    struct pt_target target;
    struct pt_task_process process;
};

static void destroy_rig(void *data)
{
    struct rig *rig = data;

    pt_code_table_destroy(rig->process.code);
    pt_space_deinit(&rig->process.space);
    pt_locations_destroy(rig->target.locations);
    pt_module_set_destroy(rig->target.modules);
    pt_profile_destroy(rig->target.profile);
    g_free(rig);
}

static struct rig *create_rig(void)
{
    static const struct pt_event anonymous = {.kind = PT_EVENT_MAPPING, .mapping.path = "//anon"};
    struct rig *rig = g_new0(struct rig, 1);

    rig->target.profile = pt_profile_create();
    rig->target.modules = pt_module_set_create(false);
    rig->target.locations = pt_locations_create(rig->target.profile);
    pt_space_init(&rig->process.space);
    pt_space_map(&rig->process.space,
                 &(struct pt_mapping){ADDRESS, ADDRESS + 0x1000, 0,
                                      pt_module_set_open(rig->target.modules, &anonymous),
                                      .executable = true});
    pt_code_table_of(&rig->target, &rig->process);
    return check_defer(destroy_rig, rig);
}

static void declare(struct rig *rig, const char *name, uint64_t second)
{
    pt_code_table_declare(
        rig->process.code,
        &(struct pt_agent_code){ADDRESS, 16, second * PT_SECOND, .frame.name = name});
}

static uint32_t sample(struct rig *rig, uint64_t second)
{
    pt_code_table_advance(rig->process.code, second * PT_SECOND);
    return pt_code_table_locate(rig->process.code, &rig->process.space, ADDRESS);
}

static const char *name_of(const struct rig *rig, uint32_t location)
{
    const struct pt_frame *frames;

    pt_profile_frames(rig->target.profile, location, &frames);
    return pt_profile_function(rig->target.profile, frames->function)->name;
}

TEST(samples_from_before_the_announcement_are_marked_whenever_it_is_read)
{
    for (int read_at = 0; read_at < 3; read_at++) {
        struct rig *rig = create_rig();
        uint32_t locations[2];

        pt_code_table_expect_late(rig->process.code);
        for (int step = 0, taken = 0; step < 3; step++) {
            if (step == read_at) {
                declare(rig, "method", 5);
            } else {
                locations[taken] = sample(rig, taken ? 5 : 1);
                taken++;
            }
        }
        CHECK_TEXT(name_of(rig, locations[0]), "[maybe] method");
        CHECK_TEXT(name_of(rig, locations[1]), "method");
    }
}

TEST(a_correction_keeps_the_mark_where_it_was)
{
    struct rig *rig = create_rig();

    declare(rig, "meth", 5);

    uint32_t before = sample(rig, 1);
    uint32_t after = sample(rig, 6);
    declare(rig, "method", 5);
    CHECK_TEXT(name_of(rig, before), "[maybe] method");
    CHECK_TEXT(name_of(rig, after), "method");
}

TEST(an_announcement_without_a_time_counts_from_the_start)
{
    struct rig *rig = create_rig();
    uint32_t location = sample(rig, 1);

    declare(rig, "method", 0);
    CHECK_TEXT(name_of(rig, location), "method");
}

TEST(a_sample_that_either_method_could_own_has_no_name_and_a_note_says_why)
{
    struct rig *rig = create_rig();

    declare(rig, "old", 1);
    pt_code_table_declare(rig->process.code, &(struct pt_agent_code){ADDRESS, 16, 3 * PT_SECOND,
                                                                     .flags = PT_AGENT_CODE_UNSURE,
                                                                     .frame.name = "new"});
    declare(rig, "new", 5);
    CHECK_TEXT(name_of(rig, sample(rig, 2)), "old");
    CHECK_EQUAL(pt_profile_count(rig->target.profile, PT_TABLE_NOTES), 0);
    CHECK_CONTAINS(name_of(rig, sample(rig, 4)), "[anon]");
    CHECK_TEXT(name_of(rig, sample(rig, 6)), "new");
    REQUIRE(pt_profile_count(rig->target.profile, PT_TABLE_NOTES) == 1);
    CHECK_CONTAINS(pt_profile_note(rig->target.profile, 0)->text, "does not say when");
}

#define LONG_RUN_SECONDS 600

static struct rig *create_live_rig(void)
{
    struct rig *rig = create_rig();
    struct pt_profile *profile = rig->target.profile;

    pt_code_table_destroy(rig->process.code);
    rig->process.code = pt_code_table_create(profile, rig->target.locations, getpid());
    pt_code_table_expect_late(rig->process.code);
    pt_profile_set_bounds(profile, &(struct pt_bounds){1000, 1000, 1000, 9000, .takes_all = true});
    return rig;
}

/* Samples 1,024 addresses in each slice of time. Returns the location of the first sample, which a
 * context keeps. With @news, the runtime tells of other code all the while. */
static uint32_t run_for_long(struct rig *rig, bool news)
{
    struct pt_profile *profile = rig->target.profile;
    uint32_t first = sample(rig, 5);
    uint32_t context = pt_profile_intern_context(profile, PT_CONTEXT_ROOT, first);

    for (uint64_t second = 10; second <= LONG_RUN_SECONDS; second += 5) {
        if (news)
            pt_code_table_declare(rig->process.code,
                                  &(struct pt_agent_code){ADDRESS + 2048, 16, second * PT_SECOND,
                                                          .frame.name = "other"});
        sample(rig, second);
        for (uint64_t offset = 1; offset < 1024; offset++)
            pt_code_table_locate(rig->process.code, &rig->process.space, ADDRESS + offset);
        pt_profile_observe(profile, second * PT_SECOND);

        g_autofree struct pt_renumbering *renumbering = pt_profile_compact(profile);
        if (renumbering)
            context = pt_profile_restore_context(profile, renumbering, context);
    }
    return first;
}

TEST(a_live_run_forgets_old_sites_that_have_their_names)
{
    struct rig *rig = create_live_rig();

    pt_code_table_declare(rig->process.code,
                          &(struct pt_agent_code){ADDRESS, 1024, PT_SECOND, .frame.name = "all"});
    run_for_long(rig, true);
    CHECK(pt_profile_count(rig->target.profile, PT_TABLE_LOCATIONS) < 40000);
}

TEST(a_first_name_reaches_samples_of_any_age)
{
    struct rig *rig = create_live_rig();
    uint32_t first = run_for_long(rig, true);

    declare(rig, "late", LONG_RUN_SECONDS);
    CHECK_TEXT(name_of(rig, first), "[maybe] late");
}

TEST(news_that_a_runtime_holds_back_corrects_samples_of_any_age)
{
    struct rig *rig = create_live_rig();

    declare(rig, "replaced", 1);

    uint32_t first = run_for_long(rig, false);
    declare(rig, "late", 2);
    CHECK_TEXT(name_of(rig, first), "late");
}
