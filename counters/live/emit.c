#include "counters/live/emit.h"

#include "src/base/clock.h"

static void pass_on(struct pt_sink *sink, const struct pt_event *event)
{
    struct pt_outlet *outlet = (struct pt_outlet *)sink;
    struct pt_event timely = *event;

    timely.time = MAX(event->time, outlet->horizon);
    if (outlet->reader)
        outlet->reader->emit(outlet->reader, &timely);
    else
        g_queue_push_tail(&outlet->kept, pt_event_copy(&timely, g_malloc(pt_event_size(event))));
}

static void settle(struct pt_sink *sink)
{
    struct pt_sink *reader = ((struct pt_outlet *)sink)->reader;

    if (reader && reader->settle)
        reader->settle(reader);
}

void pt_outlet_init(struct pt_outlet *outlet)
{
    *outlet = (struct pt_outlet){.sink = {pass_on, settle}, .horizon = pt_now()};
}

void pt_outlet_deinit(struct pt_outlet *outlet)
{
    g_queue_clear_full(&outlet->kept, g_free);
}

void pt_outlet_connect(struct pt_outlet *outlet, struct pt_sink *reader)
{
    outlet->reader = reader;
    while (reader && !g_queue_is_empty(&outlet->kept)) {
        g_autofree struct pt_event *event = g_queue_pop_head(&outlet->kept);

        reader->emit(reader, event);
    }
}

void pt_emit_fact(struct pt_sink *sink, const char *key, const char *value)
{
    sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_FACT, .fact = {key, value}});
}

void pt_emit_note(struct pt_sink *sink, enum pt_note_level level, const char *remedy,
                  const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_NOTE, .note = {level, text, remedy}});
}
