/* Real overflows, from the kernel's records down to the line and the instruction. */
#include "src/annotate/annotation.h"
#include "src/pipeline/pipeline.h"
#include "tests/counters/perf_data/craft.h"
#include "tests/counters/perf_data/reading.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define TOUCHES 5000 /* pages that the workload faults in, and writes to its watched variable */
#define PERIOD 10
enum {
    WRITES,
    FAULTS
};

static struct pt_profile *load(const char *path)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
    struct pt_source *source;

    REQUIRE_OK(pt_perf_data_open(path, &source));

    struct pt_pipeline *pipeline =
        check_defer((GDestroyNotify)pt_pipeline_destroy,
                    pt_pipeline_create(profile, &(struct pt_pipeline_options){.rank = PT_NONE}));
    pt_pipeline_start(pipeline, &source, 1);
    REQUIRE_OK(pt_pipeline_finish(pipeline));
    REQUIRE(pt_pipeline_await_names(pipeline, 60 * PT_SECOND));
    return profile;
}

static uint32_t find_function(const struct pt_profile *profile, const char *name)
{
    uint32_t id = pt_profile_count(profile, PT_TABLE_FUNCTIONS) - 1;

    while (id && strcmp(pt_profile_function(profile, id)->name, name) != 0)
        id--;
    REQUIRE_THAT(id, "no function is named %s", name);
    return id;
}

/* One instruction, a store, has all of the function's @metric, and lies on the line @code. */
static void check_culprit(const struct pt_annotation *annotation, uint32_t metric, const char *code)
{
    const struct pt_annotated_instruction *culprit = annotation->instructions;
    const struct pt_annotated_instruction *end = culprit + annotation->instruction_count;

    while (culprit < end && culprit->self[metric].sum != annotation->self[metric].sum)
        culprit++;
    REQUIRE(culprit < end && culprit->text && culprit->line != PT_NONE);
    /* Each thread leaves part of a period over on each CPU that it ran on. */
    CHECK_NEAR(culprit->self[metric].sum, TOUCHES, 2 * PERIOD * g_get_num_processors());
    CHECK_THAT(g_regex_match_simple("^(mov .*\\].*,|str)", culprit->text, 0, 0), "%s",
               culprit->text);
    CHECK_CONTAINS(annotation->lines[culprit->line].text, code);
    CHECK_EQUAL(annotation->lines[culprit->line].self[metric].sum, culprit->self[metric].sum);
}

TEST(a_breakpoint_and_page_faults_reach_their_very_instructions)
{
    const char *symbol =
        output_of(text("nm %s | grep watched", built("tests/counters/perf_data/perf_workload")));
    const char *breakpoint = text("mem:0x%.16s:w:u", symbol);

    if (child_run(ARGV(needed_program("perf"), "stat", "-e", breakpoint, "true"), NULL)->status)
        check_skip("breakpoints do not open here");

    const struct pt_profile *profile =
        load(perf_record(text("-e %s -e page-faults:u -c %d", breakpoint, PERIOD)));
    g_autoptr(pt_annotator) annotator = pt_annotator_create();
    g_autoptr(pt_annotation) touch =
        pt_annotation_create(profile, &PT_FILTER_ALL, find_function(profile, "touch"));

    pt_annotator_complete(annotator, touch);
    check_culprit(touch, WRITES, "watched = index;");
    check_culprit(touch, FAULTS, "memory[index * page] = 1;");
    for (uint32_t index = 0; index < touch->note_count; index++)
        CHECK_THAT(!strstr(touch->notes[index].text, "instructions late"), "%s",
                   touch->notes[index].text);
}

static bool gets_kernel_frames(uint16_t mode, uint64_t ip)
{
    GByteArray *file = make_pipe();
    const char *path = scratch("precise.data");

    put_attr(file,
             (struct perf_event_attr){.sample_period = 1,
                                      .precise_ip = 2,
                                      .sample_type =
                                          PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_CALLCHAIN},
             1);
    put_record(file, PERF_RECORD_SAMPLE, mode | PERF_RECORD_MISC_EXACT_IP,
               WORDS(ip, PAIR(7, 7), 2, PERF_CONTEXT_KERNEL, 0xffffffff81000000));
    REQUIRE(g_file_set_contents(path, (char *)file->data, file->len, NULL));

    const struct pt_profile *profile = load(path);
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_IMAGES); id++)
        if (pt_profile_image(profile, id)->kind == PT_MODULE_KERNEL)
            return true;
    return false;
}

TEST(a_precise_sample_of_user_code_is_not_charged_to_the_kernel_that_it_skidded_into)
{
    CHECK(gets_kernel_frames(PERF_RECORD_MISC_KERNEL, 0xffffffff81000000));
    CHECK(!gets_kernel_frames(PERF_RECORD_MISC_USER, 0x401000));
}
