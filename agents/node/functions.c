#include "agents/node/functions.h"

#include "agents/node/collections.h"
#include "src/base/clock.h"

#define SHARED_DATA 8
#define SHARED_SIZE 64
#define INTERPRETER_DATA_BYTECODE 8
#define FEEDBACK_HEADER 48
#define SLOT_BYTES 24 /* of an integer map, for each key */

#define SCOPE_FLAGS 8
#define SCOPE_LOCALS 24
#define SCOPE_REST 32
#define MOST_INLINE_LOCALS 74 /* more have a table for their names */
#define HAS_CLASS_VARIABLE (1 << 10)
#define HAS_NAME (3 << 12)
#define HAS_INFERRED_NAME (1 << 14)

struct declaration {
    char *name; /* may be NULL or empty */
    int32_t start, end;
};

static void read_scope(struct pt_v8_heap *heap, uint64_t scope, const struct pt_memory_struct *head,
                       struct declaration *declaration)
{
    bool range_first = heap->layout.at.scope_starts_with_range;
    uint32_t flags = pt_v8_word(head, SCOPE_FLAGS) >> (range_first ? 0 : 32);
    uint64_t locals = (uint32_t)pt_v8_small_integer(pt_v8_word(head, SCOPE_LOCALS));
    uint64_t words = (range_first ? 2 : 0) + locals + (locals > MOST_INLINE_LOCALS ? 1 : locals) +
                     !!(flags & HAS_CLASS_VARIABLE);
    uint64_t at = SCOPE_REST + words * PT_WORD;

    if (flags & HAS_NAME) {
        declaration->name = pt_v8_read_text(heap, pt_v8_field(heap, scope, at));
        at += 2 * PT_WORD;
    }
    if (flags & HAS_INFERRED_NAME) {
        if (!declaration->name || !*declaration->name) {
            g_free(declaration->name);
            declaration->name = pt_v8_read_text(heap, pt_v8_field(heap, scope, at));
        }
        at += PT_WORD;
    }
    at = range_first ? SCOPE_REST : at;
    declaration->start = pt_v8_small_integer(pt_v8_field(heap, scope, at));
    declaration->end = pt_v8_small_integer(pt_v8_field(heap, scope, at + PT_WORD));
}

/* False if the name should be there, and is not. */
static bool name_function(struct pt_v8_heap *heap, struct pt_v8_function *function, uint64_t scope)
{
    const struct pt_v8_script *script = function->script;
    struct declaration declaration = {.start = PT_V8_NOWHERE};
    struct pt_memory_struct head;
    uint32_t column = 0;

    if (function->number) {
        if (pt_v8_read(heap, scope, SCOPE_REST, &head) == heap->layout.is.scope_type)
            read_scope(heap, scope, &head, &declaration);
        else if (!(declaration.name = pt_v8_read_text(heap, scope)))
            return false;
    }

    g_autofree char *name = declaration.name;
    uint32_t line = pt_v8_script_line(script, declaration.start, &column);
    /* Node makes a function of a whole CommonJS module. */
    bool is_whole = declaration.start <= 0 && declaration.end > 0 &&
                    (uint32_t)declaration.end >= script->length;
    if (name && *name)
        function->name = g_steal_pointer(&name);
    else if (!function->number || is_whole)
        function->name = g_strdup("(top level)");
    else
        function->name = line ? g_strdup_printf("(anonymous:%u)", line) : g_strdup("(anonymous)");
    function->signature =
        g_strdup_printf("%s (%s:%u:%u)", function->name, script->file ?: script->module,
                        MAX(line, 1), MAX(column, 1));
    return true;
}

static void clear_function(struct pt_v8_record *record)
{
    struct pt_v8_function *function = (struct pt_v8_function *)record;

    g_free(function->name);
    g_free(function->signature);
    pt_int_map_clear(&function->frames);
}

static bool read_shared(struct pt_v8 *v8, uint64_t shared, struct pt_memory_struct *copy)
{
    return pt_v8_read(&v8->heap, shared, SHARED_SIZE, copy) == v8->heap.layout.is.shared_type;
}

static struct pt_v8_script *script_in(struct pt_v8 *v8, const struct pt_memory_struct *shared)
{
    return pt_v8_script_get(v8, pt_v8_word(shared, v8->heap.layout.at.shared_script));
}

static uint32_t number_in(const struct pt_v8 *v8, const struct pt_memory_struct *shared)
{
    return pt_memory_field(shared, v8->heap.layout.at.shared_number, sizeof(uint32_t));
}

static bool reads_as(struct pt_v8 *v8, const struct pt_v8_function *function,
                     struct pt_memory_struct *copy)
{
    return read_shared(v8, function->record.object, copy) &&
           number_in(v8, copy) == function->number && script_in(v8, copy) == function->script;
}

static bool is_same_function(struct pt_v8 *v8, const struct pt_v8_record *record)
{
    struct pt_memory_struct copy;

    return reads_as(v8, (const struct pt_v8_function *)record, &copy);
}

struct pt_v8_function *pt_v8_function_get(struct pt_v8 *v8, uint64_t shared)
{
    struct pt_v8_function *known = pt_v8_table_find(&v8->functions, pt_v8_address(shared));
    struct pt_memory_struct copy;

    if (known && pt_v8_record_holds(v8, &known->record, is_same_function))
        return known;
    if (!read_shared(v8, shared, &copy))
        return NULL;

    struct pt_v8_function function = {
        {shared, .clear = clear_function}, script_in(v8, &copy), .number = number_in(v8, &copy)};
    if (!function.script ||
        !name_function(&v8->heap, &function, pt_v8_word(&copy, v8->heap.layout.at.shared_name)))
        return NULL;

    /* A collection may have moved its strings while they were read. */
    if (!reads_as(v8, &function, &copy)) {
        clear_function(&function.record);
        return NULL;
    }
    return pt_v8_table_add(v8, &v8->functions, pt_v8_address(shared), &function.record,
                           sizeof(function));
}

struct pt_agent_frame pt_v8_function_frame(const struct pt_v8_function *function, uint32_t line)
{
    const struct pt_v8_script *script = function->script;

    return (struct pt_agent_frame){function->name, function->signature, script->module,
                                   script->file, .line = script->file ? line : 0};
}

pt_agent_frame_id pt_v8_function_intern(struct pt_v8 *v8, struct pt_v8_function *function,
                                        uint32_t line)
{
    pt_agent_frame_id id = pt_int_map_get(&function->frames, line);

    if (id)
        return id;

    struct pt_agent_frame frame = pt_v8_function_frame(function, line);
    v8->kept_bytes += SLOT_BYTES;
    return pt_int_map_intern(&function->frames, line, v8->host->intern_frame(v8->host, &frame));
}

/* Baseline code, and a copy of the interpreter's entry, each go between a function and its
 * bytecode. */
static bool has_bytecode(struct pt_v8 *v8, const struct pt_memory_struct *shared, uint64_t array)
{
    const struct pt_v8_layout *layout = &v8->heap.layout;
    uint64_t data = pt_v8_word(shared, SHARED_DATA);
    struct pt_memory_struct copy;

    for (int hops = 0; hops < 2 && data != array; hops++) {
        int32_t type = pt_v8_read(&v8->heap, data, layout->at.code_data + PT_WORD, &copy);

        if (type != layout->is.code_type && type != layout->is.interpreter_data_type)
            return false;
        data = pt_v8_word(&copy, type == layout->is.code_type ? layout->at.code_data
                                                              : INTERPRETER_DATA_BYTECODE);
    }
    return data == array;
}

static struct pt_v8_function *owner(struct pt_v8 *v8, uint64_t shared, uint64_t array)
{
    struct pt_memory_struct copy;

    return read_shared(v8, shared, &copy) && has_bytecode(v8, &copy, array)
               ? pt_v8_function_get(v8, shared)
               : NULL;
}

static struct pt_v8_function *find_owner(struct pt_v8 *v8, uint64_t array, uint64_t closure,
                                         uint64_t feedback)
{
    /* A closure that was moved has lost its map, but keeps its fields for a while. */
    struct pt_v8_function *function =
        owner(v8, pt_v8_field(&v8->heap, closure, v8->heap.layout.at.closure_shared), array);
    struct pt_memory_struct copy;

    if (function || pt_v8_read(&v8->heap, feedback, FEEDBACK_HEADER, &copy) < 0)
        return function;
    for (uint64_t at = 2 * PT_WORD; !function && at < FEEDBACK_HEADER; at += PT_WORD)
        function = owner(v8, pt_v8_word(&copy, at), array);
    return function;
}

static void clear_bytecode(struct pt_v8_record *record)
{
    struct pt_v8_bytecode *bytecode = (struct pt_v8_bytecode *)record;

    g_bytes_unref(bytecode->bytes);
    g_bytes_unref(bytecode->positions);
    pt_int_map_clear(&bytecode->lines);
}

static bool is_same_bytecode(struct pt_v8 *v8, const struct pt_v8_record *record)
{
    struct pt_memory_struct copy;

    return reads_as(v8, ((const struct pt_v8_bytecode *)record)->function, &copy) &&
           has_bytecode(v8, &copy, record->object);
}

/* A dead function still points to its bytecode, whose place that of another may have taken. So
 * after a full collection the frame has to vouch for it again. Functions without a file may be
 * generated twins, which differ in nothing else, so then each frame has to. */
static bool is_still_owned(struct pt_v8 *v8, struct pt_v8_bytecode *bytecode, uint64_t closure,
                           uint64_t feedback)
{
    struct pt_v8_record *record = &bytecode->record;
    bool has_file = bytecode->function->script->file;

    if (!pt_v8_may_have_collected(v8, bytecode->proved_at) &&
        (has_file || pt_v8_calm_until(v8, v8->time) == PT_V8_CALM))
        return true;

    uint64_t now = pt_now();
    const struct pt_v8_function *function = find_owner(v8, record->object, closure, feedback);
    g_autoptr(GBytes) bytes =
        pt_v8_read_bytes(&v8->heap, record->object, v8->heap.layout.at.bytecode_data);
    record->gone = (function && function != bytecode->function) ||
                   (bytes && !g_bytes_equal(bytes, bytecode->bytes));
    if (record->gone || (!function && !has_file))
        return false;
    pt_v8_watch_heap(v8, closure, bytecode->function->record.object);
    bytecode->proved_at = has_file && record->read_at < v8->time ? now : v8->time;
    return true;
}

struct pt_v8_bytecode *pt_v8_bytecode_get(struct pt_v8 *v8, uint64_t array, uint64_t closure,
                                          uint64_t feedback)
{
    const struct pt_v8_layout *layout = &v8->heap.layout;
    struct pt_v8_bytecode *known = pt_v8_table_find(&v8->bytecodes, array);
    struct pt_memory_struct copy;

    if (known && pt_v8_record_holds(v8, &known->record, is_same_bytecode) &&
        is_still_owned(v8, known, closure, feedback))
        return known;
    if (pt_v8_read(&v8->heap, array, layout->at.bytecode_data, &copy) != layout->is.bytecode_type)
        return NULL;

    struct pt_v8_bytecode bytecode = {{array, .clear = clear_bytecode},
                                      .function = find_owner(v8, array, closure, feedback),
                                      .proved_at = v8->time};
    if (!bytecode.function ||
        !(bytecode.bytes =
              pt_v8_keep(v8, pt_v8_read_bytes(&v8->heap, array, layout->at.bytecode_data))))
        return NULL;
    bytecode.positions =
        pt_v8_keep(v8, pt_v8_read_bytes(&v8->heap, pt_v8_word(&copy, layout->at.bytecode_positions),
                                        PT_V8_ITEMS));
    return pt_v8_table_add(v8, &v8->bytecodes, array, &bytecode.record, sizeof(bytecode));
}

uint32_t pt_v8_bytecode_line(struct pt_v8 *v8, struct pt_v8_bytecode *bytecode, int64_t offset)
{
    if (offset < -1 || offset >= (int64_t)g_bytes_get_size(bytecode->bytes))
        return 0;

    uint32_t known = pt_int_map_get(&bytecode->lines, offset);
    if (known)
        return known - 1;

    struct pt_v8_position position =
        pt_v8_position_at(&v8->heap.layout, bytecode->positions, offset);
    uint32_t line = pt_v8_script_line(bytecode->function->script, position.offset, NULL);
    v8->kept_bytes += SLOT_BYTES;
    pt_int_map_intern(&bytecode->lines, offset, line + 1);
    return line;
}
