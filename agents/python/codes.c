#include "agents/python/codes.h"

#include "agents/lib/markers.h"
#include "agents/python/line_table.h"
#include "agents/python/read_stack.h"
#include "agents/python/source_files.h"

#define MOST_KEPT_BYTES (24 << 20)
#define BYTES_PER_TABLE 256 /* these two roughly, for a GHashTable */
#define BYTES_PER_ENTRY 32
#define MOST_PLACES 4096 /* that are remembered in one */

struct python_code_key {
    uint64_t address;
    uint32_t stamp;
    uint32_t copy; /* of the bytecode */
};

struct code_object {
    struct python_code_key key;
    struct pt_python_bytecode bytecode;
    char *name; /* NULL if it cannot be read */
    char *file;
    const char *module;
    bool is_hidden;
    uint32_t first_line;
    GBytes *lines;      /* or NULL */
    GHashTable *frames; /* an instruction's offset to its pt_agent_frame_id */
};

struct pt_python_codes {
    GHashTable *known;
    struct pt_python_files *files;
    uint64_t type; /* of code objects, once one has been seen */
    size_t kept_bytes;
};

static guint hash_key(const void *key)
{
    return ((const struct python_code_key *)key)->stamp +
           ((const struct python_code_key *)key)->copy +
           ((const struct python_code_key *)key)->address / 16;
}

static gboolean is_same_key(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct python_code_key)) == 0;
}

static void destroy_code(void *data)
{
    struct code_object *code = data;

    g_free(code->name);
    g_free(code->file);
    g_bytes_unref(code->lines);
    g_hash_table_unref(code->frames);
    g_free(code);
}

void pt_python_codes_destroy(struct pt_python_codes *codes)
{
    g_hash_table_unref(codes->known);
    pt_python_files_destroy(codes->files);
    g_free(codes);
}

static struct pt_python_codes *codes_of(struct pt_python_vm *vm)
{
    if (vm->codes && vm->codes->kept_bytes >= MOST_KEPT_BYTES)
        g_clear_pointer(&vm->codes, pt_python_codes_destroy);
    if (!vm->codes) {
        vm->codes = g_new0(struct pt_python_codes, 1);
        vm->codes->known = g_hash_table_new_full(hash_key, is_same_key, destroy_code, NULL);
        vm->codes->files = pt_python_files_create(vm->base.process->pid);
    }
    return vm->codes;
}

bool pt_python_is_current(const struct pt_python_vm *vm, const struct pt_raw_frame *frame)
{
    struct pt_stack_reader reader = {&vm->layout, vm->base.address, .memory = &vm->base.memory};

    return stamp_frame(&reader, frame) == frame->stamp;
}

static struct pt_python_bytecode find_bytecode(const struct pt_python_heap *heap,
                                               const struct python_code_key *key,
                                               const struct pt_memory_struct *object)
{
    const struct pt_python_layout *layout = heap->layout;

    if (layout->minor < 11) {
        uint64_t bytes = pt_memory_field(object, layout->code_bytecode, PT_WORD);
        uint64_t start = bytes + layout->bytes_data;

        return (struct pt_python_bytecode){start, pt_python_word(heap, bytes + layout->object_size),
                                           start};
    }

    /* The array of copies starts with its length. */
    uint64_t copies = pt_memory_field(object, layout->code_copies, PT_WORD);
    return (struct pt_python_bytecode){
        key->copy ? pt_python_word(heap, copies + (key->copy + UINT64_C(1)) * PT_WORD)
                  : key->address + layout->code_bytecode,
        .size = pt_memory_field(object, layout->object_size, PT_WORD) * PT_PYTHON_UNIT};
}

/* The allocator links a freed object into a list by its first word, which was a small count. */
static bool has_been_freed(const struct pt_python_layout *layout,
                           const struct pt_memory_struct *object)
{
    return !layout->is_free_threaded &&
           (!pt_memory_field(object, 0, 4) || pt_memory_field(object, 4, 2));
}

static bool read_code(struct pt_python_vm *vm, struct code_object *code)
{
    const struct pt_python_heap *heap = &vm->heap;
    const struct pt_python_layout *layout = &vm->layout;
    struct pt_memory_struct object;

    if (!pt_memory_read_struct(heap->memory, code->key.address,
                               MAX(layout->code_lines, layout->code_copies) + PT_WORD, &object))
        return false;

    uint64_t type = pt_memory_field(&object, layout->object_type, PT_WORD);
    if (!type || (type != vm->codes->type && !pt_python_is_a(heap, code->key.address, "code")))
        return false;
    vm->codes->type = type;
    code->name = pt_python_string(heap, pt_memory_field(&object, layout->code_name, PT_WORD));
    code->file = pt_python_string(heap, pt_memory_field(&object, layout->code_file, PT_WORD));
    code->first_line = pt_memory_field(&object, layout->code_first_line, 4);
    if (!has_been_freed(layout, &object)) {
        code->lines = pt_python_bytes(heap, pt_memory_field(&object, layout->code_lines, PT_WORD));
        code->bytecode = find_bytecode(heap, &code->key, &object);
    }
    return code->name && code->file;
}

static void complete_name(struct pt_python_vm *vm, struct code_object *code)
{
    struct pt_python_files *files = vm->codes->files;
    char *qualified = vm->layout.minor < 11 ? pt_python_qualified_name(files, code->file,
                                                                       code->name, code->first_line)
                                            : NULL;

    if (qualified) {
        g_free(code->name);
        code->name = qualified;
    }
    code->module = pt_python_module_name(files, code->file);
    /* From 3.13 on this stands below each __init__, to check its result. */
    code->is_hidden = g_str_equal(code->file, "__init__") && g_str_equal(code->name, "__init__");
}

/* A line table may have megabytes. */
static size_t size_of(const struct code_object *code)
{
    return sizeof(*code) + BYTES_PER_TABLE + strlen(code->name ?: "") + strlen(code->file ?: "") +
           (code->lines ? g_bytes_get_size(code->lines) : 0);
}

/* It lasts until the next call. */
static struct code_object *code_of(struct pt_python_vm *vm, const struct pt_raw_frame *frame)
{
    struct python_code_key key = {frame->code, frame->stamp, frame->flags};
    struct code_object *code = g_hash_table_lookup(codes_of(vm)->known, &key);

    if (code)
        return code;
    code = g_new0(struct code_object, 1);
    code->key = key;
    code->frames = g_hash_table_new(NULL, NULL);
    g_hash_table_add(vm->codes->known, code);
    /* Before as well, since a new copy of the same code may come back to its place. */
    if (pt_python_is_current(vm, frame) && read_code(vm, code) && pt_python_is_current(vm, frame)) {
        complete_name(vm, code);
    } else {
        g_clear_pointer(&code->name, g_free);
        code->bytecode = (struct pt_python_bytecode){0};
    }
    vm->codes->kept_bytes += size_of(code);
    return code;
}

struct pt_python_bytecode pt_python_bytecode_of(struct pt_python_vm *vm,
                                                const struct pt_raw_frame *frame)
{
    return code_of(vm, frame)->bytecode;
}

/* A frame that has yet to start stands just before its first instruction. */
static uint32_t line_at(const struct pt_python_vm *vm, const struct code_object *code,
                        uint64_t offset)
{
    if (!code->lines || offset >= code->bytecode.size)
        return code->lines && -offset <= PT_PYTHON_UNIT ? code->first_line : 0;
    return pt_python_line((struct pt_bytes){.at = g_bytes_get_data(code->lines, NULL),
                                            .size = g_bytes_get_size(code->lines)},
                          vm->layout.minor, code->first_line, offset);
}

static pt_agent_frame_id frame_at(const struct pt_python_vm *vm, struct code_object *code,
                                  uint64_t pc)
{
    struct pt_agent_host *host = vm->base.host;
    uint64_t offset = code->bytecode.pc_base + pc - code->bytecode.start;
    pt_agent_frame_id id = GPOINTER_TO_UINT(g_hash_table_lookup(code->frames, (void *)offset));

    if (id)
        return id;
    if (!code->name)
        return pt_vm_marker(&vm->base, "[unknown Python frame]");
    id = host->intern_frame(host, &(struct pt_agent_frame){code->name, .module = code->module,
                                                           .file = code->file,
                                                           .line = line_at(vm, code, offset)});
    if (g_hash_table_size(code->frames) < MOST_PLACES) {
        g_hash_table_insert(code->frames, (void *)offset, GUINT_TO_POINTER(id));
        vm->codes->kept_bytes += BYTES_PER_ENTRY;
    }
    return id;
}

void pt_python_name_stack(struct pt_python_vm *vm, const struct pt_raw_stack *raw,
                          bool is_collecting, struct pt_python_stack *stack)
{
    struct pt_logical_stack *logical = &stack->logical;
    uint32_t next = 0;

    logical->count = 0;
    logical->approximate = false;
    stack->has_addresses = raw->flags & PT_PYTHON_HAS_ADDRESSES;
    if (is_collecting) {
        logical->is_entry[0] = false;
        logical->frames[logical->count++] =
            vm->base.host->intern_frame(vm->base.host, PT_GARBAGE_COLLECTION_FRAME);
    }
    for (; next < raw->count && logical->count < PT_MAX_RAW_FRAMES; next++) {
        const struct pt_raw_frame *frame = &raw->frames[next];
        struct code_object *code = code_of(vm, frame);

        if (code->is_hidden && !frame->is_entry)
            continue;
        logical->is_entry[logical->count] = frame->is_entry;
        stack->positions[logical->count] = (struct pt_python_position){
            frame->method, code->bytecode, code->bytecode.pc_base + frame->pc};
        logical->frames[logical->count++] = frame_at(vm, code, frame->pc);
    }
    logical->whole = raw->whole && next == raw->count;
}
