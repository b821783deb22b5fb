#include <stdio.h>
#include <stdlib.h>

#include "agents/jruby/agent.h"
#include "cli/commands.h"
#include "cli/engine.h"
#include "counters/live/checks.h"
#include "src/base/text.h"
#include "src/bpf/support.h"

static void print_line(const char *verdict, const char *name, const char *text)
{
    g_autofree char *printable = pt_text_printable(text);

    printf("%-7s  %-17s  %s\n", verdict, name, printable);
}

static void check_bpf(void)
{
    g_autoptr(pt_error) error = pt_bpf_probe();

    if (error) {
        print_line("limited", "BPF", error->cause);
        print_line("", "", error->remedy);
    } else {
        print_line("ok", "BPF", "stacks at blocking, lock holders and deep stacks can be had");
    }
}

static void check_jruby(void)
{
    g_autoptr(pt_error) error = pt_jruby_probe();

    print_line(error ? "limited" : "ok", "JRuby", error ? error->cause : "calls can be counted");
    if (error)
        print_line("", "", error->remedy);
}

static void check_signal_engine(void)
{
    g_autoptr(pt_error) error = pt_engine_probe_signal();

    print_line(error ? "limited" : "ok", "signal engine",
               error ? error->cause : "a launched command can be sampled even without perf events");
    if (error)
        print_line("", "", error->remedy);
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
    check_signal_engine();
    check_bpf();
    check_jruby();
    return NULL;
}
