/* The reader of CRuby, on a process whose memory is the input. */
#include "agents/ruby/agent.h"
#include "agents/ruby/vm.h"
#include "tests/fuzz/runtime.h"

#define WORD sizeof(uint64_t)
#define FRAMES 4
#define NATIVE_STACK_SIZE 64

enum variable {
    VERSION,
    VM = 2,
    OBJECT_CLASS,
    SYMBOL_TABLES, /* three words, found by their looks */
};

/* These are operators' ids, which are their own serial numbers. */
enum id {
    ID_CLASSPATH = 1,
    ID_ATTACHED,
    ID_METHOD,
    IDS = '+' + 1,
};

static uint64_t read_ruby(struct pt_bytes input)
{
    static const char *const variables[] = {"ruby_api_version", "", "ruby_current_vm_ptr",
                                            "rb_cObject", NULL};
    static const struct runtime ruby = {&pt_ruby_agent, "libruby.so", variables, "rb_vm_exec",
                                        "block in Object#m"};

    return runtime_sample(&ruby, input.at, input.size);
}

/* The seed that is being made. */
static GByteArray *memory;
static const struct pt_ruby_layout *layout;

static void set(uint64_t address, uint64_t word)
{
    memcpy(memory->data + address - MEMORY_START, &word, sizeof(word));
}

static uint64_t allocate(size_t size)
{
    uint64_t address = MEMORY_START + memory->len;

    for (size_t done = 0; done < size; done += WORD)
        SEED_PUT(memory, uint64_t, 0);
    return address;
}

/* Takes pairs of an offset and a word. */
#define OBJECT(...)                                                                                \
    object((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / WORD)

static uint64_t object(const uint64_t *pairs, size_t count)
{
    uint64_t last = 0;

    for (size_t i = 0; i < count; i += 2)
        last = MAX(last, pairs[i]);

    uint64_t address = allocate(last + WORD);
    for (size_t i = 0; i < count; i += 2)
        set(address + pairs[i], pairs[i + 1]);
    return address;
}

static uint64_t string(const char *text)
{
    uint64_t address = allocate(layout->string_embedded + strlen(text));

    if (layout->string_length_mask) {
        set(address, layout->type_string | strlen(text) << layout->string_length_shift);
    } else {
        set(address, layout->type_string);
        set(address + layout->string_length, strlen(text));
    }
    memcpy(memory->data + address - MEMORY_START + layout->string_embedded, text, strlen(text));
    return address;
}

static uint64_t array(uint64_t items, uint64_t length)
{
    return OBJECT(0, layout->type_array, layout->array_length, length, layout->array_items, items);
}

static uint64_t make_symbols(void)
{
    uint64_t page = OBJECT(2 * WORD * ID_CLASSPATH, string("__classpath__"), 2 * WORD * ID_ATTACHED,
                           string("__attached__"), 2 * WORD * ID_METHOD, string("c"),
                           2 * WORD * '+', string("+"));

    return array(OBJECT(0, array(page, UINT64_C(2) * IDS)), 1);
}

/* Each version keeps a class's name, or what it is the singleton of, in one of three ways. Shape N
 * has the variable whose id is N. */
static uint64_t make_class(uint64_t flags, enum id key, uint64_t value)
{
    flags |= layout->type_class;
    if (layout->extension_path)
        return OBJECT(0, flags,
                      key == ID_CLASSPATH ? layout->extension_path : layout->extension_attached,
                      value);
    if (layout->shape_size)
        return OBJECT(0, flags | (uint64_t)key << layout->shape_shift, layout->extension_variables,
                      OBJECT(0, value));

    uint64_t table =
        OBJECT(layout->table_end, 1, layout->table_entries, OBJECT(WORD, key, 2 * WORD, value));
    return OBJECT(0, flags, layout->class_extension, OBJECT(layout->extension_variables, table));
}

static uint64_t make_shapes(void)
{
    uint64_t first = (uint64_t)ID_CLASSPATH * layout->shape_size;
    uint64_t second = (uint64_t)ID_ATTACHED * layout->shape_size;

    return OBJECT(first + layout->shape_name, ID_CLASSPATH, first + layout->shape_count, 1,
                  second + layout->shape_name, ID_ATTACHED, second + layout->shape_count, 1);
}

static uint64_t make_entry(uint64_t owner, uint64_t iseq)
{
    return OBJECT(0, layout->memo_entry, layout->entry_owner, owner, layout->entry_definition,
                  OBJECT(layout->definition_iseq, iseq, layout->definition_name, ID_METHOD));
}

static uint64_t make_iseq(void)
{
    uint64_t iseq = OBJECT(0, layout->memo_iseq, layout->iseq_body, 0);

    set(iseq + layout->iseq_body,
        OBJECT(layout->body_type, layout->iseq_of_method, layout->body_code_words, 99,
               layout->body_code, WORD, layout->body_outermost, iseq, layout->body_path,
               array(OBJECT(0, string("a.rb")), 1), layout->body_label, string("block in m"),
               layout->body_base_label, string("m"), layout->body_line_count, 2, layout->body_lines,
               OBJECT(0, 5, 16, 6), layout->body_line_index,
               OBJECT(0, 1, 6 * WORD, 1, 16 * WORD, 0)));
    return iseq;
}

/* A C method of a singleton class, under Ruby code at two places. */
static uint64_t make_frames(uint64_t class, uint64_t singleton)
{
    uint64_t iseq = make_iseq();
    uint64_t in_ruby = make_entry(class, iseq);
    uint64_t in_c = make_entry(singleton, 0);
    uint64_t scopes[] = {
        OBJECT(0, in_c, 2 * WORD, layout->magic_c_method | layout->flag_local),
        OBJECT(0, in_ruby, 2 * WORD, layout->flag_local | layout->flag_finish),
    };
    uint64_t frames = allocate((size_t)FRAMES * layout->frame_size);

    for (uint64_t i = 0; i < FRAMES - 1; i++) {
        uint64_t frame = frames + i * layout->frame_size;

        set(frame + layout->frame_pc, i * i * 20 * WORD - (i == 1) * 18 * WORD);
        set(frame + layout->frame_sp, frames);
        set(frame + layout->frame_iseq, i ? iseq : 0);
        set(frame + layout->frame_scope, scopes[i > 0] + 2 * WORD);
    }
    return frames;
}

static uint64_t make_vm(uint64_t frames, uint64_t native_stack)
{
    uint64_t fiber = OBJECT(layout->fiber_stack, frames, layout->fiber_stack_words,
                            (uint64_t)FRAMES * layout->frame_size / WORD, layout->fiber_frame,
                            frames, layout->fiber_native_base, native_stack + NATIVE_STACK_SIZE,
                            layout->fiber_native_size, NATIVE_STACK_SIZE + WORD);
    uint64_t group = OBJECT(layout->object_class, 1);
    uint64_t thread = OBJECT(layout->thread_fiber, fiber, layout->thread_group, group,
                             layout->thread_name, string("named"));
    uint64_t ractor =
        OBJECT(layout->ractor_link, 0, layout->ractor_main_thread, thread, layout->ractor_group,
               group, layout->ractor_threads, thread + layout->thread_link);
    uint64_t vm =
        OBJECT(layout->vm_shapes, make_shapes(), layout->vm_ractors, ractor + layout->ractor_link,
               layout->vm_main_ractor, ractor, layout->vm_main_thread, thread);

    set(thread + layout->thread_link, ractor + layout->ractor_threads);
    set(thread + layout->thread_link + WORD, ractor + layout->ractor_threads);
    set(thread + layout->thread_ractor, ractor);
    set(fiber + layout->fiber_thread, thread);
    set(thread + layout->thread_vm, vm);
    set(ractor + layout->ractor_link, vm + layout->vm_ractors);
    return vm;
}

static void make_seed(void)
{
    allocate(sizeof(struct runtime_head));

    uint64_t stack = OBJECT(0, NATIVE_CODE + 8, WORD, 2 * NATIVE_CODE, 2 * WORD, 0);
    uint64_t class = make_class(0, ID_CLASSPATH, string("Object"));
    uint64_t singleton = make_class(layout->class_is_singleton, ID_ATTACHED, class);
    uint64_t symbols = make_symbols();
    struct runtime_head head = {
        .variables = {[VERSION] = (uint64_t)layout->minor << 32 | layout->major,
                      [VM] = make_vm(make_frames(class, singleton), stack),
                      [OBJECT_CLASS] = class,
                      [SYMBOL_TABLES] = 1000,
                      symbols,
                      symbols},
        .samples = {{2 * NATIVE_CODE, stack}, {MEMORY_START, stack, stack}},
    };

    set(class + layout->object_class, singleton);
    memcpy(memory->data, &head, sizeof(head));
    allocate(4096 - memory->len % 4096); /* the symbols are sought in whole pages */
}

static void make_seeds(GPtrArray *seeds)
{
    for (size_t i = 0; i < pt_ruby_interpreter.layout_count; i++) {
        memory = seed_add(seeds);
        layout = (const struct pt_ruby_layout *)pt_ruby_interpreter.layouts + i;
        make_seed();
    }
}

FUZZ_TARGET("ruby", read_ruby, make_seeds)
