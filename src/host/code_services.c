/* Services about code that is generated at run time. */
#include "src/host/hosted_agent.h"

#include "src/jitcode/table.h"

static struct pt_code_table *table_of(struct pt_agent_host *services,
                                      struct pt_agent_process *process)
{
    struct pt_code_table *table = pt_code_table_of(pt_target_of(services), pt_process_of(process));

    pt_code_table_advance(table, pt_hosted_of(services)->host->time);
    return table;
}

static void declare_code(struct pt_agent_host *services, struct pt_agent_process *process,
                         const struct pt_agent_code *code)
{
    pt_code_table_declare(table_of(services, process), code);
}

static void retire_code(struct pt_agent_host *services, struct pt_agent_process *process,
                        uint64_t key, uint64_t time)
{
    pt_code_table_retire(table_of(services, process), key, time);
}

static void move_code(struct pt_agent_host *services, struct pt_agent_process *process,
                      uint64_t from, uint64_t to, uint64_t time)
{
    pt_code_table_move(table_of(services, process), from, to, time);
}

static void patch_code(struct pt_agent_host *services, struct pt_agent_process *process,
                       uint64_t start, const void *bytes, uint64_t size, uint64_t time)
{
    pt_code_table_patch(table_of(services, process), start, bytes, size, time);
}

static void expect_late_code(struct pt_agent_host *services, struct pt_agent_process *process)
{
    pt_code_table_expect_late(table_of(services, process));
}

static enum pt_agent_frame_kind kind_of(const struct pt_function *function,
                                        const struct pt_image *image)
{
    if (image->kind == PT_MODULE_ANONYMOUS)
        return function->flags & PT_FUNCTION_UNNAMED ? PT_AGENT_FRAME_ANONYMOUS
                                                     : PT_AGENT_FRAME_DECLARED;
    return image->kind == PT_MODULE_LOGICAL ? PT_AGENT_FRAME_LOGICAL : PT_AGENT_FRAME_OTHER;
}

static pt_agent_context_id inspect_context(struct pt_agent_host *services, pt_agent_context_id id,
                                           const char **name, enum pt_agent_frame_kind *kind)
{
    struct pt_profile *profile = pt_target_of(services)->profile;
    uint32_t context;

    if (!pt_hosted_take_context(pt_hosted_of(services), id, &context))
        context = PT_CONTEXT_ROOT;
    pt_profile_lock(profile);
    const struct pt_context *row = pt_profile_context(profile, context);
    const struct pt_frame *frames;
    pt_profile_frames(profile, row->location, &frames);

    const struct pt_function *function = pt_profile_function(profile, frames->function);
    uint32_t caller = row->parent;
    pt_profile_keep_function(profile, frames->function);
    *name = function->name;
    *kind = kind_of(function, pt_profile_image(profile, function->image));
    pt_profile_unlock(profile);
    return pt_host_show_context(pt_hosted_of(services)->host, caller);
}

void pt_offer_code_services(struct pt_agent_host *services)
{
    services->declare_code = declare_code;
    services->retire_code = retire_code;
    services->move_code = move_code;
    services->patch_code = patch_code;
    services->expect_late_code = expect_late_code;
    services->inspect_context = inspect_context;
}
