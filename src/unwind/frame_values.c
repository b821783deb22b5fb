#include "src/unwind/frame_values.h"

#include "src/process/module_symbols.h"
#include "src/unwind/arch.h"
#include "src/unwind/register_moves.h"

#define WORD 8
#define REGISTERS 32
#define SLOTS 4
#define MOST_STEPS 20000
#define MOST_ANSWERS 4096 /* then they start afresh */

/* A distance from what the argument or the stack pointer was at the entry. */
struct traced_value {
    enum {
        FROM_NOTHING,
        FROM_ARGUMENT,
        FROM_STACK
    } origin;
    int32_t offset;
};

struct traced_frame {
    struct traced_value registers[REGISTERS];
    struct argument_slot {
        int32_t place; /* from the stack pointer at the entry */
        struct traced_value value;
    } slots[SLOTS];
};

struct traced_instruction {
    uint64_t elf_addr;
    struct pt_register_moves moves;
    struct traced_frame before;
};

struct frame_question {
    struct pt_module *module;
    uint64_t elf_addr;
    uint32_t after_call;
    uint32_t argument; /* its register */
};

struct frame_answer {
    struct frame_question question;
    struct traced_frame frame;
};

struct pt_frame_values {
    GHashTable *answers; /* a set */
};

static guint hash_question(const void *key)
{
    return (guint)((const struct frame_question *)key)->elf_addr;
}

static gboolean is_same_question(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct frame_question)) == 0;
}

struct pt_frame_values *pt_frame_values_create(void)
{
    struct pt_frame_values *values = g_new(struct pt_frame_values, 1);

    values->answers = g_hash_table_new_full(hash_question, is_same_question, g_free, NULL);
    return values;
}

void pt_frame_values_destroy(struct pt_frame_values *values)
{
    if (values)
        g_hash_table_unref(values->answers);
    g_free(values);
}

static struct traced_value value_in(const struct traced_frame *frame, unsigned number,
                                    int32_t addend)
{
    struct traced_value value =
        number < REGISTERS ? frame->registers[number] : (struct traced_value){0};

    if (!value.origin || __builtin_add_overflow(value.offset, addend, &value.offset))
        return (struct traced_value){0};
    return value;
}

static bool is_same_value(struct traced_value a, struct traced_value b)
{
    return a.origin == b.origin && a.offset == b.offset;
}

static struct traced_value load(const struct traced_frame *frame, int32_t place)
{
    for (int i = 0; i < SLOTS; i++) {
        if (frame->slots[i].value.origin && frame->slots[i].place == place)
            return frame->slots[i].value;
    }
    return (struct traced_value){0};
}

static void store(struct traced_frame *frame, int32_t place, struct traced_value value)
{
    for (struct argument_slot *slot = frame->slots; slot < frame->slots + SLOTS; slot++) {
        if (llabs((int64_t)slot->place - place) < WORD)
            *slot = (struct argument_slot){0};
        if (!slot->value.origin && value.origin == FROM_ARGUMENT) {
            *slot = (struct argument_slot){place, value};
            value.origin = FROM_NOTHING;
        }
    }
}

static void execute(struct traced_frame *frame, const struct pt_register_moves *moves)
{
    for (const struct pt_register_move *move = moves->moves; move < moves->moves + moves->count;
         move++) {
        struct traced_value sum = value_in(frame, move->base, move->offset);
        bool on_stack = sum.origin == FROM_STACK;

        if (move->kind == PT_MOVE_STORE && on_stack)
            store(frame, sum.offset, value_in(frame, move->value, 0));
        if (move->kind == PT_MOVE_LOAD)
            sum = on_stack ? load(frame, sum.offset) : (struct traced_value){0};
        if (move->kind != PT_MOVE_STORE && move->value < REGISTERS)
            frame->registers[move->value] = sum;
    }
    for (unsigned number = 0; number < REGISTERS; number++) {
        if (moves->clobbers & pt_register_bit(number))
            frame->registers[number] = (struct traced_value){0};
    }
}

/* Keeps what @other agrees with, and returns whether anything was dropped. */
static bool keep_common(struct traced_frame *frame, const struct traced_frame *other)
{
    struct traced_frame before = *frame;

    for (unsigned number = 0; number < REGISTERS; number++) {
        if (!is_same_value(frame->registers[number], other->registers[number]))
            frame->registers[number] = (struct traced_value){0};
    }
    for (struct argument_slot *slot = frame->slots; slot < frame->slots + SLOTS; slot++) {
        if (!is_same_value(slot->value, load(other, slot->place)))
            *slot = (struct argument_slot){0};
    }
    return memcmp(&before, frame, sizeof(before)) != 0;
}

struct function_trace {
    struct pt_module *module;
    struct pt_address_range range;
    GHashTable *instructions; /* by address */
    GQueue changed;
};

static void arrive(struct function_trace *trace, uint64_t elf_addr,
                   const struct traced_frame *frame)
{
    struct traced_instruction *instruction = g_hash_table_lookup(trace->instructions, &elf_addr);

    if (elf_addr < trace->range.start || elf_addr >= trace->range.end)
        return;
    if (!instruction) {
        instruction = g_new(struct traced_instruction, 1);
        *instruction = (struct traced_instruction){
            elf_addr, pt_register_moves_at(trace->module, elf_addr), *frame};
        g_hash_table_add(trace->instructions, instruction);
    } else if (!keep_common(&instruction->before, frame)) {
        return;
    }
    g_queue_push_head(&trace->changed, instruction);
}

/* Leaves *@found alone unless the code is understood. */
static void trace_function(const struct frame_question *question, struct traced_frame *found)
{
    g_autoptr(GHashTable) instructions =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    struct function_trace trace = {
        question->module,
        pt_module_function_extent(question->module, question->elf_addr - question->after_call),
        instructions, G_QUEUE_INIT};
    struct traced_frame frame = {0}, at_target = {0};

    frame.registers[pt_arch.sp].origin = FROM_STACK;
    if (question->argument < REGISTERS)
        frame.registers[question->argument].origin = FROM_ARGUMENT;
    arrive(&trace, trace.range.start, &frame);
    for (int steps = 0; trace.changed.length && steps < MOST_STEPS; steps++) {
        const struct traced_instruction *next = g_queue_pop_head(&trace.changed);
        uint64_t end = next->elf_addr + next->moves.length;

        frame = next->before;
        if (!question->after_call && next->elf_addr == question->elf_addr)
            at_target = frame;
        execute(&frame, &next->moves);
        if (question->after_call && next->moves.calls && end == question->elf_addr)
            at_target = frame;
        if (next->moves.target)
            arrive(&trace, next->moves.target, &frame);
        if (next->moves.goes_on)
            arrive(&trace, end, &frame);
    }
    if (!trace.changed.length)
        *found = at_target;
    g_queue_clear(&trace.changed);
}

/* It lasts until the next call. */
static const struct traced_frame *frame_at(struct pt_frame_values *values,
                                           const struct pt_space *space,
                                           const struct pt_cursor *cursor, unsigned argument)
{
    static const struct traced_frame unknown;
    const struct pt_mapping *mapping = pt_space_find(space, pt_cursor_code_addr(cursor));

    if (!mapping || mapping->module->kind != PT_MODULE_FILE || cursor->registers.is_32_bit)
        return &unknown;

    struct frame_question question = {mapping->module, cursor->pc - mapping->bias,
                                      cursor->after_call, argument};
    struct frame_answer *answer = g_hash_table_lookup(values->answers, &question);
    if (!answer) {
        if (g_hash_table_size(values->answers) == MOST_ANSWERS)
            g_hash_table_remove_all(values->answers);
        answer = g_new0(struct frame_answer, 1);
        answer->question = question;
        trace_function(&question, &answer->frame);
        g_hash_table_add(values->answers, answer);
    }
    return &answer->frame;
}

/* What the register that gives @origin held at the entry. */
static bool find_origin(const struct traced_frame *frame, const struct pt_cursor *cursor,
                        unsigned origin, uint64_t candidates, uint64_t *value)
{
    for (unsigned number = 0; number < REGISTERS; number++) {
        if (candidates & pt_register_bit(number) && frame->registers[number].origin == origin &&
            pt_register_get(cursor, number, value)) {
            *value -= frame->registers[number].offset;
            return true;
        }
    }
    return false;
}

bool pt_frame_values_find_frame_pointer(struct pt_frame_values *values,
                                        const struct pt_space *space, struct pt_cursor *cursor)
{
    const struct traced_frame *frame = frame_at(values, space, cursor, PT_NO_REGISTER);
    struct traced_value wanted = frame->registers[pt_arch.frame_pointer];
    uint64_t entry_sp;

    if (wanted.origin != FROM_STACK ||
        !find_origin(frame, cursor, FROM_STACK, pt_register_bit(pt_arch.sp), &entry_sp))
        return false;
    pt_cursor_set_frame_pointer(cursor, entry_sp + wanted.offset);
    return true;
}

bool pt_frame_values_argument(struct pt_frame_values *values, const struct pt_space *space,
                              const struct pt_cursor *cursor, uint32_t index, uint64_t *argument)
{
    const struct traced_frame *frame = frame_at(values, space, cursor, pt_argument_register(index));
    uint64_t entry_sp;

    if (find_origin(frame, cursor, FROM_ARGUMENT, UINT64_MAX, argument))
        return true;
    if (!find_origin(frame, cursor, FROM_STACK, UINT64_MAX, &entry_sp))
        return false;
    for (const struct argument_slot *slot = frame->slots; slot < frame->slots + SLOTS; slot++) {
        if (slot->value.origin && pt_cursor_read(cursor, entry_sp + slot->place, argument)) {
            *argument -= slot->value.offset;
            return true;
        }
    }
    return false;
}
