#include "agents/node/checkpoints.h"

#include "src/base/bytes.h"
#include "src/unwind/aarch64.h"

/* Items of the deoptimization data. Each exit has three: a bytecode, a translation and a pc. */
#define TRANSLATIONS_ITEM 0
#define BYTECODES_ITEM 2
#define FIRST_EXIT_ITEM 12
#define MOST_ITEMS (1 << 18)
#define LARGEST_CODE (2 << 20)
#define MOST_CALLS (1 << 16)
#define MOST_OPERATIONS (1 << 16)

/* A translation is a list of operations, each with so many operands. */
static const uint8_t operand_counts[] = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
                                         3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                         1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1};
enum {
    LAST_INTERPRETED_FRAME = 1,
    FIRST_BEGIN = 14,
    LAST_BEGIN = 15,
    REPEAT =
        sizeof(operand_counts) - 1, /* those of an earlier translation; higher ones imply a count */
};

struct point {
    uint32_t end; /* of the call or the branch */
    uint32_t translation;
};

struct translation_operation {
    uint32_t code;
    uint64_t operands[6];
};

struct raw_frames {
    uint32_t depth;
    struct raw_frame {
        int64_t offset, function, bytecode;
    } frames[PT_V8_DEEPEST_CHECKPOINT];
};

static uint64_t item_of(struct pt_v8 *v8, uint64_t array, uint64_t index)
{
    return pt_v8_field(&v8->heap, array, PT_V8_ITEMS + index * PT_WORD);
}

/* Where a branch that ends at @end goes, as an offset; or -1. */
static int64_t branch_target(const uint8_t *code, uint32_t end)
{
    int32_t last;

    memcpy(&last, code + end - sizeof(last), sizeof(last));
#ifdef __x86_64__
    bool branches = code[end - 5] == 0xe9 || (code[end - 6] == 0x0f && code[end - 5] >> 4 == 8);
    return branches ? (int64_t)end + last : -1;
#else
    int64_t distance = pt_aarch64_is_jump(last) ? pt_aarch64_branch_distance(last)
                                                : pt_aarch64_conditional_distance(last);
    return end % sizeof(last) == 0 && distance ? end - 4 + distance : -1;
#endif
}

static void add_checks(struct pt_v8 *v8, struct pt_v8_code *code, const uint64_t *exits,
                       uint32_t count)
{
    g_autofree uint8_t *bytes = g_malloc(code->size + 1);
    struct pt_int_map translations = {0};

    if (!pt_memory_read(&v8->heap.memory, code->start, bytes, code->size))
        return;
    for (size_t i = 0; i < count; i++)
        pt_int_map_intern(&translations, exits[3 * i + 2] >> 32,
                          (exits[3 * i + 1] >> 32) % INT32_MAX + 1);
    for (uint32_t end = 6; end <= code->size; end++) {
        int64_t target = branch_target(bytes, end);
        uint32_t translation = target < 0 ? 0 : pt_int_map_get(&translations, target);

        if (translation)
            g_array_append_vals(code->checkpoints, &(struct point){end, translation - 1}, 1);
    }
    pt_int_map_clear(&translations);
}

/* The table of safepoints follows the instructions. */
static void add_calls(struct pt_v8 *v8, struct pt_v8_code *code, const uint64_t *exits,
                      uint32_t count)
{
    struct {
        uint32_t slots, length, form, tagged_slots;
    } head;
    uint64_t at = code->start + code->size;
    struct pt_memory_cache table = {.source = &v8->heap.memory};

    if (!pt_memory_cache_read(&table, at, &head, sizeof(head)) || !(head.form & 1) ||
        head.length > MOST_CALLS)
        return;

    uint32_t pc_size = head.form >> 4 & 7;
    uint32_t index_size = head.form >> 7 & 7;
    at += sizeof(head);
    for (uint32_t i = 0; i < head.length;
         i++, at += 2 * pc_size + index_size + 1 + (head.form >> 1 & 7)) {
        uint64_t pc = 0;
        uint64_t number = 0;

        if (!pt_memory_cache_read(&table, at, &pc, pc_size) ||
            !pt_memory_cache_read(&table, at + pc_size, &number, index_size))
            return;
        if (number && number <= count)
            g_array_append_vals(code->checkpoints, &(struct point){pc, exits[3 * number - 2] >> 32},
                                1);
    }
}

static int compare_points(const void *first, const void *second)
{
    uint32_t ends[] = {((const struct point *)first)->end, ((const struct point *)second)->end};

    return (ends[0] > ends[1]) - (ends[0] < ends[1]);
}

static void read_points(struct pt_v8 *v8, struct pt_v8_code *code)
{
    uint32_t items = pt_v8_small_integer(pt_v8_field(&v8->heap, code->data, PT_WORD));
    uint32_t count = (items - FIRST_EXIT_ITEM) / 3;

    code->checkpoints = g_array_new(false, false, sizeof(struct point));
    if (items <= FIRST_EXIT_ITEM || items > MOST_ITEMS || code->size > LARGEST_CODE)
        return;

    g_autofree uint64_t *exits = g_new(uint64_t, items);
    if (!pt_memory_read(&v8->heap.memory,
                        pt_v8_address(code->data) + PT_V8_ITEMS + FIRST_EXIT_ITEM * PT_WORD, exits,
                        3 * PT_WORD * count))
        return;
    code->translations = pt_v8_keep(
        v8, pt_v8_read_bytes(&v8->heap, item_of(v8, code->data, TRANSLATIONS_ITEM), PT_V8_ITEMS));
    add_checks(v8, code, exits, count);
    add_calls(v8, code, exits, count);
    g_array_sort(code->checkpoints, compare_points);
    v8->kept_bytes += code->checkpoints->len * sizeof(struct point);
}

static struct translation_operation take_operation(struct pt_bytes *bytes)
{
    struct translation_operation operation = {.code = pt_bytes_take_fixed(bytes, 1)};

    if (operation.code > REPEAT)
        return (struct translation_operation){REPEAT, {operation.code - REPEAT - 1}};
    for (int i = 0; i < operand_counts[operation.code]; i++)
        operation.operands[i] = pt_bytes_take_leb128(bytes);
    return operation;
}

static int64_t with_sign(uint64_t operand)
{
    return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

static bool begins(const struct translation_operation *operation)
{
    return operation->code == FIRST_BEGIN || operation->code == LAST_BEGIN;
}

static bool decode(GBytes *translations, uint32_t start, struct raw_frames *result)
{
    struct pt_bytes all = {g_bytes_get_data(translations, NULL),
                           .size = g_bytes_get_size(translations)};
    struct pt_bytes own = pt_bytes_from(all, start);
    struct translation_operation operation = take_operation(&own);
    struct pt_bytes earlier = pt_bytes_from(all, start - operation.operands[0]);
    uint64_t repeats = 0;

    result->depth = 0;
    if (!begins(&operation))
        return false;
    take_operation(&earlier);
    for (uint32_t i = 0; i < MOST_OPERATIONS && (own.size || repeats); i++) {
        struct translation_operation repeated = take_operation(&earlier);

        if (!repeats) {
            operation = take_operation(&own);
            repeats = operation.code == REPEAT ? operation.operands[0] : 0;
        }
        if (repeats) {
            operation = repeated;
            repeats--;
        }
        if (begins(&operation))
            break;
        if (operation.code > LAST_INTERPRETED_FRAME)
            continue;
        if (result->depth == PT_V8_DEEPEST_CHECKPOINT)
            return false;
        result->frames[result->depth++] =
            (struct raw_frame){with_sign(operation.operands[0]), with_sign(operation.operands[1]),
                               with_sign(operation.operands[2])};
    }
    return result->depth;
}

/* How many of the outer frames are the same activations. */
static uint32_t shared_depth(const struct raw_frames *first, const struct raw_frames *second)
{
    uint32_t depth = 1;

    while (depth < MIN(first->depth, second->depth) &&
           first->frames[depth - 1].offset == second->frames[depth - 1].offset &&
           first->frames[depth].function == second->frames[depth].function)
        depth++;
    return depth;
}

static void resolve(struct pt_v8 *v8, const struct pt_v8_code *code, const struct raw_frames *raw,
                    struct pt_v8_checkpoint *result)
{
    const struct pt_v8_layout *layout = &v8->heap.layout;
    uint64_t literals = item_of(v8, code->data, layout->at.literals_item);
    uint64_t bytecodes = item_of(v8, code->data, BYTECODES_ITEM);

    for (uint32_t i = 0; i < result->depth; i++) {
        const struct raw_frame *frame = &raw->frames[i];
        uint64_t table = pt_v8_field(&v8->heap, item_of(v8, bytecodes, frame->bytecode),
                                     layout->at.bytecode_positions);
        g_autoptr(GBytes) positions = pt_v8_read_bytes(&v8->heap, table, PT_V8_ITEMS);

        result->frames[i].function =
            i ? pt_v8_function_get(v8, item_of(v8, literals, frame->function)) : code->function;
        result->frames[i].offset = pt_v8_position_at(layout, positions, frame->offset).offset;
    }
}

bool pt_v8_checkpoint_at(struct pt_v8 *v8, struct pt_v8_code *code, uint64_t address,
                         struct pt_v8_checkpoint *result)
{
    if (!code->checkpoints)
        read_points(v8, code);
    if (!code->translations || !code->checkpoints->len)
        return false;

    const struct point *points = (const struct point *)code->checkpoints->data;
    uint32_t count = code->checkpoints->len;
    uint32_t offset = address - code->start;
    uint32_t next = 0;
    while (next < count && points[next].end <= offset)
        next++;

    /* The code starts and ends in the outer function. */
    struct raw_frames before = {.depth = 1};
    struct raw_frames after = {1, {{.offset = INT32_MIN}}};
    if ((next < count && !decode(code->translations, points[next].translation, &after)) ||
        (next && !decode(code->translations, points[next - 1].translation, &before)))
        return false;
    if (next < count && points[next].end == offset + 1)
        before = after;
    result->depth = shared_depth(&before, &after);
    result->may_be_deeper = result->depth < MAX(before.depth, after.depth);
    resolve(v8, code, &after, result);
    return true;
}
