/* The reader of CPython, on a process whose memory is the input; and of its source files. */
#include "agents/python/agent.h"
#include "agents/python/line_table.h"
#include "agents/python/scopes.h"
#include "agents/python/vm.h"
#include "tests/fuzz/runtime.h"

#define WORD sizeof(uint64_t)
#define OBJECT_SIZE 256
#define TID 7
#define PTHREAD_SIZE 1024
#define RUNTIME (MEMORY_START + 20 * WORD) /* in the last samples, which the seeds leave unused */
#define IS_BYTES (1 << 27)
#define IS_STRING (1 << 28)
#define IS_DICT (1 << 29)
#define COMPACT_ASCII 25

static const struct pt_python_layout *layout_of(int minor)
{
    const struct pt_python_build *build = pt_python_interpreter.layouts;

    while (build->layout.minor != minor)
        build++;
    return &build->layout;
}

static uint64_t read_python(struct pt_bytes input)
{
    static const char *const variables[] = {"Py_Version", [1 ... 19] = "", "_PyRuntime", NULL};
    static const struct runtime python = {&pt_python_agent, "libpython3.so", variables,
                                          PT_PYTHON_LOOP, "Work.heavy"};

    return runtime_sample(&python, input.at, input.size);
}

/* The seed that is being made. */
static GByteArray *memory;
static const struct pt_python_layout *layout;

static void set_bytes(uint64_t address, const void *bytes, size_t size)
{
    memcpy(memory->data + address - MEMORY_START, bytes, size);
}

static void set(uint64_t address, uint64_t word)
{
    set_bytes(address, &word, sizeof(word));
}

static uint64_t allocate(size_t size)
{
    uint64_t address = MEMORY_START + memory->len;

    for (size_t done = 0; done < size; done += WORD)
        SEED_PUT(memory, uint64_t, 0);
    return address;
}

static uint64_t make_object(const char *type_name, uint64_t type_flags)
{
    uint64_t type = allocate(layout->type_dict_offset + 2 * WORD);
    uint64_t object = allocate(OBJECT_SIZE);

    set_bytes(type, type_name, strlen(type_name));
    set(type + layout->type_name, type);
    set(type + layout->type_flags, type_flags);
    set(object, 1);
    set(object + layout->object_type, type);
    return object;
}

static uint64_t make_string(const char *text)
{
    uint64_t string = make_object("str", IS_STRING);

    set(string + layout->string_length, strlen(text));
    set(string + layout->string_state, COMPACT_ASCII << layout->string_kind_shift);
    set_bytes(string + layout->string_ascii_data, text, strlen(text));
    return string;
}

static uint64_t make_code(void)
{
    uint64_t code = make_object("code", 0);
    uint64_t bytes = make_object("bytes", IS_BYTES);

    set(bytes + layout->object_size, WORD);
    set(bytes + layout->bytes_data, 0x0241e90102d90280);
    set(code + layout->object_size, WORD);
    set(code + layout->code_name, make_string("Work.heavy"));
    set(code + layout->code_file, make_string("work.py"));
    set(code + layout->code_lines, bytes);
    if (layout->minor < 11)
        set(code + layout->code_bytecode, bytes);
    return code;
}

static uint64_t make_frame(uint64_t previous, uint64_t code, uint64_t state)
{
    uint64_t frame = allocate(OBJECT_SIZE);

    set(frame + layout->frame_previous, previous);
    set(frame + layout->frame_code, code);
    set(frame + layout->frame_instruction, layout->minor < 11 ? 2 : code + layout->code_bytecode);
    set(frame + layout->frame_state, state);
    return frame;
}

/* Two frames, run by one loop or by two. */
static uint64_t make_thread(uint64_t interpreter)
{
    uint64_t thread = allocate(layout->thread_root_cframe + OBJECT_SIZE);
    uint64_t pthread = allocate(PTHREAD_SIZE);
    uint64_t cframe = allocate(3 * WORD);
    uint64_t code = make_code();
    uint64_t outer =
        make_frame(layout->minor == 12 ? make_frame(0, 0, 3) : 0, code, layout->minor == 9);
    uint64_t inner = make_frame(outer, code, layout->minor == 9);

    for (uint64_t at = 0; at < PTHREAD_SIZE; at += WORD)
        set(pthread + at, TID);
    set(thread + layout->thread_interpreter, interpreter);
    set(thread + layout->thread_pthread, pthread);
    if (layout->thread_tid)
        set(thread + layout->thread_tid, TID);
    if (layout->thread_cframe) {
        set(thread + layout->thread_cframe, cframe);
        set(cframe + layout->cframe_previous, thread + layout->thread_root_cframe);
    }
    set(layout->thread_frame ? thread + layout->thread_frame : cframe + layout->cframe_frame,
        inner);
    return thread;
}

static void make_seed(GPtrArray *seeds, int minor)
{
    memory = seed_add(seeds);
    layout = layout_of(minor);
    allocate(sizeof(struct runtime_head) + PTHREAD_SIZE);

    uint64_t stack = allocate(3 * WORD);
    uint64_t interpreter = allocate(layout->interpreter_modules + PTHREAD_SIZE);
    struct runtime_head head = {.variables = {0x030000f0 | minor << 16},
                                .samples = {{NATIVE_CODE + 8, stack}, {2 * NATIVE_CODE, stack}}};

    set_bytes(MEMORY_START, &head, sizeof(head));
    set(stack, NATIVE_CODE + 8);
    set(stack + WORD, 2 * NATIVE_CODE);
    set(RUNTIME + layout->runtime_interpreters, interpreter);
    set(interpreter + layout->interpreter_modules, make_object("dict", IS_DICT));
    set(interpreter + layout->interpreter_threads, make_thread(interpreter));
    allocate(4096 - memory->len % 4096); /* snapshots copy more than they need */
}

static void make_seeds(GPtrArray *seeds)
{
    make_seed(seeds, 11);
    make_seed(seeds, 12);
}

FUZZ_TARGET("python", read_python, make_seeds)

/* The same memory, as the objects that threads' names are found in. */
static bool read_input(void *input, uint64_t address, void *bytes, size_t size)
{
    struct pt_bytes rest = pt_bytes_from(*(struct pt_bytes *)input, address - MEMORY_START);

    if (address < MEMORY_START || !rest.size || size > rest.size)
        return false;
    if (size)
        memcpy(bytes, rest.at, size);
    return true;
}

static uint64_t read_objects(struct pt_bytes input)
{
    struct pt_memory target = {read_input, &input};
    uint64_t found = 0;

    for (int minor = 9; minor <= 15; minor++) {
        struct pt_python_heap heap = {layout_of(minor), &target};
        struct pt_python_key key = {.text = "_name"};
        uint64_t object = pt_python_word(&heap, MEMORY_START);
        g_autofree char *name = pt_python_string(&heap, pt_python_attribute(&heap, object, &key));

        g_array_unref(pt_python_items(&heap, object));
        g_array_unref(pt_python_threads(&heap, object));
        g_assert(!name || g_utf8_validate(name, -1, NULL));
        found += name != NULL;
    }
    return found;
}

static void make_object_seeds(GPtrArray *seeds)
{
    memory = seed_add(seeds);
    layout = layout_of(11);
    allocate(WORD);

    uint64_t thread = make_object("Thread", 0);
    uint64_t type = thread - layout->type_dict_offset - 2 * WORD;
    uint64_t dict = make_object("dict", IS_DICT);
    uint64_t keys = allocate(OBJECT_SIZE);
    uint64_t item = keys + layout->keys_index + WORD;

    set(MEMORY_START, thread);
    set(type + layout->type_dict_offset, 2 * WORD);
    set(thread + 2 * WORD, dict);
    set(dict + layout->dict_keys, keys);
    set(keys + layout->keys_index_size, 3);
    set(keys + layout->keys_count, 1);
    set(item + WORD, make_string("_name"));
    set(item + 2 * WORD, make_string("worker"));
}

FUZZ_TARGET("python-objects", read_objects, make_object_seeds)

static uint64_t read_source(struct pt_bytes input)
{
    g_autofree char *source = input_text(input);
    g_autoptr(GArray) scopes = pt_python_scan_scopes(source);

    for (uint32_t line = 1; line < 8; line++) {
        g_free(pt_python_qualify(scopes, "f", line));
        g_free(pt_python_qualify(scopes, "<lambda>", line));
        pt_python_line(input, 8 + (int)line, line, input.size);
    }
    return scopes->len;
}

static void make_source_seeds(GPtrArray *seeds)
{
    static const char *const source =
        "class A:\n\t'''\\'''' # (\n\t@d(\n1)\n\tasync def f(): \\\n lambda: \"\"\n";

    seed_add_texts(seeds, &source, 1);
}

FUZZ_TARGET("python-source", read_source, make_source_seeds)
