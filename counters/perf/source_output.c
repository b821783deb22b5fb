#include "counters/perf/source_output.h"

#include "src/base/clock.h"

static void pass_on(struct pt_sink *sink, const struct pt_event *event)
{
    struct pt_source_output *output = (struct pt_source_output *)sink;
    struct pt_event timely = *event;

    timely.time = MAX(event->time, output->horizon);
    if (output->reader)
        output->reader->emit(output->reader, &timely);
    else
        g_queue_push_tail(&output->kept, pt_event_copy(&timely, g_malloc(pt_event_size(event))));
}

static void settle(struct pt_sink *sink)
{
    struct pt_sink *reader = ((struct pt_source_output *)sink)->reader;

    if (reader && reader->settle)
        reader->settle(reader);
}

void pt_source_output_init(struct pt_source_output *output)
{
    *output = (struct pt_source_output){.sink = {pass_on, settle}, .horizon = pt_now()};
}

void pt_source_output_deinit(struct pt_source_output *output)
{
    g_queue_clear_full(&output->kept, g_free);
}

void pt_source_output_connect(struct pt_source_output *output, struct pt_sink *reader)
{
    output->reader = reader;
    while (reader && !g_queue_is_empty(&output->kept)) {
        g_autofree struct pt_event *event = g_queue_pop_head(&output->kept);

        reader->emit(reader, event);
    }
}
