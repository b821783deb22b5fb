#include <stdio.h>
#include <stdlib.h>

#include "agents/jruby/agent.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "counters/deep/program.h"
#include "counters/live/checks.h"
#include "src/base/text.h"
#include "src/process/downloader.h"

static void print_line(const char *verdict, const char *name, const char *text)
{
    g_autofree char *printable = pt_text_printable(text);

    printf("%-7s  %-17s  %s\n", verdict, name, printable);
}

/* The parts that prof-top can do without. */
static const struct {
    const char *name;
    struct pt_error *(*probe)(void);
    const char *benefit;
} extras[] = {
    {"signal engine", pt_engine_probe_signal,
     "a launched command can be sampled even without perf events"},
    {"BPF", pt_deep_program_probe, "stacks at blocking, lock holders and deep stacks can be had"},
    {"JRuby", pt_jruby_probe, "calls can be counted"},
    {"debuginfod", pt_downloader_probe,
     "debug information is downloaded if DEBUGINFOD_URLS is set"},
};

static void check_extras(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++) {
        g_autoptr(pt_error) error = extras[i].probe();

        print_line(error ? "limited" : "ok", extras[i].name,
                   error ? error->cause : extras[i].benefit);
        if (error)
            print_line("", "", error->remedy);
    }
}

struct pt_error *pt_command_doctor(struct pt_options *options, int *status)
{
    static const char *const verdicts[] = {
        [PT_VERDICT_OK] = "ok", [PT_VERDICT_LIMITED] = "limited", [PT_VERDICT_FAILED] = "FAILED"};
    g_autoptr(GPtrArray) checkups =
        pt_checks_run((const uint32_t *)options->pids->data, options->pids->len);

    for (uint32_t i = 0; i < checkups->len; i++) {
        const struct pt_checkup *checkup = checkups->pdata[i];

        print_line(verdicts[checkup->verdict], checkup->name, checkup->finding);
        if (checkup->remedy)
            print_line("", "", checkup->remedy);
        if (checkup->verdict == PT_VERDICT_FAILED)
            *status = EXIT_FAILURE;
    }
    check_extras();
    return NULL;
}
