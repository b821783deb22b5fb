#include "tests/fuzz/rig.h"

#include "agents/jit/agent.h"
#include "agents/pthread/agent.h"
#include "src/base/clock.h"
#include "src/pipeline/pipeline.h"
#include "tests/fuzz/outputs.h"

uint64_t run_pipeline(struct pt_source *source, uint8_t output)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_pipeline *pipeline =
        pt_pipeline_create(profile, &(struct pt_pipeline_options){.rank = PT_NONE});

    pt_pipeline_add_agent(pipeline, &pt_pthread_agent, false);
    pt_pipeline_add_agent(pipeline, &pt_jit_agent, false);
    pt_pipeline_count_returns(pipeline, true);
    pt_pipeline_start(pipeline, &source, 1);
    pt_error_destroy(pt_pipeline_finish(pipeline));
    g_assert(pt_pipeline_await_names(pipeline, 60 * PT_SECOND));
    pt_pipeline_destroy(pipeline);
    return write_some_output(profile, output);
}
