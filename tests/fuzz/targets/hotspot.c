/* The reader of HotSpot. The input replaces the start of a made-up JVM's memory, which ends with
 * its tables: short inputs leave those sound, and spend their changes on code and methods. */
#include "agents/hotspot/agent.h"
#include "agents/hotspot/stack_chunks.h"
#include "tests/fuzz/runtime.h"

#define AT(member) (MEMORY_START + offsetof(struct jvm, member))
#define LOG2_SEGMENT_SIZE 7
#define PLACEHOLDER 1000
#define RETURN_OFFSET 14

struct blob {
    uint64_t name, code, method, deopt, scopes, mutable_data, immutable_data;
    uint32_t size, frame_size, frame_complete, data, compile_id, stubs, metadata, points;
    uint32_t dependencies, zero, mutable_size, immutable_size;
};

struct block {
    uint64_t used;
    struct blob blob;
    uint8_t code[64];
    uint64_t metadata[2];
    uint8_t scopes[16];
    struct point {
        int32_t pc_offset, scope;
    } points[2];
    uint8_t split_scopes[32];
};
G_STATIC_ASSERT(sizeof(struct block) == 2 << LOG2_SEGMENT_SIZE);

struct const_method {
    uint64_t pool;
    uint16_t flags, code_size, name, signature;
    uint64_t words;
};

struct symbol {
    uint16_t length;
    char body[14];
};

struct jvm {
    struct runtime_head head;
    uint64_t version, low_bound, high_bound, heaps, call_stub_return, counters, object_class;
    uint64_t can_redefine;
    uint64_t heap_array[3], heap[5];
    uint8_t segment_map[8];
    char blob_names[3][16];
    struct block blocks[3];
    uint64_t stack[24];
    uint64_t method[2];
    struct const_method const_method;
    uint8_t bytecodes_and_lines[16];
    uint64_t pool[5], klass[2];
    struct symbol symbols[3];
    uint32_t counter[6];
    char counter_name[32];

    struct {
        uint64_t name, value;
    } table[128];
    char names[4096];
};

static const char *const variables[] = {"gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride",
                                        "gHotSpotVMTypeEntryTypeNameOffset",
                                        "gHotSpotVMTypeEntrySizeOffset", NULL};

#define IN_BLOB(member) offsetof(struct blob, member)
#define IN_CONST(member) offsetof(struct const_method, member)

static const struct pt_jvm_layout offsets = {
    .statics = {.low_bound = AT(low_bound),
                .high_bound = AT(high_bound),
                .heaps = AT(heaps),
                .call_stub_return = AT(call_stub_return),
                .counters = AT(counters),
                .object_class = AT(object_class),
                .can_redefine = AT(can_redefine),
                .loaders = AT(object_class),
                .java_heap = AT(heaps)},
    .array = {.length = 0, .data = 8},
    .heap = {.memory = 0, .segment_map = 16, .log2_segment_size = 32},
    .space = {.low = 0, .high = 8},
    .block = {.size_of = offsetof(struct block, blob)},
    .blob = {.name = IN_BLOB(name),
             .size = IN_BLOB(size),
             .frame_size = IN_BLOB(frame_size),
             .frame_complete = IN_BLOB(frame_complete),
             .code = IN_BLOB(code),
             .data = IN_BLOB(data),
             .relocation_size = IN_BLOB(zero),
             .mutable_data = IN_BLOB(mutable_data),
             .mutable_size = IN_BLOB(mutable_size)},
    .nmethod = {.size_of = sizeof(struct blob),
                .method = IN_BLOB(method),
                .compile_id = IN_BLOB(compile_id),
                .stubs = IN_BLOB(stubs),
                .original_pc = IN_BLOB(zero),
                .deopt = IN_BLOB(deopt),
                .deopt_method_handle = IN_BLOB(deopt),
                .metadata = IN_BLOB(metadata),
                .scopes = IN_BLOB(scopes),
                .points = IN_BLOB(points),
                .dependencies = IN_BLOB(dependencies),
                .immutable_data = IN_BLOB(immutable_data),
                .immutable_size = IN_BLOB(immutable_size)},
    .point = {.size_of = sizeof(struct point), .scope = offsetof(struct point, scope)},
    .method = {.size_of = 16},
    .const_method = {.size_of = sizeof(struct const_method),
                     .words = IN_CONST(words),
                     .flags = IN_CONST(flags),
                     .code_size = IN_CONST(code_size),
                     .name = IN_CONST(name),
                     .signature = IN_CONST(signature),
                     .has_lines = 1},
    .pool = {.size_of = 16, .source_file = 8},
    .klass = {.loader = 8, .source_file = 10},
    .symbol = {.body = offsetof(struct symbol, body)},
    .counters = {.count = 4},
    .counter = {.name = 4, .value = 8},
};

static bool read_jvm(void *jvm, uint64_t address, void *bytes, size_t size)
{
    return address - MEMORY_START <= sizeof(struct jvm) - size &&
           memcpy(bytes, (char *)jvm + (address - MEMORY_START), size);
}

static uint64_t find_variable(void *jvm, const char *name)
{
    for (size_t i = 0; variables[i]; i++) {
        if (g_str_equal(name, variables[i]))
            return AT(head.variables) + i * sizeof(uint64_t);
    }
    return 0;
}

static void add_to_table(struct jvm *jvm, const char *name, uint64_t value)
{
    size_t row = 0;
    size_t used = 0;

    for (; jvm->table[row].name; row++)
        used += strlen(jvm->names + used) + 1;
    g_strlcpy(jvm->names + used, name, sizeof(jvm->names) - used);
    jvm->table[row].name = AT(names) + used;
    jvm->table[row].value = value ?: PLACEHOLDER + row;
}

/* The reader itself tells which names it needs, and where in its layout each one's value goes. */
static void fill_table(struct jvm *jvm)
{
    static const char lack[] = "its tables lack ";
    const struct pt_memory memory = {read_jvm, jvm};
    struct pt_jvm_layout layout;

    add_to_table(jvm, "Abstract_VM_Version::_vm_major_version", AT(version));
    for (;;) {
        g_autoptr(pt_error) error = pt_jvm_layout_read(&memory, find_variable, &layout);

        if (!error || !g_str_has_prefix(error->cause, lack))
            break;
        add_to_table(jvm, error->cause + strlen(lack), 0);
    }
    for (size_t at = offsetof(struct pt_jvm_layout, statics);
         at < offsetof(struct pt_jvm_layout, routines); at += sizeof(uint64_t)) {
        uint64_t found = G_STRUCT_MEMBER(uint64_t, &layout, at);

        if (found)
            jvm->table[found - PLACEHOLDER].value = G_STRUCT_MEMBER(uint64_t, &offsets, at);
    }
}

static uint64_t code_of(size_t block)
{
    return AT(blocks[0].code) + block * sizeof(struct block);
}

/* Block 0 is a compiled method, 1 the interpreter, and 2 a stub. */
static void fill_block(struct jvm *jvm, size_t index)
{
#define FROM_BLOB(member) (offsetof(struct block, member) - offsetof(struct block, blob))
    static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x10\x90\xe8\x00\x01\x00\x00"
                               "\x48\x8b\x45\xe8\x74\x02\xeb\xf8\x48\x83\xc4\x10\x5d\xc3";
    const uint8_t excess = jvm->version > 17;
    const uint8_t scopes[] = {0,          excess,     1 + excess, 2 + excess,
                              1 + excess, 2 + excess, 3 + excess};
    const uint64_t start = code_of(index) - FROM_BLOB(code);
    struct block *block = &jvm->blocks[index];

    *block = (struct block){
        true,
        {.name = AT(blob_names) + index * sizeof(*jvm->blob_names),
         .code = code_of(index),
         .method = AT(method),
         .scopes = start + FROM_BLOB(scopes),
         .size = FROM_BLOB(points),
         .frame_size = index ? 0 : 4,
         .frame_complete = 8,
         .data = FROM_BLOB(metadata),
         .stubs = FROM_BLOB(code) + sizeof(code),
         .metadata = FROM_BLOB(metadata),
         .points = FROM_BLOB(points),
         .dependencies = FROM_BLOB(split_scopes)},
        .metadata = {AT(method), AT(method)},
        .points = {{RETURN_OFFSET, 4}, {RETURN_OFFSET + 6, 1}},
    };
    memcpy(block->code, code, sizeof(code));
    memcpy(block->scopes, scopes, sizeof(scopes));
    memcpy(block->split_scopes, scopes, sizeof(scopes));
    if (jvm->version < 25)
        return;
    block->blob.code = FROM_BLOB(code);
    block->blob.mutable_data = start + FROM_BLOB(metadata);
    block->blob.mutable_size = sizeof(block->metadata);
    block->blob.immutable_data = start + FROM_BLOB(points);
    block->blob.points = 0;
    block->blob.scopes = sizeof(block->points);
    block->blob.immutable_size = sizeof(block->points) + sizeof(scopes);
}

static void fill_jvm(struct jvm *jvm, uint64_t version)
{
    *jvm = (struct jvm){
        .head = {{AT(table), sizeof(*jvm->table), 0, sizeof(uint64_t)},
                 {{code_of(2), AT(stack[0]), AT(stack[16])},
                  {code_of(0) + RETURN_OFFSET, AT(stack[1]), AT(stack[16])},
                  {code_of(0), AT(stack[4]), AT(stack[16])},
                  {code_of(1) + RETURN_OFFSET, AT(stack[5]), AT(stack[16])},
                  {NATIVE_CODE, AT(stack[0])}}},
        .version = version,
        .low_bound = AT(blocks),
        .high_bound = AT(stack),
        .heaps = AT(heap_array),
        .call_stub_return = code_of(2) + RETURN_OFFSET,
        .counters = AT(counter),
        .object_class = AT(klass),
        .heap_array = {1, AT(heap_array[2]), AT(heap)},
        .heap = {AT(blocks), AT(stack), AT(segment_map), 0, LOG2_SEGMENT_SIZE},
        .segment_map = {0, 1, 0, 1, 0, 1},
        .blob_names = {"nmethod", "Interpreter", "StubRoutines"},
        .stack = {code_of(0) + RETURN_OFFSET, [3] = AT(stack[16]), code_of(1) + RETURN_OFFSET,
                  [8] = AT(bytecodes_and_lines), [13] = AT(method), [15] = AT(stack[18]),
                  AT(stack[20]), code_of(2) + RETURN_OFFSET, [21] = 2 * NATIVE_CODE},
        .method = {AT(const_method)},
        .const_method = {AT(pool), .flags = 1, .code_size = 4, .name = 1, .signature = 2,
                         .words = 5},
        .bytecodes_and_lines = {[4] = 0xff, 2, 20, 9},
        .pool = {AT(klass), 1, 0, AT(symbols[1]), AT(symbols[2])},
        .klass = {AT(symbols[0]), AT(klass)},
        .symbols = {{3, "a/B"}, {1, "m"}, {9, "(I[La/B;)V"}},
        .counter = {8, 1, 48, 16, 12},
        .counter_name = "java.cls.unloadedClasses",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(jvm->blocks); i++)
        fill_block(jvm, i);
    fill_table(jvm);
    add_to_table(jvm, "StubRoutines::_copy", AT(blocks[2].blob.code));
}

static const uint8_t releases[] = {17, 21, 25, 11};

static const struct jvm *sound_jvm(unsigned choice)
{
    static struct jvm jvms[G_N_ELEMENTS(releases)];

    choice %= G_N_ELEMENTS(jvms);
    if (!jvms[choice].version)
        fill_jvm(&jvms[choice], releases[choice]);
    return &jvms[choice];
}

/* What only symbols lead to: the list of stubs, and a virtual thread's frames on the heap. The
 * stack stands in for both. */
static void read_beyond_tables(struct jvm *memory)
{
    struct pt_jvm jvm = {runtime_host(), {read_jvm, memory}, .layout = offsets};
    struct pt_jvm_chunk_reader reader = {
        {&jvm.memory, &jvm.layout, true, .references.size = PT_WORD},
        .tail = {3 * PT_WORD},
        .parent = {PT_WORD},
        .sp = {4},
        .bottom = {12},
        .first_word = PT_WORD};
    g_autoptr(GByteArray) copy = g_byte_array_new();
    struct pt_memory_text name;

    jvm.layout.version = 21;
    jvm.layout.symbols.stubs = AT(stack[3]);
    jvm.unloading = &(struct pt_jvm_unloading){.memory = &jvm.memory, .layout = &jvm.layout};
    jvm.code_cache = pt_jvm_code_cache_create(&jvm.memory, &jvm.layout, jvm.unloading);
    jvm.methods = pt_jvm_methods_create(&jvm.memory, &jvm.layout, jvm.unloading);
    pt_jvm_stub_name(&jvm.stubs, &jvm.memory, &jvm.layout,
                     pt_jvm_stub_start(&jvm.stubs, &jvm.memory, &jvm.layout, code_of(2)), &name);
    pt_jvm_copy_chunks(&reader, AT(stack), copy);

    uint64_t chunk[2 + G_N_ELEMENTS(memory->stack)] = {G_N_ELEMENTS(chunk) - 1};
    memcpy(chunk + 2, memory->stack, sizeof(memory->stack));
    pt_jvm_push_chunks(&jvm, &(struct pt_agent_walk){.time = UINT64_MAX / 2}, chunk,
                       G_N_ELEMENTS(chunk));
    pt_jvm_stub_list_clear(&jvm.stubs);
    pt_int_map_clear(&jvm.routines);
    pt_jvm_methods_destroy(jvm.methods);
    pt_jvm_code_cache_destroy(jvm.code_cache);
}

static uint64_t read_hotspot(struct pt_bytes input)
{
    static const struct runtime hotspot = {&pt_hotspot_agent, "libjvm.so", variables, "SpinPause",
                                           "a.B.m"};
    g_autofree struct jvm *jvm = g_memdup2(sound_jvm(input_byte(&input)), sizeof(*jvm));

    pt_bytes_copy(&input, jvm, MIN(input.size, sizeof(*jvm)));
    read_beyond_tables(jvm);
    return runtime_sample(&hotspot, jvm, sizeof(*jvm));
}

static void make_seeds(GPtrArray *seeds)
{
    for (uint8_t choice = 0; choice < 5; choice++) {
        GByteArray *seed = seed_add(seeds);

        SEED_PUT(seed, uint8_t, choice);
        seed_put(seed, sound_jvm(choice), offsetof(struct jvm, table) + choice / 4 * 1280);
    }
}

FUZZ_TARGET("hotspot", read_hotspot, make_seeds)
