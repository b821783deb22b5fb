/* Every way to a return undoes the frame, so any one will do, whatever its conditions say. */
#include "src/unwind/return_path.h"

#include "src/unwind/arch.h"
#include "src/unwind/x86_emulator.h"

#define MAX_INSTRUCTIONS 20000            /* run for one frame */
#define LARGEST_STACK (UINT64_C(8) << 20) /* farther away, it is another stack */

struct pt_return_paths {
    struct pt_x86_code code;
};

struct path_attempt {
    struct pt_x86_search search;
    const struct pt_cursor *cursor;
    struct pt_cursor *caller;
    bool has_tail_call; /* whose caller is filled in */
    bool past_copy;
};

struct pt_return_paths *pt_return_paths_create(const uint8_t *bytes, uint64_t start, uint64_t size)
{
    struct pt_return_paths paths = {{start, size, .bytes = bytes}};

    return g_memdup2(&paths, sizeof(paths));
}

void pt_return_paths_destroy(struct pt_return_paths *paths)
{
    pt_x86_code_deinit(&paths->code);
    g_free(paths);
}

static uint64_t sampled_word(void *attempt, uint64_t address)
{
    uint64_t word;

    return pt_cursor_read(((struct path_attempt *)attempt)->cursor, address, &word)
               ? word
               : PT_X86_UNKNOWN;
}

static enum pt_x86_verdict await_return(void *user, const struct pt_x86_state *state,
                                        const struct pt_x86_instruction *next)
{
    struct path_attempt *attempt = user;
    const struct pt_cursor *cursor = attempt->cursor;
    bool is_tail_call = next->action == PT_X86_JUMP_INDIRECT && next->source != PT_X86_NONE;

    if (next->action != PT_X86_RETURN && !is_tail_call)
        return PT_X86_GO_ON;

    uint64_t return_addr = pt_x86_load(state, &attempt->search.memory, state->registers[PT_X86_SP]);
    uint64_t sp = pt_x86_register(state, PT_X86_SP, sizeof(return_addr));
    if (return_addr == PT_X86_UNKNOWN)
        attempt->past_copy |= sp - (cursor->stack_start + cursor->stack_size) < LARGEST_STACK;
    if (return_addr == PT_X86_UNKNOWN || (is_tail_call && attempt->has_tail_call))
        return PT_X86_GO_BACK;

    *attempt->caller = *cursor;
    pt_cursor_move(attempt->caller, return_addr, sp);
    for (uint64_t left = pt_arch.preserved; left; left &= left - 1) {
        unsigned index = __builtin_ctzll(left);

        if (state->registers[index] != PT_X86_UNKNOWN)
            pt_register_set(attempt->caller, index, state->registers[index]);
    }
    attempt->has_tail_call = is_tail_call;
    return is_tail_call ? PT_X86_GO_BACK : PT_X86_DONE;
}

enum pt_step pt_return_paths_follow(struct pt_return_paths *paths, bool tail_calls,
                                    const struct pt_cursor *cursor, struct pt_cursor *caller)
{
    struct path_attempt attempt = {.search = {{sampled_word, &attempt},
                                              await_return,
                                              .max_steps = MAX_INSTRUCTIONS,
                                              .heads_for_end = true},
                                   .cursor = cursor,
                                   .caller = caller};
    struct pt_x86_state state = {.pc = cursor->pc};

    for (unsigned index = 0; index < PT_X86_NONE; index++) {
        if (!pt_register_get(cursor, index, &state.registers[index]))
            state.registers[index] = PT_X86_UNKNOWN;
    }
    if (pt_x86_search_run(&attempt.search, &paths->code, &state) ||
        (tail_calls && attempt.has_tail_call && !attempt.past_copy))
        return PT_STEP_CALLER;
    return attempt.past_copy ? PT_STEP_PAST_COPY : PT_STEP_STUCK;
}

bool pt_return_paths_has_call(struct pt_return_paths *paths, uint64_t return_addr)
{
    uint64_t end = return_addr - paths->code.start;

    return end <= paths->code.size && pt_x86_ends_with_call(paths->code.bytes + end, end);
}
