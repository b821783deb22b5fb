#include "agents/jit/sink.h"

#define LONGEST_TRAMPOLINE 32

void pt_jit_warn(struct pt_jit_sink *sink, const char *remedy, const char *format, ...)
{
    va_list arguments;

    if (sink->warned)
        return;
    sink->warned = true;
    va_start(arguments, format);
    g_autofree char *fault = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *text = g_strconcat(sink->path, " ", fault, NULL);
    sink->host->note(sink->host, true, text, remedy);
}

static bool is_unsure(const struct pt_jit_sink *sink, uint64_t time)
{
    return sink->unsure_from && time >= sink->unsure_from;
}

void pt_jit_declare(const struct pt_jit_sink *sink, struct pt_agent_code code)
{
    if (code.size <= LONGEST_TRAMPOLINE && g_str_has_prefix(code.frame.name, "py::"))
        code.flags |= PT_AGENT_CODE_TRAMPOLINE;
    if (is_unsure(sink, code.time))
        code.flags |= PT_AGENT_CODE_UNSURE;
    sink->host->declare_code(sink->host, sink->process, &code);
}

void pt_jit_move(const struct pt_jit_sink *sink, uint64_t from, uint64_t to, uint64_t size,
                 uint64_t time)
{
    sink->host->move_code(sink->host, sink->process, from, to, time);

    /* Neither place keeps a name if the move may not have happened. */
    if (is_unsure(sink, time))
        pt_jit_declare(sink, (struct pt_agent_code){to, size, time, .frame.name = "[moved code]"});
}
