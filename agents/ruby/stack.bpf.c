/* Takes the Ruby stack of the sampled thread, within the counter's overflow. */
#include "src/bpf/kernel.bpf.h"

#include "agents/ruby/walk.h"

const volatile struct pt_ruby_layout layout;

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} output SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32); /* pid */
    __type(value, __u64);
} vms SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, __u32); /* tid */
    __type(value, struct pt_ruby_hint);
} hints SEC(".maps");

struct workspace {
    struct pt_ruby_search search;
    struct pt_ruby_stack stack;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct workspace);
} workspaces SEC(".maps");

/* A read costs far more than its bytes do, so the inner parts of Ruby's stack are copied whole. */
#define WINDOW_SIZE 12288

struct window {
    __u64 start;
    __u64 size;
    __u64 words[WINDOW_SIZE / 8 + PT_RUBY_FRAME_WORDS];
};

struct pt_ruby_source {
    struct window frames;
    struct window values;
    struct pt_ruby_seen seen;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct pt_ruby_source);
} sources SEC(".maps");

static __always_inline void fill(struct window *window, __u64 start, __u64 end)
{
    __u64 size = end - start;

    barrier_var(size);
    if (size > WINDOW_SIZE)
        size = WINDOW_SIZE;
    window->start = start;
    window->size = bpf_probe_read_user(window->words, size, (const void *)start) ? 0 : size;
}

static __always_inline bool copy_from(const struct window *window, __u64 address, __u64 *words,
                                      __u32 size)
{
    __u64 offset = address - window->start;
    __u64 index = offset / 8;

    barrier_var(index);
    if (index >= WINDOW_SIZE / 8 || offset % 8 || offset + size > window->size)
        return false;
    __builtin_memcpy(words, &window->words[index], size);
    return true;
}

/* @source is NULL for what lies outside Ruby's stack. */
PT_RUBY_STEP bool pt_ruby_fetch(struct pt_ruby_source *source, __u64 address, void *bytes,
                                __u32 size)
{
    if (source && size > sizeof(__u64) &&
        copy_from(size == sizeof(struct pt_ruby_scope) ? &source->values : &source->frames, address,
                  bytes, size))
        return true;
    return !bpf_probe_read_user(bytes, size, (const void *)address);
}

static __always_inline struct workspace *workspace(void)
{
    return bpf_map_lookup_elem(&workspaces, &(__u32){0});
}

/* The bodies of the two long loops are global functions, which the verifier checks only once. */

enum verdict {
    GO_ON,
    FOUND,
    FAILED
};

__noinline int try_next_thread(__u64 vm, __u64 sp)
{
    struct workspace *work = workspace();
    if (!work)
        return FAILED;

    __u64 thread = pt_ruby_next_thread(NULL, &layout, vm, &work->search);
    if (thread && pt_ruby_fiber_at(NULL, &layout, thread, sp))
        return FOUND;
    return work->search.ractor_link ? GO_ON : FAILED;
}

__noinline int take_next_frame(__u64 first, __u64 last)
{
    struct workspace *work = workspace();
    struct pt_ruby_source *source = bpf_map_lookup_elem(&sources, &(__u32){0});
    if (!work || !source)
        return FAILED;

    __u64 count = work->stack.count;
    __u64 address = first + count * layout.frame_size;
    if (address >= last)
        return FOUND;
    if (count >= PT_RUBY_MAX_FRAMES ||
        !pt_ruby_take_frame(source, &layout, &source->seen, address, &work->stack.frames[count]))
        return FAILED;
    work->stack.frames[count].stamp = pt_ruby_stamp(NULL, &layout, &work->stack.frames[count]);
    work->stack.count++;
    return GO_ON;
}

static __always_inline __u64 search_thread(struct workspace *work, __u64 vm, __u64 sp)
{
    work->search.ractor_link = work->search.thread_link = vm + layout.vm_ractors;
    for (int i = 0; i < PT_RUBY_MAX_THREADS; i++) {
        int verdict = try_next_thread(vm, sp);

        if (verdict != GO_ON)
            return verdict == FOUND ? work->search.thread_link - layout.thread_link : 0;
    }
    return 0;
}

static __always_inline __u64 find_fiber(struct workspace *work, __u64 vm)
{
    const struct pt_user_registers *registers =
        (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u32 tid = (__u32)bpf_get_current_pid_tgid();
    const struct pt_ruby_hint *hint = bpf_map_lookup_elem(&hints, &tid);
    __u64 sp = 0;

    bpf_probe_read_kernel(&sp, sizeof sp, &registers->sp);

    __u64 fiber = hint && hint->thread ? pt_ruby_fiber_at(NULL, &layout, hint->thread, sp) : 0;
    if (fiber)
        return fiber;

    struct pt_ruby_hint fresh = {.searched_at = bpf_ktime_get_ns()};
    if (hint && !hint->thread && fresh.searched_at - hint->searched_at < PT_RUBY_SEARCH_PAUSE)
        return 0;
    fresh.thread = search_thread(work, vm, sp);
    bpf_map_update_elem(&hints, &tid, &fresh, BPF_ANY);
    return fresh.thread ? pt_ruby_fiber_at(NULL, &layout, fresh.thread, sp) : 0;
}

__noinline int take_stack(__u64 fiber)
{
    struct workspace *work = workspace();
    __u64 first = pt_ruby_fetch_word(NULL, fiber + layout.fiber_frame);
    __u64 last = pt_ruby_last_frame(NULL, &layout, fiber);
    int verdict = GO_ON;
    struct pt_ruby_source *source = bpf_map_lookup_elem(&sources, &(__u32){0});

    if (!work || !source || !first)
        return FAILED;

    __u64 bottom = pt_ruby_fetch_word(NULL, fiber + layout.fiber_stack);
    __u64 top = pt_ruby_fetch_word(NULL, first + layout.frame_sp);
    fill(&source->frames, first, last);
    fill(&source->values, top - bottom > WINDOW_SIZE ? top - WINDOW_SIZE : bottom, top);

    work->stack.tag = PT_RUBY_TAG_STACK;
    work->stack.count = 0;
    work->stack.native_base = pt_ruby_fetch_word(NULL, fiber + layout.fiber_native_base);
    for (int i = 0; i <= PT_RUBY_MAX_FRAMES && verdict == GO_ON; i++)
        verdict = take_next_frame(first, last);
    work->stack.whole = verdict == FOUND;
    return FOUND;
}

SEC("perf_event")
int at_overflow(void *context)
{
    __u32 pid = pt_task_pid(pt_current_task());
    const __u64 *vm = bpf_map_lookup_elem(&vms, &pid);
    struct workspace *work = workspace();
    if (!vm || !work)
        return 1;

    __u64 fiber = find_fiber(work, *vm);
    if (!fiber || take_stack(fiber) != FOUND)
        return 1;

    __u64 size = PT_RUBY_STACK_SIZE(work->stack.count);
    barrier_var(size); /* or the verifier would see the count checked, and not the size */
    if (size <= sizeof work->stack)
        bpf_perf_event_output(context, &output, BPF_F_CURRENT_CPU, &work->stack, size);
    return 1;
}
