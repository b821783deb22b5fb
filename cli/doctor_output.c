#include "cli/doctor_output.h"

#include <stdio.h>

#include "src/base/text.h"

static void print_line(const char *verdict, const char *name, const char *text)
{
    g_autofree char *printable = pt_text_printable(text);

    printf("%-7s  %-17s  %s\n", verdict, name, printable);
}

void pt_print_finding(enum pt_verdict verdict, const char *name, const char *text)
{
    static const char *const verdicts[] = {
        [PT_VERDICT_OK] = "ok", [PT_VERDICT_LIMITED] = "limited", [PT_VERDICT_FAILED] = "FAILED"};

    print_line(verdicts[verdict], name, text);
}

void pt_print_detail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    print_line("", "", text);
}
