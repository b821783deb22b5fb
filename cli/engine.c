#include "cli/engine.h"

#include <errno.h>

#include "counters/perf/active_counters.h"
#include "counters/perf/open_errors.h"
#include "counters/signal/programs.h"
#include "counters/signal/signal_feed.h"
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
            "write the command after --, in place of -p, -t or -a");
    return NULL;
}

static bool same_cpus(const struct pt_encoding *a, const struct pt_encoding *b)
{
    return !a->cpus || !b->cpus || !a->cpus->len || !b->cpus->len ||
           g_array_index(a->cpus, uint32_t, 0) == g_array_index(b->cpus, uint32_t, 0);
}

static void add_event(GArray *events, const struct pt_active_counter *active,
                      const struct pt_encoding *encoding,
                      const struct pt_active_counter *timekeeper)
{
    struct pt_signal_event event = {
        .attr = encoding->attr,
        .counter = active->number,
        .follows = active->leader != active,
        .reads_group = pt_active_counter_reads_group(active),
        .keeps_time = active == timekeeper,
        .is_hardware = pt_active_counter_is_hardware(active),
        .scales = pt_active_counter_is_hardware(active) && !encoding->cpus,
        .gives_data_address = active->counter->gives_data_address,
    };

    event.attr.freq = active->frequency != 0;
    event.attr.sample_period = active->frequency ?: active->period;
    if (pt_active_counter_is_read(active))
        event.attr.precise_ip = 0;
    g_array_append_val(events, event);
}

/* A hybrid CPU gets the group once for each kind of core. */
static void add_group(GArray *events, const GPtrArray *counters,
                      const struct pt_active_counter *leader,
                      const struct pt_active_counter *timekeeper)
{
    for (guint kind = 0; kind < leader->counter->encodings->len; kind++) {
        const struct pt_encoding *leading =
            &g_array_index(leader->counter->encodings, struct pt_encoding, kind);

        add_event(events, leader, leading, timekeeper);
        for (guint i = 0; i < counters->len; i++) {
            const struct pt_active_counter *member = counters->pdata[i];
            const GArray *encodings = member->counter->encodings;

            for (guint k = 0; member != leader && member->leader == leader && k < encodings->len;
                 k++) {
                if (same_cpus(leading, &g_array_index(encodings, struct pt_encoding, k)))
                    add_event(events, member, &g_array_index(encodings, struct pt_encoding, k),
                              timekeeper);
            }
        }
    }
}

static struct pt_error *list_events(const GPtrArray *counters, struct pt_signal_settings *settings)
{
    g_autoptr(GArray) events = g_array_new(false, false, sizeof(struct pt_signal_event));
    const struct pt_active_counter *timekeeper = pt_active_counters_find_timekeeper(counters);

    for (guint i = 0; i < counters->len; i++) {
        const struct pt_active_counter *active = counters->pdata[i];

        if (active->leader == active)
            add_group(events, counters, active, timekeeper);
    }
    if (events->len > PT_SIGNAL_MAX_EVENTS)
        return pt_error_advise(
            pt_error_create("the signal engine samples at most %d events", PT_SIGNAL_MAX_EVENTS),
            "name fewer, or use --engine kernel");
    settings->event_count = events->len;
    memcpy(settings->events, events->data, events->len * sizeof(*settings->events));
    return NULL;
}

static struct pt_error *set_up(const struct pt_options *options, struct pt_plan *plan,
                               const struct pt_error *refusal, struct pt_signal_setup *setup)
{
    struct pt_sampler_options rates = {.frequency = options->frequency, .period = options->period};
    struct pt_signal_settings settings = {0};
    struct pt_error *error = pt_relay_create(&rates, plan, refusal, &setup->relay);

    if (!error && !refusal)
        error = list_events(pt_relay_channels(setup->relay), &settings);
    if (error)
        return error;
    settings.timer_period = pt_relay_timer_period(setup->relay);
    return pt_signal_feed_create(&settings, options->return_counts, &setup->environment,
                                 &setup->feed);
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
    struct pt_plan *plan = NULL;
    struct pt_relay *relay = NULL;
    struct pt_error *error = pt_signal_check_command(options->operands[0], false);

    error = error ?: pt_options_plan(options, &plan);
    error = error ?: pt_relay_create(&(struct pt_sampler_options){0}, plan, refusal, &relay);
    pt_relay_destroy(relay);
    return error;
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

struct pt_error *pt_engine_choose(const struct pt_options *options, char *const *environment,
                                  struct pt_plan **plan, struct pt_signal_setup *setup)
{
    if (!pt_engine_is_signal(options))
        return NULL;

    struct pt_error *error = pt_signal_check_command(options->operands[0], options->return_counts);
    if (error)
        return error;

    g_autoptr(pt_error) refusal = pt_explain_access();
    setup->environment = g_strdupv((char **)environment);
    return set_up(options, g_steal_pointer(plan), refusal, setup);
}

struct pt_source *pt_signal_setup_start(struct pt_signal_setup *setup,
                                        const struct pt_sampler_options *sampling)
{
    return pt_relay_start(g_steal_pointer(&setup->relay), sampling, g_steal_pointer(&setup->feed));
}

void pt_signal_setup_deinit(struct pt_signal_setup *setup)
{
    pt_relay_destroy(setup->relay);
    if (setup->feed)
        setup->feed->destroy(setup->feed);
    g_strfreev(setup->environment);
}

struct pt_error *pt_engine_probe_signal(void)
{
    g_auto(pt_signal_setup) trial = {0};

    return pt_signal_feed_create(&(struct pt_signal_settings){0}, false, &trial.environment,
                                 &trial.feed);
}
