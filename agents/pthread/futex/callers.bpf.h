/* Tells a blocking thread's callers apart without unwinding, by the words of its stack that may be
 * return addresses. Functions that are not static are verified once rather than on every path. */
#pragma once

#include "agents/pthread/futex/records.h"
#include "src/bpf/kernel.bpf.h"

#define PAGE 4096
#define TOP_WORDS 64
#define READ_AHEAD 512
#define STACK_WORDS (PT_FUTEX_MAX_STACK / 8)
#define LIBRARIES_SPAN (64 << 20)
#define LIBC_BELOW (512 << 10) /* the least of glibc that lies below its waiting functions */
#define MOST_RETURNS 128
#define WHOLE_STACK PT_FUTEX_MAX_STACK

/* What the fingerprint leaves out of a site's latest stack. */
struct return_addresses {
    __u32 count;
    __u32 covered;             /* bytes of the stack for which the list is complete */
    __u32 words[MOST_RETURNS]; /* from pack() */
};

struct stack_copy {
    __u64 sp, pc;
    __u64 size; /* in bytes, of the words that have been read */
    __u64 program, program_end, libraries_end;
    struct return_addresses returns;
    struct pt_futex_capture capture; /* with the words, it is one record */
    __u64 words[STACK_WORDS + PAGE / 8];
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, __u64);
    __type(value, struct return_addresses);
} site_returns SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
    return hash ^ hash >> 32;
}

static __always_inline __u32 pack(__u64 word, __u32 index)
{
    return mix(0, word) * STACK_WORDS + index;
}

/* All ones for an address in the program, or in a library that was loaded before libc; else zeros.
 * A branch for each word would take the verifier a tenth of a second. */
static __always_inline __u64 all_if_code(const struct stack_copy *copy, __u64 word)
{
    __s64 sign = ((word - copy->program) ^ (word - copy->program_end)) |
                 ((word - copy->pc) ^ (word - copy->libraries_end));

    barrier_var(sign);
    return sign >> 63;
}

/* Adds the nearest callers to @hash. It comes before the other functions. */
static __always_inline __u64 fingerprint_of(struct stack_copy *copy, struct task_struct *task,
                                            const struct pt_user_registers *registers, __u64 hash)
{
    copy->sp = registers->sp;
    copy->pc = registers->pc;
    copy->size = TOP_WORDS * 8;
    copy->program = task->mm->start_code;
    copy->program_end = task->mm->end_code;
    copy->libraries_end = copy->pc;
    if (copy->pc - copy->program >= copy->program_end - copy->program)
        copy->libraries_end += LIBRARIES_SPAN;
    bpf_probe_read_user(copy->words, TOP_WORDS * 8, (void *)copy->sp);
    for (int i = 0; i < TOP_WORDS; i++)
        hash = hash * 33 + (copy->words[i] & all_if_code(copy, copy->words[i]));
    return mix(hash, 0);
}

/* Libraries that were loaded after libc lie below it, among data. A pointer that is mistaken for a
 * return address only cuts some stacks short, so here they can count, unlike in a fingerprint. */
__noinline int note_word(struct stack_copy *copy, __u64 index)
{
    if (!copy || index >= STACK_WORDS || index * 8 >= copy->size)
        return 0;

    __u64 word = copy->words[index], count = copy->returns.count;
    bool in_stack = word - copy->sp + WHOLE_STACK < 2 * WHOLE_STACK;
    bool below_libc = copy->pc - LIBC_BELOW - word < copy->libraries_end - copy->pc && !in_stack;
    if (all_if_code(copy, word) ? index < TOP_WORDS : !below_libc)
        return 0;
    if (count < MOST_RETURNS) {
        copy->returns.words[count] = pack(word, index);
        copy->returns.count++;
    } else {
        copy->returns.covered = copy->size = index * 8;
    }
    return 0;
}

__noinline int note_words(struct stack_copy *copy, __u64 first)
{
    for (int i = 0; i < TOP_WORDS; i++)
        note_word(copy, first + i);
    return 0;
}

/* Lists the return addresses of the stack that has just been copied. */
__noinline int note_callers(struct stack_copy *copy)
{
    if (!copy)
        return 0;
    copy->returns.count = 0;
    copy->returns.covered = WHOLE_STACK;
    for (__u64 first = 0; first < STACK_WORDS && first * 8 < copy->size; first += TOP_WORDS)
        note_words(copy, first);
    return 0;
}

/* Each read of the target is dear, and return addresses come in clusters. So it reads ahead. */
__noinline __u64 read_word(struct stack_copy *copy, __u64 index)
{
    if (!copy || index >= STACK_WORDS)
        return 0;
    if (index * 8 >= copy->size) {
        void *address = (void *)copy->sp + index * 8;
        __u64 length = PAGE - ((__u64)address & (PAGE - 1));

        length = length < READ_AHEAD ? length : READ_AHEAD;
        bpf_probe_read_user(&copy->words[index], length, address);
        copy->size = index * 8 + length;
    }
    return copy->words[index];
}

/* How many bytes of the stack have the callers that were kept under @key; or WHOLE_STACK. */
__noinline __u32 compare_callers(struct stack_copy *copy, __u64 key)
{
    const struct return_addresses *returns = bpf_map_lookup_elem(&site_returns, &key);

    if (!returns)
        return 0;
    for (__u32 i = 0; i < MOST_RETURNS && i < returns->count; i++) {
        __u32 index = returns->words[i] % STACK_WORDS;

        if (pack(read_word(copy, index), index) != returns->words[i])
            return index * 8;
    }
    return returns->covered;
}
