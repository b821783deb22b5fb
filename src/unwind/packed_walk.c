#include "src/unwind/packed_walk.h"

#include "src/unwind/arch.h"

#define WORD ((int64_t)sizeof(uint64_t))

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

size_t pt_packed_rules_follow(struct pt_rule_cache *cache, const struct pt_space *space,
                              const struct pt_cursor *cursor, uint64_t *addresses, size_t most,
                              bool *reached_root)
{
    const uint8_t *stack = cursor->stack;
    uint64_t start = cursor->stack_start, size = cursor->stack_size;
    uint64_t depth = cursor->sp - start; /* of the stack pointer in the copy, as is cfa below */
    uint64_t frame_pointer;
    uint64_t address = pt_cursor_code_addr(cursor);
    struct pt_packed_rule packed = pt_rule_cache_packed_rule(cache, space, address);
    size_t count = 0;

    *reached_root = false;
    /* An instruction that only looks like the end of a call may have another rule. */
    if (cursor->registers.is_32_bit || (packed.ends_call && !cursor->after_call))
        return 0;
    if (depth >= size || !pt_cursor_frame_pointer(cursor, &frame_pointer))
        return 0;
    for (; count < most && packed.to_return_addr; count++) {
        uint64_t cfa =
            (packed.from_frame_pointer ? frame_pointer - start : depth) + packed.to_cfa * WORD;
        uint64_t lowest = MAX(packed.to_return_addr, packed.to_frame_pointer) * WORD;

        /* The slots must lie inside the frame, and that inside the copy. */
        if (cfa > size || cfa < depth + lowest)
            return count;

        uint64_t caller =
            pt_arch_strip_signature(word_at(stack + cfa - packed.to_return_addr * WORD)) - 1;
        /* Read in any case, since the CPU could not foresee a branch here. */
        uint64_t saved = word_at(stack + cfa - MAX(packed.to_frame_pointer, 1) * WORD);
        frame_pointer = packed.to_frame_pointer ? saved : frame_pointer;
        if (G_UNLIKELY(packed.traced) &&
            !pt_rule_cache_call_may_reach(cache, space, caller + 1, address))
            return count;
        packed = pt_rule_cache_packed_rule(cache, space, caller);
        if (!packed.ends_call)
            return count;
        addresses[count] = address;
        address = caller;
        depth = cfa;
    }
    *reached_root = count < most && pt_rule_cache_get(cache, space, address)->kind == PT_RULE_ROOT;
    if (*reached_root)
        addresses[count++] = address;
    return count;
}
