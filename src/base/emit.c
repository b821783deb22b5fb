#include "src/base/emit.h"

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
