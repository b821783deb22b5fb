/* A precise sample names the instruction of its event, while its stack is that of the interrupt,
 * which came later. The samples here are made by hand, of this program's own code. */
#include <unistd.h>

#include "counters/threads/mappings.h"
#include "src/pipeline/pipeline.h"
#include "src/report/report.h"
#include "tests/support/check.h"

#define OWN_FRAME __attribute__((noipa))

/* An address within each function. */
static uint64_t in_first, in_second, in_stranger, after_first, after_second;

static OWN_FRAME void find_place(uint64_t *place)
{
    *place = (uint64_t)__builtin_return_address(0);
}

static OWN_FRAME void first(void)
{
    find_place(&in_first);
    after_first = (uint64_t)__builtin_return_address(0);
}

static OWN_FRAME void second(void)
{
    find_place(&in_second);
    after_second = (uint64_t)__builtin_return_address(0);
}

static OWN_FRAME void stranger(void)
{
    find_place(&in_stranger);
    __asm__ volatile("nop");
}

static OWN_FRAME void caller(void)
{
    first();
    second();
    __asm__ volatile("nop");
}

struct one_sample {
    struct pt_source source;
    struct pt_sample_event sample;
};

static struct pt_error *read_sample(struct pt_source *source, struct pt_sink *sink,
                                    uint64_t *horizon)
{
    struct pt_event event = {.kind = PT_EVENT_SAMPLE, .time = 2, .pid = getpid(), .tid = getpid()};

    sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_COUNTER, .counter.name = "cycles"});
    pt_emit_mappings(getpid(), 1, false, &(uint64_t){0}, sink);
    event.sample = ((struct one_sample *)source)->sample;
    sink->emit(sink, &event);
    *horizon = PT_TIME_END;
    return NULL;
}

static void keep(struct pt_source *source)
{
}

/* The folded stack of an event at @event_pc, whose interrupt found @leaf called from @above. */
static const char *stack_of(uint64_t event_pc, uint64_t leaf, uint64_t above)
{
    struct one_sample made = {
        {.live = true, .read = read_sample, .destroy = keep},
        {.values = &(struct pt_counter_value){.value = 1},
         .value_count = 1,
         .ip = event_pc,
         .interrupt_pc = leaf,
         .starts_at_interrupt = true,
         .user_chain = (uint64_t[]){leaf, above},
         .user_depth = above ? 2 : 1},
    };
    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_pipeline *pipeline =
        pt_pipeline_create(profile, &(struct pt_pipeline_options){.live = true, .rank = PT_NONE});
    const struct pt_report_format *folded;
    char *output = NULL;
    size_t size;
    FILE *stream = open_memstream(&output, &size);

    pt_pipeline_start(pipeline, &(struct pt_source *){&made.source}, 1);
    REQUIRE_OK(pt_pipeline_finish(pipeline));
    CHECK(pt_pipeline_await_names(pipeline, 60 * PT_SECOND));
    pt_pipeline_destroy(pipeline);
    REQUIRE_OK(pt_report_find_format("folded", &folded));
    REQUIRE_OK(pt_report_write(folded, profile, &PT_REPORT_DEFAULTS, stream));
    fclose(stream);
    check_defer(free, output);
    /* These chains have no root. */
    return g_str_has_prefix(output, "[truncated];") ? strchr(output, ';') + 1 : output;
}

TEST(calls_made_since_the_event_are_left_out)
{
    caller();
    CHECK_TEXT(stack_of(after_first, in_second, after_second), "caller 1\n");
}

TEST(a_function_that_has_returned_goes_under_its_caller)
{
    caller();
#ifdef __x86_64__
    CHECK_TEXT(stack_of(in_first, after_first, 0), "caller;first 1\n");
    CHECK_TEXT(stack_of(in_first, in_second, after_second), "caller;first 1\n");
#else
    CHECK_TEXT(stack_of(in_first, in_second, after_second), "first 1\n");
#endif
}

TEST(a_function_that_fits_nowhere_gets_no_caller)
{
    caller();
    stranger();
    CHECK_TEXT(stack_of(in_stranger, in_second, after_second), "stranger 1\n");
}
