/* Runs in each counter overflow. Where the kernel's copy of the stack will miss the root, it reads
 * the whole stack and sends the pages that have changed since it last sent them. */
#include "src/bpf/kernel.bpf.h"

#include <asm-generic/errno-base.h>

#include "counters/perf/overflow/records.h"

#define PAGE PT_STACK_PAGE_SIZE
#define DEEPEST ((__u64)(PT_MAX_STACK_PAGES - 1) * PAGE)
#define SENT_SLOTS (1 << 17)
#define ODD 0x9e3779b97f4a7c15ULL

/* Reading may take half of a CPU's time, and may run this far ahead of that share. */
#define TIME_DIVISOR 2
#define BURST_NS 50000000

/* The kernel keeps a mean of the last 128 or so PMU interrupts, and lowers the whole machine's
 * highest sample rate to about 0.2 s over that. 100 us leaves 2,000 Hz; of it, 20 are left for the
 * kernel's own work. */
#define MEAN_WINDOW 128
#define LONGEST_MEAN_NS 80000
#define PAGES_PER_CLOCK_READ 16
#define YOUTH_NS 1000000000

enum source {
    FROM_SOFTWARE,
    FROM_PMU,
    FROM_PRECISE_PMU,
};

enum sample_verdict {
    DROP_SAMPLE,
    KEEP_SAMPLE,
};

struct thread_struct___own {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } PT_KERNEL_TYPE uw; /* AArch64 */
} PT_KERNEL_TYPE;

struct task_struct___own {
    __u64 start_time;
    __u64 self_exec_id;
    struct thread_struct___own thread;
} PT_KERNEL_TYPE;

struct vm_area_struct {
    unsigned long vm_end;
} PT_KERNEL_TYPE;

struct workspace {
    __u64 paid_until;
    __u64 source;        /* of the current overflow */
    __u64 interrupts_ns; /* MEAN_WINDOW times the mean of our time in the PMU's interrupts */
    __u64 ns_per_page;   /* in the latest read of many */
    struct pt_stack_gap gaps[PT_MAX_STACK_GAPS]; /* those that hold now; the others end at 0 */
    struct pt_stack_page page;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct workspace);
} workspaces SEC(".maps");

/* By thread and page, what was last sent. Two that share a slot are merely sent more often. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SENT_SLOTS);
    __type(key, __u32);
    __type(value, __u64);
} sent SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} stack_output SEC(".maps"), output_0 SEC(".maps"), output_1 SEC(".maps"), output_2 SEC(".maps"),
    output_3 SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, PT_AGENT_SLOTS);
    __type(key, __u32);
    __type(value, __u32);
} agent_programs SEC(".maps");

/* A tail call does not return, so one agent's program runs in an overflow. The pid chooses it;
 * the entry for pid 0 serves the processes that have none. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, __u32);
} slots SEC(".maps");

int on_overflow(void *context);

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __array(values, int(void *));
} main_program SEC(".maps") = {.values = {[0] = (void *)on_overflow}};

/* prof-top sets these at any time. */
__u64 copy_size;    /* the least that the kernel copies of a readable stack */
__u64 epoch;        /* a new one has everything sent again */
__u32 slots_in_use; /* not 0 once the map of slots has had an entry */
struct pt_stack_gap gaps[PT_DEEP_GAP_ROWS][PT_MAX_STACK_GAPS];

struct stack_reading {
    void *context;
    struct workspace *workspace;
    struct pt_deep_summary summary;
    __u64 salt;
    __u64 deadline;
    __u32 first_slot;
    __u32 pages_read;
    long refusal;
};

static __always_inline bool is_near(__u64 sp, __u64 top)
{
    return top > sp && top - sp <= DEEPEST;
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
#if defined(__TARGET_ARCH_x86)
    return BPF_CORE_READ((struct task_struct___own *)task, thread.fsbase);
#else
    return BPF_CORE_READ((struct task_struct___own *)task, thread.uw.tp_value);
#endif
}

static long note_end(struct task_struct *task, struct vm_area_struct *area, __u64 *end)
{
    *end = area->vm_end;
    return 0;
}

/* Where the stack that @sp is on begins, or 0 if it is a coroutine's, a signal handler's or too
 * deep. A C library keeps a thread's own data right above its stack. */
static __always_inline __u64 find_top(struct task_struct *task, __u64 sp)
{
    __u64 top = task->mm->start_stack;

    if (is_near(sp, top))
        return top;
    top = thread_pointer(task);
    if (!task->clear_child_tid || !is_near(sp, top))
        return 0;
    if (task->pid != task->tgid)
        return top;

    /* A main thread's data lie among unrelated mappings, unless another thread forked it. */
    __u64 end = 0;
    if (task->flags & PF_FORKNOEXEC)
        bpf_find_vma(task, sp, note_end, &end, 0);
    return top < end ? top : 0;
}

/* Go code keeps its goroutine in a register, and that begins with the bounds of its stack, whose
 * size is a power of two. 0 for other code. */
static __always_inline __u64 find_goroutines_top(struct task_struct *task, __u64 sp)
{
    const struct pt_user_registers *registers = (void *)bpf_task_pt_regs(task);
    __u64 g = 0, bounds[2];

#if defined(__TARGET_ARCH_x86)
    bpf_probe_read_kernel(&g, sizeof(g), &registers->r14);
#else
    bpf_probe_read_kernel(&g, sizeof(g), &registers->x[28]);
#endif
    if (bpf_probe_read_user(bounds, sizeof(bounds), (void *)g))
        return 0;

    __u64 size = bounds[1] - bounds[0];
    return sp >= bounds[0] && is_near(sp, bounds[1]) && !(size & (size - 1)) ? bounds[1] : 0;
}

/* The kernel's copy also stops at the first page that is not in memory. */
static __always_inline bool copy_will_do(__u64 sp, __u64 top)
{
    if (top - sp > copy_size)
        return false;
    for (__u64 i = 0, address = sp & -PAGE; i <= 0x10000 / PAGE && address < top; i++) {
        char byte;

        if (bpf_probe_read_user(&byte, 1, (void *)address))
            return false;
        address += PAGE;
    }
    return true;
}

static __always_inline __u64 fold(__u64 hash)
{
    return hash ^ hash >> 32;
}

/* In four lanes, which keep the multiplier busy. Each step is one to one, so a change in a single
 * word always shows. */
static __always_inline __u64 fingerprint(const __u64 *words, __u64 seed)
{
    __u64 lanes[4] = {seed, seed, seed, seed};
    __u64 odd = ODD;

    asm volatile("" : "+r"(odd)); /* stays in a register */
#pragma nounroll
    for (__u64 done = 0; done < PAGE; done += 16 * sizeof(*words)) {
        __u64 offset = done;

        barrier_var(offset); /* or clang 19 counts from below 0, which the verifier cannot bound */
        const __u64 *row = (const void *)words + (offset & (PAGE - 16 * sizeof(*words)));
#pragma unroll
        for (int i = 0; i < 16; i++) {
            lanes[i % 4] = (lanes[i % 4] ^ row[i]) * odd;
            if (i >= 12)
                lanes[i % 4] = fold(lanes[i % 4]);
            asm volatile("" : "+r"(lanes[i % 4]) : : "memory"); /* or the loads are all spilt */
        }
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
        seed = fold((seed ^ lanes[i]) * odd);
    return seed;
}

static __always_inline void choose_gaps(struct workspace *workspace, __u64 sp, __u64 top)
{
    const struct pt_stack_gap *row = gaps[pt_deep_gap_row(top)];

    for (int i = 0; i < PT_MAX_STACK_GAPS; i++) {
        struct pt_stack_gap *gap = &workspace->gaps[i];
        __u64 word;

        *gap = row[i];
        if (gap->anchor < sp || gap->start < sp || gap->end > top ||
            bpf_probe_read_user(&word, sizeof(word), (void *)gap->anchor) ||
            word != gap->anchor_value)
            gap->end = 0;
    }
}

static __always_inline bool is_in_gap(const struct workspace *workspace, __u64 page_address)
{
    for (int i = 0; i < PT_MAX_STACK_GAPS; i++)
        if (page_address >= workspace->gaps[i].start &&
            page_address + PAGE <= workspace->gaps[i].end)
            return true;
    return false;
}

static long read_page(__u32 index, struct stack_reading *reading)
{
    if (index % PAGES_PER_CLOCK_READ == 0 && bpf_ktime_get_ns() > reading->deadline)
        return 1;
    reading->pages_read++;

    struct pt_stack_page *page = &reading->workspace->page;
    __u64 address = reading->summary.top - (index + 1ULL) * PAGE;
    __u64 seed = fold((index + 1ULL) * ODD);
    bool readable = !is_in_gap(reading->workspace, address) &&
                    !bpf_probe_read_user(page->words, PAGE, (void *)address);

    page->index = index;
    page->readable = readable;
    page->fingerprint = readable ? fingerprint(page->words, seed) : seed;
    reading->summary.digest += page->fingerprint;

    __u32 slot = (reading->first_slot + index) % SENT_SLOTS;
    __u64 *last = bpf_map_lookup_elem(&sent, &slot);
    __u64 mark = page->fingerprint ^ reading->salt;
    if (!last || *last == mark)
        return 0;
    reading->refusal = bpf_perf_event_output(reading->context, &stack_output, BPF_F_CURRENT_CPU,
                                             page, readable ? sizeof(*page) : PT_DEEP_HOLE_SIZE);
    if (reading->refusal)
        return 1;
    *last = mark;
    return 0;
}

/* Tells a thread from the others, from an earlier one of its id, and from itself before an exec. */
static __always_inline __u64 salt_of(struct task_struct *task, __u64 now_epoch)
{
    struct task_struct___own *own = (void *)task;
    __u64 salt = fold((BPF_CORE_READ(own, start_time) * ODD + task->pid) * ODD);

    return fold((salt + BPF_CORE_READ(own, self_exec_id)) * ODD) + now_epoch * ODD;
}

/* Returns false if the time ran out. */
static __always_inline bool read_stack(struct stack_reading *reading, struct task_struct *task,
                                       __u64 start, __u64 time_allowed)
{
    struct workspace *workspace = reading->workspace;
    __u64 pages = (reading->summary.top - (reading->summary.sp & -PAGE)) / PAGE;

    /* The estimate fades, or one read that was held up would bar all others. */
    if (pages * workspace->ns_per_page > time_allowed) {
        workspace->ns_per_page -= workspace->ns_per_page / (4 * MEAN_WINDOW);
        return false;
    }
    reading->deadline = start + time_allowed;
    reading->salt = salt_of(task, reading->summary.epoch);
    reading->first_slot = task->pid * ODD >> 47;
    choose_gaps(workspace, reading->summary.sp, reading->summary.top);
    asm volatile("" : "+r"(pages)); /* the kernel reads all 64 bits, which clang leaves dirty */
    bpf_loop(pages, read_page, reading, 0);

    __u64 spent = bpf_ktime_get_ns() - start;
    workspace->paid_until += spent * TIME_DIVISOR;
    if (reading->pages_read >= PAGES_PER_CLOCK_READ)
        workspace->ns_per_page = spent / reading->pages_read;
    if (workspace->source != FROM_SOFTWARE)
        workspace->interrupts_ns += spent;
    return reading->pages_read == pages;
}

static __always_inline __u64 time_allowed(const struct workspace *workspace)
{
    const __u64 most = (__u64)MEAN_WINDOW * LONGEST_MEAN_NS;

    if (workspace->source == FROM_SOFTWARE)
        return ~0ULL >> 1;
    return workspace->interrupts_ns < most ? most - workspace->interrupts_ns : 0;
}

static __always_inline enum sample_verdict send_stack(void *context, struct workspace *workspace,
                                                      struct task_struct *task, __u64 sp, __u64 top)
{
    struct stack_reading reading = {
        context, workspace, {sp, (top + PAGE - 1) & -PAGE, .epoch = epoch}};
    __u64 start = bpf_ktime_get_ns();

    if (workspace->paid_until < start)
        workspace->paid_until = start;

    bool has_share = workspace->paid_until - start < BURST_NS;
    if (!has_share || !read_stack(&reading, task, start, time_allowed(workspace))) {
        reading.summary.top = 0;
        reading.summary.limit = has_share ? PT_DEEP_INTERRUPT_TIME : PT_DEEP_CPU_SHARE;
    }
    if (!reading.refusal)
        reading.refusal = bpf_perf_event_output(context, &stack_output, BPF_F_CURRENT_CPU,
                                                &reading.summary, sizeof(reading.summary));
    /* A full ring has counted one loss, which stands for the sample. */
    return reading.refusal == -ENOSPC ? DROP_SAMPLE : KEEP_SAMPLE;
}

/* A precise sample has the registers of its event, and a stack that was copied later. Returns
 * whether that copy, which starts at the event's stack pointer, misses frames made since. */
static __always_inline bool send_registers(void *context, struct workspace *workspace,
                                           const struct pt_user_registers *registers, __u64 sp)
{
#if defined(__TARGET_ARCH_x86)
    __u64 event_sp = ((const struct pt_user_registers *)context)->sp;
    __u64 *copy = workspace->page.words;

    if (!bpf_probe_read_kernel(copy, sizeof(struct pt_deep_registers), registers))
        bpf_perf_event_output(context, &stack_output, BPF_F_CURRENT_CPU, copy,
                              sizeof(struct pt_deep_registers));
    return is_near(sp, event_sp);
#else
    return false;
#endif
}

/* prof-top hears of an exec late too, and a child often has its parent's runtime. */
static __always_inline const __u32 *slot_if_young(struct task_struct *task)
{
    struct task_struct___own *leader = (void *)BPF_CORE_READ(task, group_leader);

    if (bpf_ktime_get_ns() - BPF_CORE_READ(leader, start_time) > YOUTH_NS)
        return 0;
    return bpf_map_lookup_elem(&slots, &(__u32){pt_task_pid(BPF_CORE_READ(task, real_parent))});
}

static __always_inline void run_agent(void *context, struct task_struct *task)
{
    if (!slots_in_use)
        return;

    const __u32 *slot =
        pt_lookup_with_forks(&slots, task) ?: bpf_map_lookup_elem(&slots, &(__u32){0}) ?: slot_if_young(task);
    if (slot)
        bpf_tail_call(context, &agent_programs, *slot);
}

SEC("perf_event")
int on_overflow(void *context)
{
    struct workspace *workspace = bpf_map_lookup_elem(&workspaces, &(__u32){0});
    struct task_struct *task = bpf_get_current_task_btf();
    enum sample_verdict verdict = KEEP_SAMPLE;
    bool copy_starts_late = false;
    __u64 sp = 0;

    if (!workspace)
        return KEEP_SAMPLE;
    if (task->mm) {
        const struct pt_user_registers *registers = (void *)bpf_task_pt_regs(task);

        bpf_probe_read_kernel(&sp, sizeof(sp), &registers->sp);
        if (workspace->source == FROM_PRECISE_PMU)
            copy_starts_late = send_registers(context, workspace, registers, sp);
    }

    __u64 top = sp ? find_top(task, sp) ?: find_goroutines_top(task, sp) : 0;
    if (top && (copy_starts_late || !copy_will_do(sp, top)))
        verdict = send_stack(context, workspace, task, sp, top);
    workspace->source = FROM_SOFTWARE;
    if (verdict == KEEP_SAMPLE)
        run_agent(context, task);
    return verdict;
}

/* A program cannot ask which event it runs for, so the PMU's have entries of their own. */
static __always_inline int enter_from_pmu(void *context, enum source source)
{
    struct workspace *workspace = bpf_map_lookup_elem(&workspaces, &(__u32){0});

    if (workspace) {
        workspace->source = source;
        workspace->interrupts_ns -= workspace->interrupts_ns / MEAN_WINDOW;
        bpf_tail_call(context, &main_program, 0);
    }
    return KEEP_SAMPLE;
}

SEC("perf_event")
int on_pmu_overflow(void *context)
{
    return enter_from_pmu(context, FROM_PMU);
}

SEC("perf_event")
int on_precise_overflow(void *context)
{
    return enter_from_pmu(context, FROM_PRECISE_PMU);
}
