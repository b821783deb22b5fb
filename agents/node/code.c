#include "agents/node/code.h"

#define CODE_SIZE 64
#define KIND_MASK 15
#define STREAM_CODE 8
#define DATA_HEADER (PT_V8_ITEMS + 12 * PT_WORD)
#define WRAPPER_SHARED 8
#define MOST_CALLS 4096

#define ALIGNMENT 32 /* of instructions */
#define FIRST_READ 4096
#define LARGEST_READ 65536
#define LARGEST_CODE (2 << 20)

static uint64_t item(const struct pt_memory_struct *array, uint64_t index)
{
    return pt_v8_word(array, PT_V8_ITEMS + index * PT_WORD);
}

static void read_calls(struct pt_v8 *v8, struct pt_v8_code *code,
                       const struct pt_memory_struct *data)
{
    struct entry {
        uint64_t position;
        int32_t literal, padding;
    };
    const struct pt_v8_offsets *at = &v8->heap.layout.at;
    g_autoptr(GBytes) table =
        pt_v8_read_bytes(&v8->heap, item(data, at->inlining_item), PT_V8_ITEMS);
    size_t size = 0;
    const struct entry *entries = table ? g_bytes_get_data(table, &size) : NULL;

    code->call_count = MIN(size / sizeof(*entries), MOST_CALLS);
    code->calls = g_new(struct pt_v8_inlined_call, code->call_count);
    v8->kept_bytes += code->call_count * sizeof(*code->calls);
    for (uint32_t i = 0; i < code->call_count; i++) {
        uint64_t offset = PT_V8_ITEMS + entries[i].literal * PT_WORD;
        bool is_recursive = entries[i].literal == -1;

        code->calls[i] = (struct pt_v8_inlined_call){
            pt_v8_position_unpack(entries[i].position),
            is_recursive ? code->function
                         : pt_v8_function_get(
                               v8, pt_v8_field(&v8->heap, item(data, at->literals_item), offset))};
    }
}

static bool read_optimised(struct pt_v8 *v8, struct pt_v8_code *code)
{
    const struct pt_v8_offsets *at = &v8->heap.layout.at;
    struct pt_memory_struct data;

    if (pt_v8_read(&v8->heap, code->data, DATA_HEADER, &data) < 0 ||
        pt_v8_small_integer(pt_v8_word(&data, PT_WORD)) <= at->inlining_item)
        return false;

    uint64_t shared = item(&data, at->shared_item);
    code->id = item(&data, at->id_item);
    code->function = pt_v8_function_get(
        v8, at->shared_is_wrapped ? pt_v8_field(&v8->heap, shared, WRAPPER_SHARED) : shared);
    if (code->function)
        read_calls(v8, code, &data);
    return code->function;
}

/* Reads the Code object itself, if it has the instructions at @start. */
static bool read_head(struct pt_v8 *v8, uint64_t object, uint64_t start, struct pt_v8_code *code,
                      uint64_t *positions)
{
    const struct pt_v8_layout *layout = &v8->heap.layout;
    struct pt_memory_struct copy;

    if (pt_v8_read(&v8->heap, object, CODE_SIZE, &copy) != layout->is.code_type ||
        (layout->at.code_start && pt_v8_word(&copy, layout->at.code_start) != start))
        return false;

    int32_t kind = (int32_t)pt_memory_field(&copy, layout->at.code_flags, 1) & KIND_MASK;
    *code = (struct pt_v8_code){{.object = object},
                                kind > layout->is.baseline_kind    ? PT_V8_OPTIMISED
                                : kind == layout->is.baseline_kind ? PT_V8_BASELINE
                                : kind == layout->at.regexp_kind   ? PT_V8_REGEXP
                                                                   : PT_V8_STUB,
                                start,
                                pt_memory_field(&copy, layout->at.code_size, sizeof(uint32_t)),
                                .data = pt_v8_word(&copy, layout->at.code_data),
                                .is_maglev = kind == layout->is.baseline_kind + 1};
    *positions = pt_v8_word(&copy, layout->at.code_positions);
    return true;
}

static bool is_same_code(struct pt_v8 *v8, const struct pt_v8_record *record)
{
    const struct pt_v8_code *known = (const struct pt_v8_code *)record;
    const struct pt_v8_offsets *at = &v8->heap.layout.at;
    uint64_t id_offset = PT_V8_ITEMS + at->id_item * PT_WORD;
    struct pt_v8_code now;
    uint64_t positions;

    /* A dead object may still point to the place of its instructions. */
    if (at->code_start && pt_memory_pointer(&v8->heap.memory, known->start - at->code_header +
                                                                  STREAM_CODE) != record->object)
        return false;
    return read_head(v8, record->object, known->start, &now, &positions) &&
           now.kind == known->kind && now.size == known->size &&
           (now.kind == PT_V8_OPTIMISED ? pt_v8_field(&v8->heap, now.data, id_offset) == known->id
                                        : now.data == known->data);
}

static void clear_code(struct pt_v8_record *record)
{
    struct pt_v8_code *code = (struct pt_v8_code *)record;

    g_bytes_unref(code->positions);
    g_free(code->calls);
    g_clear_pointer(&code->checkpoints, g_array_unref);
    g_bytes_unref(code->translations);
}

/* Gives the code whose instructions start at @start, or NULL. @header has the words before them. */
static struct pt_v8_code *code_at(struct pt_v8 *v8, uint64_t start, const uint64_t *header)
{
    const struct pt_v8_layout *layout = &v8->heap.layout;
    uint64_t object =
        layout->at.code_start ? header[STREAM_CODE / PT_WORD] : start - layout->at.code_header + 1;
    struct pt_v8_code code;
    uint64_t positions;

    if (!pt_v8_is_pointer(header[0]) || !pt_v8_is_pointer(header[1]))
        return NULL;

    struct pt_v8_code *known = pt_v8_table_find(&v8->codes, start);
    if (known && pt_v8_record_holds(v8, &known->record, is_same_code))
        return known;
    if (!read_head(v8, object, start, &code, &positions))
        return NULL;
    code.record.clear = clear_code;
    if (code.kind == PT_V8_OPTIMISED && !read_optimised(v8, &code))
        return NULL;
    if (code.kind == PT_V8_OPTIMISED || code.kind == PT_V8_BASELINE)
        code.positions = pt_v8_keep(v8, pt_v8_read_bytes(&v8->heap, positions, PT_V8_ITEMS));
    return pt_v8_table_add(v8, &v8->codes, start, &code.record, sizeof(code));
}

/* Nothing leads from an instruction to its object, so this goes back to the nearest header. */
struct pt_v8_code *pt_v8_code_search(struct pt_v8 *v8, uint64_t address)
{
    uint64_t header_size = v8->heap.layout.at.code_header;
    uint64_t words[LARGEST_READ / PT_WORD];
    uint64_t header = address / ALIGNMENT * ALIGNMENT - header_size;

    /* Only the first piece is sure to be mapped throughout, so the others are aligned. */
    for (uint64_t size = FIRST_READ; address - header < LARGEST_CODE;) {
        uint64_t base = header / size * size;

        if (!pt_memory_read(&v8->heap.memory, base, words,
                            MIN(size, header + 2 * PT_WORD - base))) {
            if (size == FIRST_READ)
                return NULL;
            size = FIRST_READ;
            continue;
        }
        for (; header - base <= size - 2 * PT_WORD; header -= ALIGNMENT) {
            struct pt_v8_code *code =
                code_at(v8, header + header_size, words + (header - base) / PT_WORD);

            if (code)
                return address - code->start < code->size ? code : NULL;
        }
        if (header % PT_WORD || header - base < size)
            return NULL;
        size = address - header > LARGEST_READ ? LARGEST_READ : FIRST_READ;
    }
    return NULL;
}

bool pt_v8_code_holds(struct pt_v8 *v8, struct pt_v8_code *code)
{
    return pt_v8_record_holds(v8, &code->record, is_same_code);
}
