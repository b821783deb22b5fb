#include "tests/fuzz/runtime.h"

#include <errno.h>
#include <sys/uio.h>

#include "src/base/clock.h"
#include "src/unwind/arch.h"

#define MOST_STEPS 12
#define FUNCTION_SIZE 0x100

static struct state {
    const struct runtime *runtime;
    const uint8_t *memory;
    size_t size;
    void *agent;
    struct pt_agent_process process;
    struct pt_agent_thread thread;
    struct pt_agent_walk walk;
    uint64_t other_registers;
    bool claimed;
    uint64_t wanted_frames;
} state;

static bool copy_out(uint64_t address, void *bytes, size_t size)
{
    uint64_t offset = address - MEMORY_START;

    errno = EFAULT;
    if (offset > state.size || size > state.size - offset)
        return false;
    memmove(bytes, state.memory + offset, size);
    return true;
}

/* The linker puts this in place of process_vm_readv. */
ssize_t read_process(pid_t pid, const struct iovec *ours, unsigned long count,
                     const struct iovec *theirs, unsigned long their_count,
                     unsigned long flags) __asm__("__wrap_process_vm_readv");

ssize_t read_process(pid_t pid, const struct iovec *ours, unsigned long count,
                     const struct iovec *theirs, unsigned long their_count, unsigned long flags)
{
    size_t total = 0;

    for (unsigned long i = 0; i < count; total += ours[i++].iov_len) {
        if (ours[i].iov_len &&
            !copy_out((uintptr_t)theirs[i].iov_base, ours[i].iov_base, ours[i].iov_len))
            return -1;
    }
    return (ssize_t)total;
}

static bool read_memory(struct pt_agent_host *host, const struct pt_agent_process *process,
                        uint64_t address, void *bytes, size_t size)
{
    if (address == NATIVE_CODE)
        return memset(bytes, 0, size);
    return copy_out(address, bytes, size);
}

static bool read_module(struct pt_agent_host *host, const struct pt_agent_module *module,
                        uint64_t address, void *bytes, size_t size)
{
    return copy_out(address, bytes, size);
}

static bool read_stack(struct pt_agent_host *host, uint64_t address, uint64_t *word)
{
    return copy_out(address, word, sizeof(*word));
}

static bool read_register(struct pt_agent_host *host, unsigned index, uint64_t *value)
{
    *value = index == pt_arch.sp              ? state.walk.sp
             : index == pt_arch.frame_pointer ? state.walk.frame_pointer
                                              : state.other_registers;
    return true;
}

static bool find_module(struct pt_agent_host *host, const struct pt_agent_process *process,
                        uint64_t address, struct pt_agent_module *module)
{
    return address >= NATIVE_CODE && address < MEMORY_START;
}

static uint64_t find_symbol(struct pt_agent_host *host, const struct pt_agent_module *module,
                            const char *name, uint64_t *size)
{
    for (size_t i = 0; state.runtime->variables[i]; i++) {
        if (g_str_equal(name, state.runtime->variables[i]))
            return MEMORY_START + i * sizeof(uint64_t);
    }
    if (!g_str_equal(name, state.runtime->function))
        return 0;
    if (size)
        *size = FUNCTION_SIZE;
    return NATIVE_CODE;
}

static pt_agent_frame_id intern_frame(struct pt_agent_host *host,
                                      const struct pt_agent_frame *frame)
{
    g_autofree char *all =
        g_strconcat(frame->name, frame->signature ?: "", frame->module ?: "", frame->file, NULL);

    state.wanted_frames += state.runtime && g_str_equal(frame->name, state.runtime->wanted);
    return g_str_hash(all) | 1;
}

static pt_agent_frame_id reserve_frame(struct pt_agent_host *host, const char *module)
{
    return 2;
}

static void name_frame(struct pt_agent_host *host, pt_agent_frame_id reserved,
                       const struct pt_agent_frame *frame)
{
    intern_frame(host, frame);
}

/* The host's ids use all their bits, so one that was cut short shows in emit(). */
static pt_agent_context_id extend_context(struct pt_agent_host *host, pt_agent_context_id caller,
                                          pt_agent_frame_id frame)
{
    g_assert(!caller || caller >> 32);
    return UINT64_C(1) << 32 | (uint32_t)(caller * 31 + frame);
}

static pt_agent_metric_id add_metric(struct pt_agent_host *host, const char *name,
                                     enum pt_agent_unit unit)
{
    return unit;
}

static void emit(struct pt_agent_host *host, struct pt_agent_thread *thread,
                 const struct pt_agent_value *value)
{
    g_assert(!value->context || value->context >> 32);
}

static void insert_frames(struct pt_agent_host *host, uint32_t depth,
                          const pt_agent_frame_id *frames, uint32_t count)
{
    g_free(g_memdup2(frames, count * sizeof(*frames)));
}

static void move_walk(struct pt_agent_host *host, uint64_t return_address, uint64_t sp,
                      uint64_t frame_pointer)
{
    state.walk = (struct pt_agent_walk){&state.thread,
                                        state.walk.time,
                                        return_address,
                                        sp,
                                        frame_pointer,
                                        .after_call = true,
                                        .depth = state.walk.depth + 1};
}

static enum pt_agent_step step_native(struct pt_agent_host *host)
{
    uint64_t word;

    if (!read_stack(host, state.walk.sp, &word))
        return PT_AGENT_STUCK;
    if (word)
        move_walk(host, word, state.walk.sp + sizeof(word), state.walk.frame_pointer);
    return word ? PT_AGENT_CALLER : PT_AGENT_ROOT;
}

static void claim(struct pt_agent_host *host, struct pt_agent_process *process, uint64_t start,
                  uint64_t end)
{
    state.claimed = true;
}

static void set_pausing_thread(struct pt_agent_host *host, struct pt_agent_process *process,
                               const char *name)
{
}

static void share_walks(struct pt_agent_host *host, struct pt_agent_process *process,
                        enum pt_agent_sharing sharing)
{
}

static void note(struct pt_agent_host *host, bool warning, const char *text, const char *remedy)
{
}

static const char *fact(struct pt_agent_host *host, const char *key)
{
    return "";
}

static void set_fact(struct pt_agent_host *host, const char *key, const char *value)
{
}

static void push_frame(struct pt_agent_host *host, pt_agent_frame_id frame)
{
}

static void push_native(struct pt_agent_host *host, bool glue)
{
}

static void start_glancing(struct pt_agent_host *host)
{
}

static void start_listening(struct pt_agent_host *host)
{
}

static void follow_locks(struct pt_agent_host *host, const struct pt_agent_process *process,
                         const char *runtime, bool followed)
{
}

static int overflow_output(struct pt_agent_host *host)
{
    return -1;
}

static const void *overflow_bytes(struct pt_agent_host *host, uint32_t *size)
{
    return NULL;
}

struct pt_agent_host *runtime_host(void)
{
    static struct pt_agent_host host = {
        .live = true,
        .note = note,
        .fact = fact,
        .set_fact = set_fact,
        .read_memory = read_memory,
        .read_module = read_module,
        .find_module = find_module,
        .find_symbol = find_symbol,
        .intern_frame = intern_frame,
        .extend_context = extend_context,
        .claim = claim,
        .set_pausing_thread = set_pausing_thread,
        .share_walks = share_walks,
        .push_frame = push_frame,
        .push_native = push_native,
        .read_stack = read_stack,
        .read_register = read_register,
        .step_native = step_native,
        .move_walk = move_walk,
        .add_metric = add_metric,
        .emit = emit,
        .start_listening = start_listening,
        .follow_locks = follow_locks,
        .overflow_output = overflow_output,
        .overflow_bytes = overflow_bytes,
        .insert_frames = insert_frames,
        .reserve_frame = reserve_frame,
        .name_frame = name_frame,
        .start_glancing = start_glancing,
    };

    return &host;
}

static void post(struct pt_agent_outbox *outbox, const struct pt_agent_message *message)
{
    state.runtime->agent->message(state.agent, &state.thread, message);
}

static void walk(const struct pt_agent *agent)
{
    struct pt_agent_glance glance = {state.walk.time, state.process.pid, state.thread.tid,
                                     state.walk.sp};
    enum pt_agent_step step = PT_AGENT_CALLER;

    if (agent->glance)
        agent->glance(state.agent, &glance, &(struct pt_agent_outbox){.post = post});
    for (int i = 0; i < MOST_STEPS && step == PT_AGENT_CALLER; i++)
        step = agent->step(state.agent, &state.walk);
    if (agent->walk_end)
        agent->walk_end(state.agent, &state.walk, step == PT_AGENT_ROOT);
}

uint64_t runtime_sample(const struct runtime *runtime, const void *memory, size_t size)
{
    const struct pt_agent *agent = runtime->agent;
    const struct pt_agent_module modules[] = {
        {runtime->library, "", "", false, NATIVE_CODE, MEMORY_START, .handle = &state},
        {"[anon]", "", "", true, MEMORY_START, MEMORY_START + size, .handle = &state},
    };
    struct runtime_head head = {0};

    state = (struct state){runtime, memory, size, .process.pid = 7, .thread = {7, &state.process}};
    copy_out(MEMORY_START, &head, sizeof(head));
    state.agent = agent->start(runtime_host());
    for (size_t i = 0; i < G_N_ELEMENTS(modules); i++)
        agent->module(state.agent, &state.process, &modules[i], 0);
    for (size_t i = 0; state.claimed && i < 2 * G_N_ELEMENTS(head.samples); i++) {
        /* The first time counts as newer than all that was read, and the second as older. */
        state.walk = (struct pt_agent_walk){
            &state.thread,          i % 2 ? 1 : pt_now() + PT_SECOND * 60, head.samples[i / 2].pc,
            head.samples[i / 2].sp, head.samples[i / 2].frame_pointer,     .innermost = true};
        state.other_registers = head.samples[i / 2].other_registers;
        walk(agent);
    }
    agent->process_end(state.agent, &state.process);
    if (agent->finish)
        agent->finish(state.agent);
    state.size = 0;
    return state.wanted_frames;
}
