/* Services that add to the profile. Ids from an agent are checked, so that its mistake cannot
 * spoil the profile. */
#include "src/host/hosted_agent.h"

#include "src/profile/common_frames.h"

static struct pt_frame describe(struct pt_profile *profile, const struct pt_agent_frame *frame)
{
    struct pt_image image = {.kind = PT_MODULE_LOGICAL, .name = frame->module};
    struct pt_function function = {.image = pt_profile_intern_image(profile, &image),
                                   .flags = frame->glue ? PT_FUNCTION_GLUE : 0,
                                   .name = frame->name,
                                   .signature = frame->signature};

    return (struct pt_frame){pt_profile_intern_function(profile, &function), frame->line,
                             frame->file};
}

static uint32_t intern_logical(struct pt_profile *profile, const struct pt_agent_frame *frame)
{
    struct pt_frame row = describe(profile, frame);

    return pt_profile_intern_logical(profile, &row);
}

static pt_agent_frame_id intern_frame(struct pt_agent_host *services,
                                      const struct pt_agent_frame *frame)
{
    struct pt_profile *profile = pt_target_of(services)->profile;

    if (!frame->name) {
        services->fail(services, "it gave a frame without a name", NULL);
        return 0;
    }
    pt_profile_lock(profile);
    uint32_t location = frame->module ? intern_logical(profile, frame)
                                      : pt_profile_intern_marker(profile, frame->name);
    pt_profile_unlock(profile);
    return location;
}

/* Its address is random, so that it stays apart when recordings are merged. */
static pt_agent_frame_id reserve_frame(struct pt_agent_host *services, const char *module)
{
    struct pt_profile *profile = pt_target_of(services)->profile;
    struct pt_image image = {.kind = PT_MODULE_LOGICAL, .name = module};

    pt_profile_lock(profile);
    uint32_t location =
        pt_profile_intern_location(profile, pt_profile_intern_image(profile, &image),
                                   (uint64_t)g_random_int() << 32 | g_random_int(), 0);
    pt_profile_unlock(profile);
    return location;
}

static void name_frame(struct pt_agent_host *services, pt_agent_frame_id reserved,
                       const struct pt_agent_frame *frame)
{
    struct pt_profile *profile = pt_target_of(services)->profile;

    if (!pt_hosted_has_row(pt_hosted_of(services), PT_TABLE_LOCATIONS, reserved))
        return;
    pt_profile_lock(profile);
    if (!pt_profile_location(profile, reserved)->frame_count) {
        struct pt_frame row = describe(profile, frame);

        pt_profile_name_location(profile, reserved, &row, 1);
    }
    pt_profile_unlock(profile);
}

static pt_agent_context_id extend_context(struct pt_agent_host *services,
                                          pt_agent_context_id caller, pt_agent_frame_id frame)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    struct pt_profile *profile = pt_target_of(services)->profile;
    uint32_t context;

    if (!pt_hosted_take_context(hosted, caller, &context) ||
        !pt_hosted_has_row(hosted, PT_TABLE_LOCATIONS, frame))
        return PT_CONTEXT_ROOT;
    pt_profile_lock(profile);
    if (frame)
        context = pt_profile_intern_context(profile, context, frame);
    pt_profile_unlock(profile);
    return pt_host_show_context(hosted->host, context);
}

static pt_agent_context_id either_context(struct pt_agent_host *services, pt_agent_context_id first,
                                          pt_agent_context_id second)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    struct pt_profile *profile = pt_target_of(services)->profile;
    uint32_t left;
    uint32_t right;

    if (!first || !second || first == second)
        return first ?: second;
    if (!pt_hosted_take_context(hosted, first, &left) ||
        !pt_hosted_take_context(hosted, second, &right))
        return PT_CONTEXT_ROOT;
    pt_profile_lock(profile);
    uint32_t merged = pt_common_frames(profile, left, right);
    pt_profile_unlock(profile);
    return pt_host_show_context(hosted->host, merged);
}

static pt_agent_datum_id intern_datum(struct pt_agent_host *services,
                                      const struct pt_agent_process *process, uint64_t address,
                                      const char *kind)
{
    return pt_locations_object(pt_target_of(services)->locations, &pt_process_of(process)->space,
                               address, kind);
}

static pt_agent_metric_id add_metric(struct pt_agent_host *services, const char *name,
                                     enum pt_agent_unit unit)
{
    GArray *metrics = pt_hosted_of(services)->metrics;
    struct pt_metric metric = {.name = name,
                               .kind = PT_METRIC_AGENT,
                               .unit = unit == PT_AGENT_NANOSECONDS ? PT_UNIT_NANOSECONDS
                                                                    : PT_UNIT_COUNT,
                               .spread = unit == PT_AGENT_NANOSECONDS};

    for (uint32_t id = 0; id < metrics->len; id++) {
        if (strcmp(g_array_index(metrics, struct pt_hosted_metric, id).name, name) == 0)
            return id;
    }
    pt_row_writer_add_metric(pt_target_of(services)->rows, &metric);
    g_array_append_vals(metrics, &(struct pt_hosted_metric){g_strdup(name), PT_NONE}, 1);
    return metrics->len - 1;
}

static void emit(struct pt_agent_host *services, struct pt_agent_thread *thread,
                 const struct pt_agent_value *value)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    struct pt_row_writer *rows = pt_target_of(services)->rows;
    uint32_t context;

    if (value->metric >= hosted->metrics->len)
        services->fail(services, "it used a metric that it did not add", NULL);
    if (hosted->failed || !pt_hosted_take_context(hosted, value->context, &context) ||
        (value->datum && !pt_hosted_has_row(hosted, PT_TABLE_DATA, value->datum)))
        return;

    struct pt_hosted_metric *metric =
        &g_array_index(hosted->metrics, struct pt_hosted_metric, value->metric);
    if (metric->id == PT_NONE)
        metric->id = pt_row_writer_agent_metric(rows, metric->name);

    struct pt_sample row = {value->time ?: hosted->host->time,
                            value->value,
                            value->length,
                            .count = 1,
                            .metric = metric->id,
                            .context = context,
                            .datum = value->datum};
    pt_row_writer_append(rows, PT_LOG_SAMPLES, pt_task_of(thread), row);
}

void pt_offer_profile_services(struct pt_agent_host *services)
{
    services->intern_frame = intern_frame;
    services->reserve_frame = reserve_frame;
    services->name_frame = name_frame;
    services->extend_context = extend_context;
    services->either_context = either_context;
    services->intern_datum = intern_datum;
    services->add_metric = add_metric;
    services->emit = emit;
}
