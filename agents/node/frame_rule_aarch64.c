/* Follows the code until it makes a frame, ends one, calls, or leaves. */
#include "agents/node/frame_rule.h"

#include "src/unwind/aarch64.h"

#define MOST_FORKS 16

enum {
    FRAME_POINTER = 29,
    LINK = 30,
    STACK = 31,
};

#define MOVE_SP_TO_FP 0x910003fd /* with any addend */
#define MOVE_FP_TO_SP 0x910003bf
#define ADDEND_MASK 0x003ffc00

const struct pt_v8_cpu pt_v8_cpu = {1, 20, 19, .entry_saves = 18 * PT_WORD};

static const struct pt_v8_rule in_frame = {.place = PT_V8_IN_FRAME};
static const struct pt_v8_rule in_link = {PT_V8_IN_REGISTER, LINK};

static bool is_return_or_tail_call(uint32_t instruction)
{
    return (instruction & 0xffbffc1f) == 0xd61f0000;
}

/* A switch adds an index to the table's address, and jumps there. */
static bool is_switch(uint32_t jump, uint32_t before)
{
    return (before & 0xff200000) == 0x8b000000 && (before & 31) == (jump >> 5 & 31);
}

static bool is_trap(uint32_t instruction)
{
    return !instruction || (instruction & 0xff000000) == 0xd4000000;
}

/* True if @instruction settles the rule. */
static bool judge(uint32_t instruction, struct pt_v8_rule *rule)
{
    if (pt_aarch64_is_call(instruction) || (instruction & ~ADDEND_MASK) == MOVE_FP_TO_SP) {
        *rule = in_frame;
        return true;
    }
    if ((instruction & ~ADDEND_MASK) == MOVE_SP_TO_FP) {
        *rule = in_link;
        return true;
    }
    if ((instruction & 0x0a000000) != 0x08000000)
        return false;

    struct pt_aarch64_access access = pt_aarch64_access_of(instruction);
    if (access.of_words && access.loads && access.first == FRAME_POINTER) {
        *rule = in_frame;
        return true;
    }

    bool is_second = access.is_pair && access.second == LINK;
    if (!access.of_words || access.base != STACK || !access.writes_back ||
        !(is_second || access.first == LINK))
        return false;

    /* Code without a frame saves the link register around a call. */
    *rule = !access.loads ? in_link : (struct pt_v8_rule){PT_V8_ON_STACK, is_second};
    return true;
}

struct pt_v8_rule pt_v8_rule_derive(const struct pt_memory *memory, uint64_t pc, uint32_t steps)
{
    struct pt_memory_cache code = {.source = memory};
    uint64_t forks[MOST_FORKS];
    uint32_t fork_count = 0;
    uint32_t before = pt_memory_number(memory, pc - sizeof(before), sizeof(before));
    struct pt_v8_rule rule;

    while (steps--) {
        uint32_t next = 0;

        pt_memory_cache_read(&code, pc, &next, sizeof(next));
        if (judge(next, &rule))
            return rule;
        if (is_return_or_tail_call(next) && !is_switch(next, before))
            return in_link;
        if (pt_aarch64_conditional_distance(next) > 0 && fork_count < MOST_FORKS)
            forks[fork_count++] = pc + pt_aarch64_conditional_distance(next);

        /* A jump backwards may close a loop, which one of the branches leaves. */
        bool loops =
            pt_aarch64_is_jump(next) && pt_aarch64_branch_distance(next) <= 0 && fork_count;
        if (loops || is_trap(next) || is_return_or_tail_call(next)) {
            if (!fork_count)
                break;
            pc = forks[--fork_count];
        } else {
            pc +=
                pt_aarch64_is_jump(next) ? pt_aarch64_branch_distance(next) : (int64_t)sizeof(next);
        }
        before = next;
    }
    return in_frame;
}
