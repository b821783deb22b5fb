/* Lets agents step through the frames that they have claimed. */
#include "src/host/hosted_agent.h"

#include "src/unwind/arch.h"

#define MOST_STACK_SWITCHES 1024 /* so that every walk ends */

_Static_assert(PT_MAX_WORKERS <= PT_AGENT_MAX_WORKERS, "agents keep something for each");

static struct pt_hosted_walk *stepping_of(const struct pt_hosted_agent *hosted)
{
    return &pt_host_own_worker(hosted->host)->stepping[hosted->index];
}

static void show_cursor(struct pt_hosted_walk *stepping)
{
    const struct pt_cursor *cursor = &stepping->walk->cursor;
    struct pt_agent_walk *shown = &stepping->shown;

    shown->pc = cursor->pc;
    shown->sp = cursor->sp;
    shown->after_call = cursor->after_call;
    if (!pt_cursor_frame_pointer(cursor, &shown->frame_pointer))
        shown->frame_pointer = 0;
}

static void claim(struct pt_agent_host *services, struct pt_agent_process *process, uint64_t start,
                  uint64_t end)
{
    /* A space asks the module of any code that is replaced. */
    static struct pt_module no_file = {.kind = PT_MODULE_ANONYMOUS};

    pt_space_map(
        &((struct pt_process_handle *)process)->claims,
        &(struct pt_mapping){.start = start, .end = end, .module = &no_file, .executable = true});
}

static void share_walks(struct pt_agent_host *services, struct pt_agent_process *process,
                        enum pt_agent_sharing sharing)
{
    ((struct pt_process_handle *)process)->sharing = sharing;
}

/* NULL, and the agent is switched off, unless it is being asked about a stack. */
static struct pt_walk *walk_of(struct pt_agent_host *services)
{
    struct pt_walk *walk = stepping_of(pt_hosted_of(services))->walk;

    if (!walk)
        services->fail(services, "it used a service of step() outside step()", NULL);
    return walk;
}

static void push_frame(struct pt_agent_host *services, pt_agent_frame_id frame)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);

    if (walk_of(services) && frame && pt_hosted_has_row(hosted, PT_TABLE_LOCATIONS, frame))
        pt_walk_push_location(stepping_of(hosted)->walk, frame);
}

/* An agent knows only the depths that step() saw, which those before it may have moved. */
static uint32_t moved_depth(const struct pt_hosted_agent *hosted, uint32_t depth)
{
    const GArray *insertions = pt_host_own_worker(hosted->host)->insertions;
    uint32_t moved = MIN(depth, stepping_of(hosted)->walk->frame_count);

    for (uint32_t i = 0; i < stepping_of(hosted)->earlier_insertions; i++) {
        const struct pt_insertion *earlier = &g_array_index(insertions, struct pt_insertion, i);

        moved += earlier->depth <= depth ? earlier->count : 0;
    }
    return moved;
}

static void insert_frames(struct pt_agent_host *services, uint32_t depth,
                          const pt_agent_frame_id *frames, uint32_t count)
{
    struct pt_hosted_agent *hosted = pt_hosted_of(services);
    pt_agent_frame_id largest = 0;

    for (uint32_t i = 0; i < count; i++)
        largest = MAX(largest, frames[i] ?: PT_NONE);
    if (!walk_of(services) || !count || !pt_hosted_has_row(hosted, PT_TABLE_LOCATIONS, largest))
        return;
    pt_walk_insert_locations(stepping_of(hosted)->walk, moved_depth(hosted, depth), frames, count);
    g_array_append_vals(pt_host_own_worker(hosted->host)->insertions,
                        &(struct pt_insertion){depth, count}, 1);
}

static void push_native(struct pt_agent_host *services, bool glue)
{
    if (walk_of(services))
        pt_walk_push_native(walk_of(services), glue);
}

static bool read_stack(struct pt_agent_host *services, uint64_t address, uint64_t *word)
{
    return walk_of(services) && pt_walk_read(walk_of(services), address, word);
}

static bool read_register(struct pt_agent_host *services, unsigned index, uint64_t *value)
{
    const struct pt_walk *walk = walk_of(services);

    return walk && index < PT_MAX_REGISTERS && pt_register_get(&walk->cursor, index, value);
}

static enum pt_agent_step step_native(struct pt_agent_host *services)
{
    if (!walk_of(services))
        return PT_AGENT_STUCK;

    struct pt_hosted_walk *stepping = stepping_of(pt_hosted_of(services));
    enum pt_step step = pt_walk_step_native(stepping->walk);

    show_cursor(stepping);
    return step == PT_STEP_CALLER ? PT_AGENT_CALLER
           : step == PT_STEP_ROOT ? PT_AGENT_ROOT
                                  : PT_AGENT_STUCK;
}

static void move_walk(struct pt_agent_host *services, uint64_t return_address, uint64_t sp,
                      uint64_t frame_pointer)
{
    struct pt_hosted_walk *stepping = stepping_of(pt_hosted_of(services));

    if (!walk_of(services))
        return;
    pt_cursor_move(&stepping->walk->cursor, return_address, sp);
    pt_cursor_set_frame_pointer(&stepping->walk->cursor, frame_pointer);
    show_cursor(stepping);
}

static void resume_walk(struct pt_agent_host *services, uint64_t pc, uint64_t sp, uint64_t link)
{
    struct pt_walk *walk = walk_of(services);

    if (!walk)
        return;
    pt_cursor_move(&walk->cursor, pc, sp);
    walk->cursor.after_call = false;
    if (pt_arch.link != PT_NO_REGISTER)
        pt_register_set(&walk->cursor, pt_arch.link, link);
    show_cursor(stepping_of(pt_hosted_of(services)));
}

static void use_stack(struct pt_agent_host *services, uint64_t start, const void *bytes,
                      size_t size)
{
    struct pt_walk *walk = walk_of(services);

    if (!walk)
        return;
    walk->cursor.stack = bytes ?: walk->sample->stack;
    walk->cursor.stack_start = bytes ? start : walk->sample->registers->value[pt_arch.sp];
    walk->cursor.stack_size = bytes ? size : walk->sample->stack_size;
    stepping_of(pt_hosted_of(services))->stack_switches++;
}

void pt_offer_walk_services(struct pt_agent_host *services)
{
    services->claim = claim;
    services->share_walks = share_walks;
    services->push_frame = push_frame;
    services->insert_frames = insert_frames;
    services->push_native = push_native;
    services->read_stack = read_stack;
    services->read_register = read_register;
    services->step_native = step_native;
    services->move_walk = move_walk;
    services->resume_walk = resume_walk;
    services->use_stack = use_stack;
}

static void begin_call(struct pt_hosted_agent *hosted, struct pt_walk *walk)
{
    const struct pt_host_worker *worker = pt_host_own_worker(hosted->host);
    struct pt_hosted_walk *stepping = stepping_of(hosted);

    stepping->walk = walk;
    stepping->shown.thread = pt_hosted_thread(hosted, walk->task);
    stepping->shown.time = walk->time;
    stepping->shown.depth = walk->frame_count;
    stepping->shown.innermost = walk->steps == 0;
    stepping->shown.of_sample = worker->sample != NULL;
    stepping->shown.ahead = worker->is_ahead;
    stepping->shown.worker = pt_host_worker_index;
    show_cursor(stepping);
}

/* False if the agent declines. A caller must lie in code, and further up or on another stack. */
static bool ask(struct pt_hosted_agent *hosted, struct pt_walk *walk, enum pt_step *step)
{
    struct pt_hosted_walk *stepping = stepping_of(hosted);
    struct pt_cursor before = walk->cursor;
    uint32_t frames_before = walk->frame_count;
    uint32_t switches_before = stepping->stack_switches;

    begin_call(hosted, walk);
    walk->stepped_by |= 1U << hosted->index;
    walk->needed_steps = true;

    enum pt_agent_step answer = hosted->agent->step(hosted->self, &stepping->shown);
    if (answer == PT_AGENT_DECLINED || hosted->failed) {
        walk->cursor = before;
        walk->frame_count = frames_before;
        return false;
    }
    walk->needs_turn = answer == PT_AGENT_IN_TURN;

    const struct pt_cursor *after = &walk->cursor;
    const struct pt_mapping *code =
        pt_space_find(&walk->task->process->space, pt_cursor_code_addr(after));
    bool advanced = after->sp > before.sp ||
                    (after->sp == before.sp && !before.after_call && after->pc != before.pc);
    if (stepping->stack_switches > switches_before)
        advanced = stepping->stack_switches <= MOST_STACK_SWITCHES;
    if (answer == PT_AGENT_CALLER && advanced && code && code->executable)
        *step = PT_STEP_CALLER;
    else
        *step = answer == PT_AGENT_ROOT ? PT_STEP_ROOT : PT_STEP_STUCK;
    return true;
}

static bool has_claimed(const struct pt_hosted_agent *hosted, const struct pt_walk *walk,
                        uint64_t runtime_addr)
{
    const struct pt_mapping *range =
        pt_space_find(&walk->task->process->handles[hosted->index].claims, runtime_addr);

    return range && range->executable && hosted->agent->step && !hosted->failed;
}

static bool is_claimed(void *user, const struct pt_walk *walk, uint64_t runtime_addr)
{
    const struct pt_host *host = user;

    for (uint32_t i = 0; i < host->count; i++) {
        if (has_claimed(host->agents[i], walk, runtime_addr))
            return true;
    }
    return false;
}

static bool step_claimed(void *user, struct pt_walk *walk, enum pt_step *step)
{
    struct pt_host *host = user;

    for (uint32_t i = 0; i < host->count; i++) {
        if (has_claimed(host->agents[i], walk, pt_cursor_code_addr(&walk->cursor)) &&
            ask(host->agents[i], walk, step))
            return true;
    }
    return false;
}

static void end_walk(void *user, struct pt_walk *walk, bool whole)
{
    struct pt_host *host = user;
    struct pt_host_worker *worker = pt_host_own_worker(host);
    uint32_t depth = walk->frame_count;

    for (uint32_t i = 0; i < host->count; i++) {
        struct pt_hosted_agent *hosted = host->agents[i];
        struct pt_hosted_walk *stepping = &worker->stepping[i];

        if (walk->stepped_by >> i & 1 && hosted->agent->walk_end && !hosted->failed) {
            begin_call(hosted, walk);
            stepping->shown.depth = depth;
            stepping->earlier_insertions = worker->insertions->len;
            hosted->agent->walk_end(hosted->self, &stepping->shown, whole);
        }
        stepping->stack_switches = 0;
        stepping->walk = NULL;
        stepping->earlier_insertions = 0;
    }
    g_array_set_size(worker->insertions, 0);
    /* Nothing else ends such a sample. */
    if (worker->is_ahead)
        worker->sample = NULL;
}

void pt_host_init_stepping(struct pt_host *host)
{
    host->hooks = (struct pt_walk_hooks){step_claimed, end_walk, is_claimed, host};
    for (uint32_t i = 0; i < PT_MAX_WORKERS; i++)
        host->workers[i].insertions = g_array_new(false, false, sizeof(struct pt_insertion));
}

void pt_host_deinit_stepping(struct pt_host *host)
{
    for (uint32_t i = 0; i < PT_MAX_WORKERS; i++)
        g_array_unref(host->workers[i].insertions);
}

static bool has_claims(const struct pt_host *host, const struct pt_task_process *process)
{
    bool any = false;

    for (uint32_t i = 0; process->handles && i < host->count; i++)
        any |= process->handles[i].claims.count > 0;
    return any;
}

const struct pt_walk_hooks *pt_host_begin_walk(struct pt_host *host, struct pt_task *task,
                                               uint64_t time, const struct pt_sample_event *sample)
{
    host->time = time;
    host->workers->sample = sample;
    host->workers->is_ahead = false;
    if (host->count && !task->handles)
        pt_host_introduce_thread(host, task);
    return has_claims(host, task->process) ? &host->hooks : NULL;
}

static enum pt_agent_sharing sharing_of(void *user, const struct pt_task *task)
{
    const struct pt_host *host = user;
    const struct pt_process_handle *handles = task->process->handles;
    enum pt_agent_sharing sharing = PT_AGENT_ONE_PER_THREAD;

    if (!task->handles || !has_claims(host, task->process))
        return PT_AGENT_ONE_AT_A_TIME;
    for (uint32_t i = 0; i < host->count; i++)
        sharing = handles[i].claims.count ? MIN(sharing, handles[i].sharing) : sharing;
    return sharing;
}

static const struct pt_walk_hooks *begin_ahead(void *user, uint32_t index,
                                               const struct pt_sample_event *sample)
{
    struct pt_host *host = user;

    pt_host_worker_index = index;
    host->workers[index].sample = sample;
    host->workers[index].is_ahead = true;
    return &host->hooks;
}

struct pt_shared_hooks pt_host_shared_hooks(struct pt_host *host)
{
    return (struct pt_shared_hooks){sharing_of, begin_ahead, host};
}

uint32_t pt_host_context(struct pt_host *host, struct pt_task *task, uint64_t time,
                         const struct pt_sample_event *stack)
{
    struct pt_walk walk = {host->walker, task, time, stack,
                           .hooks = pt_host_begin_walk(host, task, time, NULL)};

    pt_walk_unwind(&walk);
    return pt_walk_intern(&walk);
}
