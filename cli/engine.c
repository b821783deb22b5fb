#include "cli/engine.h"

#include <errno.h>

#include "counters/events/access_events.h"
#include "counters/events/branch_records.h"
#include "counters/perf/open_errors.h"
#include "counters/signal/plan.h"
#include "counters/signal/preload.h"
#include "src/base/text.h"

/* Its extension takes Ruby's stacks in the engine's signal handler. */
static bool launches_ruby_agent(const struct pt_options *options)
{
    return options->operand_count &&
           g_ptr_array_find_with_equal_func(options->agents, "ruby", g_str_equal, NULL);
}

bool pt_engine_is_signal(const struct pt_options *options)
{
    return options->return_counts || launches_ruby_agent(options) ||
           g_strcmp0(options->engine, "signal") == 0;
}

static struct pt_error *check_signal_suffices(const struct pt_options *options)
{
    if (!options->branches)
        return NULL;
    return pt_error_advise(pt_error_create("the signal engine takes no branch records"),
                           "leave out --branches, or use the kernel engine");
}

struct pt_error *pt_engine_check_usage(const struct pt_options *options)
{
    bool wants_kernel = g_strcmp0(options->engine, "kernel") == 0;

    if (options->engine && !wants_kernel && strcmp(options->engine, "signal") != 0)
        return pt_error_create("--engine takes kernel or signal, not '%s'", options->engine);
    if (wants_kernel && pt_engine_is_signal(options))
        return pt_error_advise(pt_error_create("%s needs the signal engine", options->return_counts
                                                                                 ? "--return-counts"
                                                                                 : "--agent ruby"),
                               "leave out --engine kernel");
    if (pt_engine_is_signal(options) && !options->operand_count)
        return pt_error_advise(
            pt_error_create("%s works only on a command that prof-top launches",
                            options->return_counts ? "--return-counts" : "the signal engine"),
            "write the command after --, in place of -p, -t, --cgroup or -a");
    return pt_engine_is_signal(options) ? check_signal_suffices(options) : NULL;
}

struct pt_error *pt_engine_refusal(const struct pt_options *options)
{
    return options->operand_count && !options->engine && !pt_engine_is_signal(options)
               ? pt_explain_access()
               : NULL;
}

struct pt_error *pt_engine_find_obstacle(const struct pt_options *options,
                                         const struct pt_error *refusal)
{
    g_autoptr(pt_plan) plan = NULL;
    struct pt_error *error = pt_signal_check_command(options->operands[0], false);

    error = error ?: check_signal_suffices(options) ?: pt_options_plan(options, &plan);
    return error ?: pt_signal_check_timer_suffices(plan, refusal);
}

struct pt_error *pt_engine_suggest_signal(const struct pt_options *options)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add(builder, program_invocation_name);
    if (*options->subcommand)
        g_strv_builder_add(builder, options->subcommand);
    g_strv_builder_add_many(builder, "--engine", "signal", NULL);
    g_strv_builder_addv(builder, (const char **)options->arguments);

    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *line = pt_text_command(words);
    return pt_error_advise(pt_error_create("%s was not run. " PT_SIGNAL_ENGINE_RISK ". To use it:",
                                           options->operands[0]),
                           "%s", line);
}

struct pt_error *pt_options_plan(const struct pt_options *options, struct pt_plan **plan)
{
    g_autofree char *events = g_strjoinv(",", (char **)options->events->pdata);

    return pt_plan_create(options->events->len ? events : NULL, plan);
}

struct pt_error *pt_engine_extend_plan(const struct pt_options *options, struct pt_plan *plan)
{
    if ((!options->data && !options->branches) || pt_engine_is_signal(options))
        return NULL;

    g_autoptr(pt_machine) machine = pt_machine_create("/sys");
    /* A period is meant for the user's own events: -c 1 suits page faults, but not loads. */
    uint64_t frequency = options->period ? PT_DEFAULT_FREQUENCY : 0;

    if (options->data)
        pt_plan_add_access_events(machine, plan, frequency);
    return options->branches ? pt_plan_add_branch_records(machine, plan, frequency) : NULL;
}
