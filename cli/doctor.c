/* prof-top doctor: says what works on this machine. */
#include <stdlib.h>

#include "agents/jruby/agent.h"
#include "cli/check_counters.h"
#include "cli/commands.h"
#include "cli/doctor_output.h"
#include "counters/perf/overflow/program.h"
#include "counters/signal/source.h"
#include "src/process/downloader.h"

/* The parts that prof-top can do without. */
static const struct {
    const char *name;
    struct pt_error *(*probe)(void);
    const char *benefit;
} extras[] = {
    {"signal engine", pt_signal_source_probe,
     "a launched command can be sampled even without perf events"},
    {"BPF", pt_overflow_program_probe,
     "stacks at blocking, lock holders and deep stacks can be had"},
    {"JRuby", pt_jruby_probe, "calls can be counted"},
    {"debuginfod", pt_downloader_probe,
     "debug information is downloaded if DEBUGINFOD_URLS is set"},
};

static void check_extras(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++) {
        g_autoptr(pt_error) error = extras[i].probe();

        pt_print_finding(error ? PT_VERDICT_LIMITED : PT_VERDICT_OK, extras[i].name,
                         error ? error->cause : extras[i].benefit);
        if (error)
            pt_print_detail("%s", error->remedy);
    }
}

struct pt_error *pt_command_doctor(struct pt_options *options, int *status)
{
    if (options->check_counters && options->pids->len)
        return pt_error_as_usage(
            pt_error_create("--check-counters runs workloads of its own, and takes no -p"));
    if (options->check_counters)
        return pt_check_counters(status);

    g_autoptr(GPtrArray) diagnoses =
        pt_diagnose_sampling((const uint32_t *)options->pids->data, options->pids->len);

    for (uint32_t i = 0; i < diagnoses->len; i++) {
        const struct pt_diagnosis *diagnosis = diagnoses->pdata[i];

        pt_print_finding(diagnosis->verdict, diagnosis->name, diagnosis->finding);
        if (diagnosis->remedy)
            pt_print_detail("%s", diagnosis->remedy);
        if (diagnosis->verdict == PT_VERDICT_FAILED)
            *status = EXIT_FAILURE;
    }
    check_extras();
    return NULL;
}
