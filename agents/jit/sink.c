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

void pt_jit_declare(const struct pt_jit_sink *sink, struct pt_agent_code code)
{
    if (code.size <= LONGEST_TRAMPOLINE && g_str_has_prefix(code.frame.name, "py::"))
        code.flags |= PT_AGENT_CODE_TRAMPOLINE;
    sink->host->declare_code(sink->host, sink->process, &code);
}
