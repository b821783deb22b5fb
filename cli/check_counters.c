#include "cli/check_counters.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "cli/await_end.h"
#include "cli/doctor_output.h"
#include "cli/ending.h"
#include "counters/check/judgement.h"
#include "counters/perf/open_errors.h"
#include "src/os/cpus.h"
#include "src/profile/rows.h"
#include "src/profile/totals.h"

#define NAMES_PATIENCE (30 * PT_SECOND)

static const struct counter_check {
    const char *set; /* NULL for the default */
    const struct pt_workload_kind *workload;
} trials[] = {
    {NULL, &pt_workload_ipc},          {"cache", &pt_workload_memory},
    {"branch", &pt_workload_branches}, {"tlb", &pt_workload_memory},
    {"memory", &pt_workload_memory},
};

struct score {
    unsigned right;
    unsigned wrong;
    int ending_signal;
};

static void print_machine(void)
{
    static const char *const keys[] = {"model name", "vendor_id",   "cpu family",
                                       "model\t",    "stepping",    "CPU implementer",
                                       "CPU part",   "CPU revision"};
    g_autofree char *cpuinfo = NULL;
    struct utsname names;

    g_file_get_contents("/proc/cpuinfo", &cpuinfo, NULL, NULL);
    for (size_t i = 0; cpuinfo && i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *value = pt_cpuinfo_value(cpuinfo, keys[i]);

        if (value)
            printf("%-16.*s %s\n", (int)strcspn(keys[i], "\t"), keys[i], value);
    }
    uname(&names);
    printf("%-16s %s %s %s\n", "kernel", names.release, names.machine, names.version);
    printf("%-16s %s\n", "prof-top", PT_VERSION);
}

static bool is_software(const struct pt_counter *counter)
{
    return pt_counter_attr(counter)->type == PERF_TYPE_SOFTWARE;
}

/* The caller frees it. */
static char *encodings_of(const struct pt_counter *counter)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < counter->encodings->len; i++) {
        const struct perf_event_attr *attr = &pt_counter_encoding(counter, i)->attr;

        g_string_append_printf(text, "%stype %u, config %#llx", i ? "; " : "", attr->type,
                               attr->config);
        if (attr->config1)
            g_string_append_printf(text, ", config1 %#llx", attr->config1);
    }
    return g_string_free(text, false);
}

static struct pt_measured measure(const struct pt_profile *profile, const struct pt_tree *tree,
                                  uint32_t metric)
{
    g_autoptr(pt_rows) functions = pt_rows_of_functions(tree);
    const struct pt_cell *whole = pt_tree_total(tree, 0);
    struct pt_quality quality;

    pt_quality_measure(profile, &PT_FILTER_ALL, &quality);

    double counted = pt_total_of(profile, &quality, whole, metric).value;
    struct pt_measured measured = {.coverage = counted ? (double)whole[metric].sum / counted : 0};
    for (const struct pt_row *row = functions->rows; row < functions->rows + functions->count;
         row++) {
        for (int part = 0; part < PT_WORKLOAD_PARTS; part++) {
            if (!g_str_equal(pt_profile_function(profile, row->id)->name,
                             PT_WORKLOAD_FUNCTIONS[part]))
                continue;
            measured.amounts[part] += (double)row->total[metric].sum;
            measured.samples += row->total[metric].samples;
        }
    }
    return measured;
}

static void print_figures(const struct pt_judgement *judgement, double coverage,
                          const char *first_part)
{
    pt_print_detail("total %s: %.3f %s (%g to %g), %.0f%% in samples",
                    judgement->total_is_right ? "right" : "WRONG", judgement->ratio,
                    judgement->is_clock_rate ? "GHz" : "of the known count", judgement->least_ratio,
                    judgement->most_ratio, 100 * coverage);
    if (isnan(judgement->share))
        pt_print_detail("place WRONG: neither function has a sample");
    else
        pt_print_detail("place %s: %.1f%% in %s (known %.1f%%)",
                        judgement->share_is_right ? "right" : "WRONG", 100 * judgement->share,
                        first_part, 100 * judgement->known_share);
}

static void judge_counters(const struct counter_check *trial, const struct pt_plan *plan,
                           const struct pt_profile *profile,
                           const struct pt_workload_answer *answer, struct score *score)
{
    g_autoptr(pt_tree) tree = pt_tree_create(profile, &PT_FILTER_ALL);

    for (guint i = 0; i < plan->counters->len; i++) {
        const struct pt_counter *counter = plan->counters->pdata[i];
        uint32_t metric = pt_profile_find_metric(profile, counter->name);
        g_autofree char *encodings = encodings_of(counter);

        if (is_software(counter))
            continue;

        struct pt_measured measured =
            metric == PT_NONE ? (struct pt_measured){0} : measure(profile, tree, metric);
        struct pt_judgement judgement = pt_judge(counter->name, &measured, answer);
        bool is_right = judgement.total_is_right && judgement.share_is_right;

        if (metric == PT_NONE || !judgement.is_known) {
            pt_print_finding(PT_VERDICT_LIMITED, counter->name, encodings);
            pt_print_detail("not checked: %s", metric == PT_NONE
                                                   ? "it does not open"
                                                   : "no workload has a known answer for it");
            continue;
        }
        pt_print_finding(is_right ? PT_VERDICT_OK : PT_VERDICT_FAILED, counter->name, encodings);
        print_figures(&judgement, measured.coverage, trial->workload->parts[0].name);
        score->right += is_right;
        score->wrong += !is_right;
    }
}

static void print_warnings(const struct pt_profile *profile)
{
    for (uint32_t id = 0; id < pt_profile_count(profile, PT_TABLE_NOTES); id++) {
        const struct pt_note *note = pt_profile_note(profile, id);

        if (note->level >= PT_NOTE_WARNING)
            pt_print_finding(PT_VERDICT_LIMITED, "warning", note->text);
    }
}

/* Just as `prof-top -p PID -e SET` would. */
static struct pt_error *sample_and_judge(const struct counter_check *trial,
                                         const struct pt_plan *plan, struct pt_options *options,
                                         struct score *score)
{
    g_autoptr(pt_workload) workload = NULL;
    struct pt_error *error = pt_workload_create(trial->workload, &workload);
    if (error)
        return error;

    g_auto(pt_run) run;
    g_array_append_vals(options->pids, &(uint32_t){pt_workload_pid(workload)}, 1);
    if (trial->set)
        g_ptr_array_add(options->events, (char *)trial->set);
    error = pt_run_start(&run, options, false);
    if (error)
        return error;

    struct pt_workload_answer answer;
    pt_workload_release(workload);
    error = pt_await_end(&run, NULL, NULL, &score->ending_signal);
    if (error || score->ending_signal)
        return error;
    error = pt_workload_finish(workload, &answer);
    if (error)
        return error;
    pt_pipeline_await_names(run.pipeline, NAMES_PATIENCE);
    pt_profile_lock(run.profile);
    judge_counters(trial, plan, run.profile, &answer, score);
    print_warnings(run.profile);
    pt_profile_unlock(run.profile);
    return NULL;
}

static bool has_hardware_event(const struct pt_plan *plan)
{
    for (guint i = 0; i < plan->counters->len; i++) {
        const struct pt_counter *counter = plan->counters->pdata[i];

        if (!is_software(counter) && !g_str_equal(counter->name, "instructions"))
            return true;
    }
    return false;
}

static struct pt_error *run_trial(const struct counter_check *trial, struct score *score)
{
    const struct pt_workload_part *parts = trial->workload->parts;
    g_autoptr(pt_plan) plan = NULL;
    g_autoptr(pt_error) lack = pt_plan_create(trial->set, &plan);

    printf("\n%s%s: %s and %s take turns\n", trial->set ? "-e " : "The default", trial->set ?: "",
           parts[0].name, parts[1].name);
    if (lack || !has_hardware_event(plan)) {
        pt_print_finding(PT_VERDICT_LIMITED, trial->set ?: "default",
                         "not checked: this CPU has none of its hardware events");
        return NULL;
    }
    for (guint i = 0; i < plan->notes->len; i++)
        pt_print_finding(PT_VERDICT_LIMITED, trial->set ?: "default", plan->notes->pdata[i]);
    fflush(stdout);

    struct pt_options options;
    pt_options_init(&options);
    struct pt_error *error = sample_and_judge(trial, plan, &options, score);
    pt_options_deinit(&options);
    return error;
}

static struct pt_error *check_for_pmu(void)
{
    g_autoptr(pt_plan) plan = NULL;
    struct pt_error *error = pt_explain_access() ?: pt_plan_create(NULL, &plan);

    if (error || has_hardware_event(plan))
        return error;
    return pt_error_advise(
        pt_error_create("this machine has no hardware counters (PMU) that can sample, so there is "
                        "nothing to check"),
        "in a virtual machine, turn its PMU on; without one, prof-top samples cpu-clock");
}

struct pt_error *pt_check_counters(int *status)
{
    struct score score = {0};

    print_machine();
    fflush(stdout);

    struct pt_error *error = check_for_pmu();
    for (size_t i = 0; !error && !score.ending_signal && i < G_N_ELEMENTS(trials); i++)
        error = run_trial(&trials[i], &score);
    if (error)
        return error;
    if (score.ending_signal) {
        *status = pt_ending_take_signal(score.ending_signal) ?: EXIT_FAILURE;
        return NULL;
    }
    printf("\n%u right, %u wrong.%s\n", score.right, score.wrong,
           score.wrong ? " Do not rely on the wrong ones, and please report all of this output."
                       : "");
    *status = score.wrong || !score.right ? EXIT_FAILURE : EXIT_SUCCESS;
    return NULL;
}
