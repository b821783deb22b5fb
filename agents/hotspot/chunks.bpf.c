/* Copies the frames that the sampled virtual thread has on the heap. */
#include "src/bpf/kernel.bpf.h"

#include "agents/hotspot/chunk_snapshot.h"
#include "agents/lib/maps.bpf.h"

#if defined(__TARGET_ARCH_x86)
#define THREAD_REGISTER r15
#else
#define THREAD_REGISTER x[28]
#endif

#define MAX_CHUNKS 8
#define LINK_WORDS 2
#define WORD sizeof(__u64)
#define IN_NATIVE_METHOD 4 /* a JavaThreadState */

MAP(output, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, __u32);          /* the host's takes its place */
MAP(vms, BPF_MAP_TYPE_HASH, 1024, struct pt_jvm_chunk_layout); /* by pid */

/* A thread's JavaThread, for when it runs C code, which may use the register for anything. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u64);
    __type(value, __u64);
} threads SEC(".maps");

/* The verifier bounds a copy's start and its size apart, so there is room for twice the words. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size,
           sizeof(struct pt_jvm_chunk_snapshot) + (2 * PT_JVM_SNAPSHOT_WORDS + 1) * WORD);
} snapshots SEC(".maps");

/* These give 0 for what cannot be read. */
static __always_inline __u64 word_at(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (const void *)address);
    return word;
}

static __always_inline __u64 int_at(__u64 address)
{
    __u32 number = 0;

    bpf_probe_read_user(&number, sizeof(number), (const void *)address);
    return number;
}

static __always_inline __u64 reference_at(const struct pt_jvm_chunk_layout *layout, __u64 address)
{
    if (layout->reference_size == WORD)
        return word_at(address);

    __u64 stored = int_at(address);
    return stored ? layout->heap_base + (stored << layout->heap_shift) : 0;
}

static __always_inline bool has_stack(const struct pt_jvm_chunk_layout *layout, __u64 thread,
                                      __u64 sp)
{
    __u64 base = word_at(thread + layout->stack_base);
    __u64 size = word_at(thread + layout->stack_size);

    return sp < base && base - sp <= size && size < base / 2 && !((base | size) & 0xfff);
}

static __always_inline __u64 find_thread(const struct pt_jvm_chunk_layout *layout)
{
    const struct pt_user_registers *registers =
        (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    __u64 id = bpf_get_current_pid_tgid();
    const __u64 *known = bpf_map_lookup_elem(&threads, &id);
    __u64 sp = 0, thread = 0;

    bpf_probe_read_kernel(&sp, sizeof(sp), &registers->sp);
    bpf_probe_read_kernel(&thread, sizeof(thread), &registers->THREAD_REGISTER);
    if (!has_stack(layout, thread, sp))
        return known && has_stack(layout, *known, sp) ? *known : 0;
    if (!known || *known != thread)
        bpf_map_update_elem(&threads, &id, &thread, BPF_ANY);
    return thread;
}

/* 0 also within the JVM's own code, which may be moving frames between the stack and the heap. */
static __always_inline __u64 find_continuation(const struct pt_jvm_chunk_layout *layout)
{
    __u64 thread = find_thread(layout);

    if (!thread)
        return 0;

    __u64 object = word_at(word_at(thread + layout->object) & ~(WORD - 1));
    if (!object || object == word_at(word_at(thread + layout->platform_object) & ~(WORD - 1)) ||
        (word_at(thread + layout->anchor_sp) && int_at(thread + layout->state) != IN_NATIVE_METHOD))
        return 0;
    return reference_at(layout, object + layout->continuation);
}

/* It is a function of its own, so that the verifier goes through it once. */
__noinline int append_chunk(__u64 chunk)
{
    const struct pt_jvm_chunk_layout *layout =
        bpf_map_lookup_elem(&vms, &(__u32){pt_task_pid(pt_current_task())});
    struct pt_jvm_chunk_snapshot *snapshot = bpf_map_lookup_elem(&snapshots, &(__u32){0});

    if (!layout || !snapshot)
        return false;

    __u64 sp = int_at(chunk + layout->sp);
    __u64 bottom = layout->bottom
                       ? int_at(chunk + layout->bottom)
                       : int_at(chunk + layout->size) - int_at(chunk + layout->arguments);
    if (sp >= bottom)
        return true;

    __u64 used = snapshot->count, count = bottom - sp + LINK_WORDS;
    barrier_var(used);
    barrier_var(count);
    if (used > PT_JVM_SNAPSHOT_WORDS || count > PT_JVM_SNAPSHOT_WORDS)
        return false;
    snapshot->words[used] = count;
    snapshot->count = used + 1 + count;
    return !bpf_probe_read_user(
        snapshot->words + used + 1, count * WORD,
        (const void *)(chunk + layout->first_word + (sp - LINK_WORDS) * WORD));
}

SEC("perf_event")
int at_overflow(void *context)
{
    const struct pt_jvm_chunk_layout *layout =
        bpf_map_lookup_elem(&vms, &(__u32){pt_task_pid(pt_current_task())});
    struct pt_jvm_chunk_snapshot *snapshot = bpf_map_lookup_elem(&snapshots, &(__u32){0});
    __u64 continuation = layout ? find_continuation(layout) : 0;

    if (!layout || !snapshot || !continuation)
        return 1;
    snapshot->tag = PT_JVM_SNAPSHOT_TAG;
    snapshot->count = 0;
    snapshot->continuation = continuation;

    __u64 chunk = reference_at(layout, continuation + layout->tail);
    for (int i = 0; i < MAX_CHUNKS && chunk && append_chunk(chunk); i++)
        chunk = reference_at(layout, chunk + layout->parent);

    __u64 count = snapshot->count;
    barrier_var(count);
    if (!chunk && !count)
        return 1;
    if (chunk || count > PT_JVM_SNAPSHOT_WORDS)
        snapshot->count = count = 0;
    bpf_perf_event_output(context, &output, BPF_F_CURRENT_CPU, snapshot,
                          sizeof(*snapshot) + count * WORD);
    return 1;
}
