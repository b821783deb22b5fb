/* Records that no engine would write. */
#include <unistd.h>

#include "counters/signal/records.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

static struct pt_event *latest;

static void keep(struct pt_sink *sink, const struct pt_event *event)
{
    latest = pt_event_copy(event, check_defer(g_free, g_malloc(pt_event_size(event))));
}

static bool decodes(const void *bytes, size_t size)
{
    g_autofree void *exact = g_memdup2(bytes, size);
    struct pt_agent_message message = {
        .pid = getpid(), .tid = getpid(), .bytes = exact, .size = size};

    return pt_signal_decode(&(struct pt_signal_settings){0}, &message,
                            &(struct pt_sink){.emit = keep});
}

TEST(a_sample_must_be_whole_and_name_a_counter_that_exists)
{
    size_t size = sizeof(struct pt_signal_sample) + sizeof(struct pt_counter_value);
    g_autofree struct pt_signal_sample *sample = g_malloc0(size);

    sample->kind = PT_SIGNAL_SAMPLE;
    CHECK(!decodes(sample, size));
    sample->value_count = 1;
    CHECK(decodes(sample, size));
    for (size_t part = 0; part < size; part++)
        CHECK(!decodes(sample, part));
    sample->values[0].counter = 1;
    CHECK(!decodes(sample, size));
    sample->values[0] = (struct pt_counter_value){0, UINT64_MAX};
    CHECK(!decodes(sample, size));
}

TEST(unknown_kinds_and_problems_are_malformed)
{
    CHECK(!decodes((uint32_t[8]){99}, 32));
    CHECK(!decodes(&(struct pt_signal_trouble){PT_SIGNAL_TROUBLE, PT_SIGNAL_PROBLEMS, 0},
                   sizeof(struct pt_signal_trouble)));
}

TEST(a_mapping_is_only_hearsay)
{
    _Alignas(struct pt_signal_mapping) char record[] =
        "kind....headhash1000-2000 r-xp 0 0:0 1 /private";

    memcpy(record, &(uint32_t){PT_SIGNAL_MAPPING}, sizeof(uint32_t));
    REQUIRE(decodes(record, sizeof(record) - 1));
    CHECK(latest->mapping.is_hearsay);
}
