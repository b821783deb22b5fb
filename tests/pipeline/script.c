#include "tests/pipeline/script.h"

#include "src/base/clock.h"
#include "tests/support/check.h"

static struct pt_error *read_script(struct pt_source *source, struct pt_sink *sink,
                                    uint64_t *horizon)
{
    const GArray *events = ((struct script *)source)->events;

    for (guint i = 0; i < events->len; i++)
        sink->emit(sink, &g_array_index(events, struct pt_event, i));
    *horizon = PT_TIME_END;
    return NULL;
}

static void destroy_script(struct pt_source *source)
{
    g_array_unref(((struct script *)source)->events);
    g_free(source);
}

void put(struct script *script, uint32_t pid, uint32_t tid, struct pt_event event)
{
    event.time = script->time += PT_MICROSECOND;
    event.pid = pid;
    event.tid = tid;
    g_array_append_val(script->events, event);
}

void name(struct script *script, uint32_t tid, const char *name)
{
    put(script, PID, tid, (struct pt_event){.kind = PT_EVENT_NAME, .name = name});
}

void run(struct script *script, uint32_t pid, uint32_t tid, int count,
         struct pt_sample_event sample)
{
    static const struct pt_counter_value value = {.value = PT_MILLISECOND};

    sample.values = &value;
    sample.value_count = 1;
    while (count--) {
        script->time += PT_MILLISECOND;
        put(script, pid, tid, (struct pt_event){.kind = PT_EVENT_SAMPLE, .sample = sample});
    }
}

struct script *begin(void)
{
    struct script *script = g_new(struct script, 1);

    *script = (struct script){{.read = read_script, .destroy = destroy_script},
                              g_array_new(false, false, sizeof(struct pt_event)),
                              .time = PT_SECOND};
    put(script, 0, 0,
        (struct pt_event){.kind = PT_EVENT_COUNTER,
                          .counter = {.name = "cpu-clock", .unit = PT_UNIT_NANOSECONDS}});
    name(script, PID, "app");
    return script;
}

struct pt_profile *play(struct script *script)
{
    struct pt_profile *profile =
        check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
    struct pt_pipeline *pipeline = pt_pipeline_create(
        profile, &(struct pt_pipeline_options){.keep_cpus = script->keep_cpus, .rank = PT_NONE});

    if (script->agent)
        pt_pipeline_add_agent(pipeline, script->agent, true);
    pt_pipeline_set_main_thread(pipeline, script->main_thread);
    pt_pipeline_start(pipeline, &(struct pt_source *){&script->source}, 1);
    REQUIRE_OK(pt_pipeline_finish(pipeline));
    pt_pipeline_destroy(pipeline);
    return profile;
}
