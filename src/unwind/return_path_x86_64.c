/* Every way to a return undoes the frame, so any one will do, whatever its conditions say. */
#include "src/unwind/return_path.h"

#include <glib.h>

#include "src/base/int_map.h"
#include "src/unwind/arch.h"
#include "src/unwind/x86_effect.h"

#define WORD sizeof(uint64_t)
#define MAX_INSTRUCTIONS 20000 /* played for one frame */
#define MAX_FORKS 16           /* ways that wait to be tried */
#define MAX_WRITES 24
#define SHORTEST_CALL 2
#define LONGEST_CALL 7                    /* without prefixes */
#define LARGEST_STACK (UINT64_C(8) << 20) /* farther away, it is another stack */

struct instruction {
    struct pt_x86_effect effect;
    uint64_t visit; /* the latest search that played it */
};

struct pt_return_paths {
    const uint8_t *bytes;
    uint64_t start;
    uint64_t size;
    GArray *instructions;
    struct pt_int_map by_offset; /* to an index, plus 1 */
    uint64_t searches;
    struct pt_effect_decoder *decoder; /* only during a search, since it is large */
};

struct value {
    uint64_t number;
    bool known;
};

/* The machine, part of the way along. */
struct state {
    struct pt_cursor cursor;
    bool sp_lost;
    unsigned write_count;
    struct {
        uint64_t address;
        struct value value;
    } writes[MAX_WRITES]; /* laid over the copy of the stack */
};

struct search {
    struct state forks[MAX_FORKS];
    unsigned fork_count;
    unsigned played;
    bool past_copy;
};

struct pt_return_paths *pt_return_paths_create(const uint8_t *bytes, uint64_t start, uint64_t size)
{
    struct pt_return_paths *paths = g_new(struct pt_return_paths, 1);

    *paths = (struct pt_return_paths){
        bytes, start, size, .instructions = g_array_new(false, false, sizeof(struct instruction))};
    return paths;
}

void pt_return_paths_destroy(struct pt_return_paths *paths)
{
    g_array_unref(paths->instructions);
    pt_int_map_clear(&paths->by_offset);
    g_free(paths);
}

/* NULL outside the function, and for what this search has played already. */
static const struct pt_x86_effect *visit(struct pt_return_paths *paths, uint64_t pc)
{
    uint64_t offset = pc - paths->start;
    if (offset >= paths->size)
        return NULL;

    uint32_t index = pt_int_map_intern(&paths->by_offset, offset, paths->instructions->len + 1) - 1;
    if (index == paths->instructions->len) {
        paths->decoder = paths->decoder ?: pt_effect_decoder_create();

        struct instruction fresh = {
            .effect =
                pt_effect_decode(paths->decoder, paths->bytes + offset, paths->size - offset)};
        g_array_append_val(paths->instructions, fresh);
    }

    struct instruction *instruction =
        &g_array_index(paths->instructions, struct instruction, index);
    if (instruction->visit == paths->searches)
        return NULL;
    instruction->visit = paths->searches;
    return &instruction->effect;
}

static struct value get(const struct state *state, unsigned index, int64_t plus)
{
    struct value value = {0};

    value.known = pt_register_get(&state->cursor, index, &value.number) &&
                  !(index == pt_arch.sp && state->sp_lost);
    value.number += plus;
    return value;
}

static void set(struct state *state, unsigned index, struct value value)
{
    if (index == pt_arch.sp)
        state->sp_lost = !value.known;
    if (value.known && index != PT_NO_REGISTER)
        pt_register_set(&state->cursor, index, value.number);
    else
        state->cursor.registers.valid &= ~pt_register_bit(index);
}

static unsigned find_write(const struct state *state, uint64_t address)
{
    unsigned index = 0;

    while (index < state->write_count && state->writes[index].address != address)
        index++;
    return index;
}

static struct value load(const struct state *state, struct value address)
{
    unsigned index = find_write(state, address.number);
    struct value value = {0};

    if (address.known && index < state->write_count)
        return state->writes[index].value;
    value.known = address.known && pt_cursor_read(&state->cursor, address.number, &value.number);
    return value;
}

/* What an epilogue reads back is written first, so later writes may go unrecorded. */
static void store(struct state *state, struct value address, struct value value)
{
    unsigned index = find_write(state, address.number);

    if (!address.known || index == MAX_WRITES)
        return;
    state->writes[index].address = address.number;
    state->writes[index].value = value;
    state->write_count = MAX(state->write_count, index + 1);
}

static struct value pop(struct state *state)
{
    struct value value = load(state, get(state, pt_arch.sp, 0));

    state->cursor.sp += WORD;
    return value;
}

static void play(struct state *state, const struct pt_x86_effect *effect)
{
    struct value value;

    switch (effect->action) {
    case PT_X86_PUSH:
        store(state, get(state, pt_arch.sp, -(int64_t)WORD), get(state, effect->subject, 0));
        state->cursor.sp -= WORD;
        break;
    case PT_X86_POP:
        set(state, effect->subject, pop(state));
        break;
    case PT_X86_LEAVE:
        set(state, pt_arch.sp, get(state, pt_arch.frame_pointer, 0));
        set(state, pt_arch.frame_pointer, pop(state));
        break;
    case PT_X86_SET:
        set(state, effect->subject, get(state, effect->base, effect->number));
        break;
    case PT_X86_MASK:
        value = get(state, effect->subject, 0);
        set(state, effect->subject, (struct value){value.number & effect->number, value.known});
        break;
    case PT_X86_LOAD:
        set(state, effect->subject, load(state, get(state, effect->base, effect->number)));
        break;
    case PT_X86_STORE:
        store(state, get(state, effect->base, effect->number), get(state, effect->subject, 0));
        break;
    default:
        state->cursor.registers.valid &= ~(uint64_t)effect->spoiled;
        state->sp_lost |= effect->spoiled >> pt_arch.sp & 1;
    }
}

/* Goes on at the higher address, which tends to be nearer the end, and keeps the other for later.
 */
static void branch(struct search *search, struct state *state, int64_t distance)
{
    if (search->fork_count < MAX_FORKS) {
        search->forks[search->fork_count] = *state;
        search->forks[search->fork_count++].cursor.pc += MIN(distance, 0);
    }
    state->cursor.pc += MAX(distance, 0);
}

/* False if the return address is out of reach. */
static bool leave_function(struct search *search, struct state *state)
{
    const struct pt_cursor *cursor = &state->cursor;
    struct value return_addr = pop(state);

    state->cursor.pc = return_addr.number;
    search->past_copy |= !return_addr.known && !state->sp_lost &&
                         cursor->sp - (cursor->stack_start + cursor->stack_size) < LARGEST_STACK;
    return return_addr.known;
}

/* Gives the action that ends this way. */
static enum pt_x86_action reach_end(struct pt_return_paths *paths, struct search *search,
                                    struct state *state)
{
    for (; search->played < MAX_INSTRUCTIONS; search->played++) {
        const struct pt_x86_effect *effect = visit(paths, state->cursor.pc);

        if (!effect || effect->action == PT_X86_DEAD_END)
            break;
        state->cursor.pc += effect->size;
        if (effect->action == PT_X86_RETURN || effect->action == PT_X86_HAND_OVER)
            return leave_function(search, state) ? effect->action : PT_X86_DEAD_END;
        if (effect->action == PT_X86_JUMP)
            state->cursor.pc += effect->number;
        else if (effect->action == PT_X86_BRANCH)
            branch(search, state, effect->number);
        else
            play(state, effect);
    }
    return PT_X86_DEAD_END;
}

enum pt_step pt_return_paths_follow(struct pt_return_paths *paths, bool tail_calls,
                                    const struct pt_cursor *cursor, struct pt_cursor *caller)
{
    struct search search;
    enum pt_x86_action best = PT_X86_DEAD_END;

    search.forks[0] = (struct state){.cursor = *cursor};
    search.fork_count = 1;
    search.played = 0;
    search.past_copy = false;
    paths->searches++;
    while (best != PT_X86_RETURN && search.fork_count) {
        struct state state = search.forks[--search.fork_count];
        enum pt_x86_action end = reach_end(paths, &search, &state);

        if (end != PT_X86_DEAD_END && end != best) {
            best = end;
            *caller = state.cursor;
            caller->registers.valid &= pt_arch.preserved;
        }
    }
    g_clear_pointer(&paths->decoder, pt_effect_decoder_destroy);
    if (best == PT_X86_RETURN || (tail_calls && best == PT_X86_HAND_OVER && !search.past_copy))
        return PT_STEP_CALLER;
    return search.past_copy ? PT_STEP_PAST_COPY : PT_STEP_STUCK;
}

bool pt_return_paths_has_call(struct pt_return_paths *paths, uint64_t return_addr)
{
    bool found = false;

    paths->searches++;
    for (unsigned size = SHORTEST_CALL; size <= LONGEST_CALL && !found; size++) {
        const struct pt_x86_effect *effect = visit(paths, return_addr - size);

        found = effect && effect->action == PT_X86_CALL && effect->size == size;
    }
    g_clear_pointer(&paths->decoder, pt_effect_decoder_destroy);
    return found;
}
