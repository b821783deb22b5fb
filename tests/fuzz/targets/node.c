/* The reader of V8's heap. The input replaces the start of a made-up one, which has a function with
 * bytecode and optimised code, and that has another function inlined. */
#include "agents/node/sites.h"
#include "src/base/clock.h"
#include "tests/fuzz/runtime.h"

#define AT(member) (MEMORY_START + offsetof(struct heap, member))
#define OBJECT(member) (AT(member) + 1)
#define SMALL(number) ((uint64_t)(number) << 32)
#define MAP(type) (OBJECT(maps) + (type) * sizeof(uint64_t[2]))

enum type {
    STRING,
    SHARED,
    SCRIPT,
    SCOPE,
    BYTECODE,
    CODE,
    ARRAY,
    TYPES
};
#define FIRST_TYPE 128

struct heap {
    uint64_t stream[4], instructions[12];
    uint64_t code[8], data[18], literals[4], inlining[4], positions[4], translations[4];
    uint64_t wrapper[2], shared[2][8], scope[10], script[10], name[4], source[4];
    uint64_t closure[6], bytecode[10];
    uint64_t maps[TYPES][2];
    uint64_t padding[64];
};

static struct heap sound_heap(void)
{
    struct heap heap = {
        .stream = {MAP(ARRAY), OBJECT(code)},
        .instructions = {0x0000001a840f},
        .code = {MAP(CODE), OBJECT(data), OBJECT(positions), [5] = AT(instructions), SMALL(11), 64},
        .data = {MAP(ARRAY), SMALL(15),
                 OBJECT(translations), [5] = OBJECT(literals), [9] = OBJECT(wrapper),
                 OBJECT(inlining)},
        .literals = {MAP(ARRAY), SMALL(1), OBJECT(shared[1])},
        .inlining = {MAP(ARRAY), SMALL(16), 4},
        .positions = {MAP(ARRAY), SMALL(6), 0x108080808402},
        .translations = {MAP(ARRAY), SMALL(9), 0x000000010101000e},
        .wrapper = {MAP(ARRAY), OBJECT(shared[0])},
        .shared = {{MAP(SHARED), OBJECT(bytecode), 0, OBJECT(scope), 0, OBJECT(script), 0,
                    SMALL(1)},
                   {MAP(SHARED), 0, 0, OBJECT(name), 0, OBJECT(script), 0, SMALL(2)}},
        .scope = {MAP(SCOPE), 3 << 12, 0, 0, SMALL(1), SMALL(3), OBJECT(name)},
        .script = {MAP(SCRIPT), OBJECT(source), OBJECT(name)},
        .name = {MAP(STRING), SMALL(1), 'f'},
        .source = {MAP(STRING), SMALL(4), 0x0a620a61},
        .closure = {[4] = OBJECT(shared[0])},
        .bytecode = {MAP(BYTECODE), SMALL(8), 0, OBJECT(positions), [8] = 0x0405000405},
    };

    for (int type = 0; type < TYPES; type++)
        heap.maps[type][1] = SMALL(type ? FIRST_TYPE + type : 8);
    return heap;
}

static bool read_heap(void *heap, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset = address - MEMORY_START;

    return size <= sizeof(struct heap) && offset <= sizeof(struct heap) - size &&
           memcpy(bytes, (char *)heap + offset, size);
}

static uint64_t read_node(struct pt_bytes input)
{
    const struct pt_v8_constants types = {FIRST_TYPE + SHARED, FIRST_TYPE + SCRIPT,
                                          FIRST_TYPE + SCOPE,  FIRST_TYPE + BYTECODE,
                                          FIRST_TYPE + CODE,   .baseline_kind = 10};
    struct heap heap = sound_heap();
    struct pt_v8 *v8 = pt_v8_create(runtime_host(), (struct pt_memory){read_heap, &heap});
    struct pt_v8_layout *layout = &v8->heap.layout;
    uint64_t understood = 0;

    *layout = (struct pt_v8_layout){*pt_v8_offsets_of((const int32_t[]){13, 6}), types,
                                    .bytecode_count = 8};
    memset(layout->bytecode_sizes, 1, sizeof(layout->bytecode_sizes));
    pt_bytes_copy(&input, &heap, MIN(input.size, sizeof(heap)));

    /* The second round counts as later than all that was read. */
    for (int round = 0; round < 2; round++, v8->time = pt_now() + 60 * PT_SECOND) {
        struct pt_v8_bytecode *bytecode =
            pt_v8_bytecode_get(v8, OBJECT(bytecode), OBJECT(closure), OBJECT(data));

        for (uint64_t offset = 0; offset < 64; offset += 7) {
            const struct pt_v8_site *site = pt_v8_site_at(v8, AT(instructions) + offset);

            understood += site && site->place_count && bytecode;
            pt_v8_rule_derive(&v8->heap.memory, AT(instructions) + offset, 32);
            if (bytecode)
                pt_v8_bytecode_line(
                    v8, bytecode,
                    pt_v8_baseline_bytecode(layout, bytecode->positions, bytecode->bytes, offset));
        }
    }
    pt_v8_destroy(v8);
    return understood;
}

/* The second has no positions, and a checkpoint in their place. */
static void make_seeds(GPtrArray *seeds)
{
    struct heap heap = sound_heap();

    seed_put(seed_add(seeds), &heap, offsetof(struct heap, padding));
    heap.positions[1] = 0;
    heap.data[16] = SMALL(32);
    seed_put(seed_add(seeds), &heap, offsetof(struct heap, padding));
}

FUZZ_TARGET("node", read_node, make_seeds)
