/* What JIT compilers write, from the parser through the table of generated code to a step in each
 * piece of it. The input is a byte of flags, and the file. */
#include "agents/jit/ijit/log.h"
#include "agents/jit/jitdump.h"
#include "agents/jit/log_records.h"
#include "agents/jit/perf_map.h"
#include "src/base/machine.h"
#include "src/jitcode/table.h"
#include "tests/fuzz/stack.h"

#define NOW 1000
#define MOST_SAMPLED 64

struct host {
    struct pt_agent_host services;
    struct pt_profile *profile;
    struct pt_locations *naming;
    struct pt_code_table *table;
    struct pt_space space;
    uint64_t addresses[MOST_SAMPLED];
    uint32_t declared;
};

static struct pt_code_table *table_of(struct pt_agent_host *services)
{
    return ((struct host *)services)->table;
}

/* Each declaration follows a sample at its address, which it must then rename. */
static void declare(struct pt_agent_host *services, struct pt_agent_process *process,
                    const struct pt_agent_code *code)
{
    struct host *host = (struct host *)services;
    uint64_t address = code->start + code->size / 2;

    host->addresses[host->declared++ % MOST_SAMPLED] = address;
    pt_code_table_advance(host->table, NOW + host->declared);
    pt_code_table_locate(host->table, &host->space, address);
    pt_code_table_declare(host->table, code);
}

static void retire(struct pt_agent_host *services, struct pt_agent_process *process, uint64_t key,
                   uint64_t time)
{
    pt_code_table_retire(table_of(services), key, time);
}

static void move(struct pt_agent_host *services, struct pt_agent_process *process, uint64_t from,
                 uint64_t to, uint64_t time)
{
    pt_code_table_move(table_of(services), from, to, time);
}

static void patch(struct pt_agent_host *services, struct pt_agent_process *process, uint64_t start,
                  const void *bytes, uint64_t size, uint64_t time)
{
    pt_code_table_patch(table_of(services), start, bytes, size, time);
}

static void note(struct pt_agent_host *services, bool warning, const char *text, const char *remedy)
{
    g_assert(strlen(text));
}

static struct pt_jit_sink host_init(struct host *host, uint8_t flags)
{
    static const struct pt_event anonymous = {.kind = PT_EVENT_MAPPING, .mapping.path = "//anon"};
    static struct pt_module_set *modules;

    modules = modules ?: pt_module_set_create(false);
    *host = (struct host){.services = {.declare_code = declare,
                                       .retire_code = retire,
                                       .move_code = move,
                                       .patch_code = patch,
                                       .note = note},
                          .profile = pt_profile_create()};
    host->naming = pt_locations_create(host->profile);
    host->table = pt_code_table_create(host->profile, host->naming, 0);
    if (flags & 0x80)
        pt_code_table_expect_late(host->table);
    pt_space_init(&host->space);
    pt_space_map(&host->space,
                 &(struct pt_mapping){0, UINT64_MAX, 0, pt_module_set_open(modules, &anonymous),
                                      .executable = true});
    return (struct pt_jit_sink){&host->services, .path = "input"};
}

static uint64_t host_finish(struct host *host)
{
    static const uint64_t stack[8] = {0x101, 0x102, STACK_START + 32, 0x101};
    static struct pt_unwinder *unwinder;

    unwinder = unwinder ?: pt_unwinder_create();
    pt_code_table_advance(host->table, UINT64_C(1) << 62);
    for (uint32_t i = 0; i < MIN(host->declared, MOST_SAMPLED); i++) {
        struct pt_cursor cursor = cursor_at(host->addresses[i], stack, sizeof(stack));

        pt_code_table_locate(host->table, &host->space, cursor.pc);

        struct pt_generated *code = pt_code_table_find(host->table, &host->space, cursor.pc);
        if (code)
            pt_generated_step(code, unwinder, &host->space, &cursor);
    }
    pt_space_deinit(&host->space);
    pt_code_table_destroy(host->table);
    pt_locations_destroy(host->naming);
    pt_profile_destroy(host->profile);
    return host->declared;
}

/* A file that grows: first half of it, then all that was not taken. Returns what is left. */
static struct pt_bytes feed(size_t (*take)(void *, const uint8_t *, size_t), void *parser,
                            struct pt_bytes file)
{
    pt_bytes_array(&file, take(parser, file.at, file.size / 2), 1);
    pt_bytes_array(&file, take(parser, file.at, file.size), 1);
    g_assert(!file.overrun);
    return file;
}

static uint64_t read_jitdump(struct pt_bytes input)
{
    uint8_t flags = input_byte(&input);
    struct host host;
    struct pt_jitdump dump;

    pt_jitdump_init(&dump, host_init(&host, flags));
    dump.timed = flags & 1;
    if (flags & 2) {
        dump.first = (struct pt_jit_moment){NOW, NOW};
        dump.latest = (struct pt_jit_moment){9 * NOW, 9 * NOW};
    }
    input = feed(pt_jitdump_take, &dump, input);
    pt_jitdump_end(&dump, input.at, input.size);
    pt_jitdump_deinit(&dump);
    return host_finish(&host);
}

/* For 0x20 bytes of x86-64 code that lie just before it, and push the frame pointer. */
// clang-format off
static const uint8_t eh_frame[] = {
    20, 0, 0, 0,  0, 0, 0, 0,  1, 'z', 'R', 0,  1, 0x78, 16, 1,  0x1b, 0x0c, 7, 8,  0x90, 1, 0, 0,
    20, 0, 0, 0,  28, 0, 0, 0,  0xc0, 0xff, 0xff, 0xff,  32, 0, 0, 0,  0, 0x41, 0x0e, 16,
    0x86, 2, 0, 0,  0, 0, 0, 0,
};
// clang-format on
static const char machine_code[32] = "\x55\x48\x89\xe5\x48\x83\xec\x10\xe8\0\0\0\0\x90\x90\x90"
                                     "\x74\x02\xff\xd0\x48\x83\xc4\x10\x5d\xc3";

static void make_jitdump_seeds(GPtrArray *seeds)
{
    for (uint8_t flags = 0; flags < 4; flags++) {
        GByteArray *seed = seed_add(seeds);

        SEED_PUT(seed, uint8_t, flags);
        SEED_PUT(seed, uint32_t, 0x4a695444, 1, 40, PT_ELF_MACHINE, 0, 7, NOW, 0, flags == 3, 0);
        SEED_PUT(seed, uint32_t, 2, 52, NOW, 0, 0x100, 0, 1, 0, 0x104, 0, 9, 0, 'f');
        SEED_PUT(seed, uint32_t, 4, 40 + sizeof(eh_frame), NOW, 0, sizeof(eh_frame), 0, 0, 0, 0, 0);
        seed_put(seed, eh_frame, sizeof(eh_frame));
        for (uint32_t i = 0; i < 2; i++) {
            SEED_PUT(seed, uint32_t, 0, 60 + sizeof(machine_code), NOW + i, 0, 7, 7, 0x100 + i * 64,
                     0, 0x100 + i * 64, 0, sizeof(machine_code), 0, i, 0, 0x636261);
            seed_put(seed, machine_code, sizeof(machine_code));
        }
        SEED_PUT(seed, uint32_t, 1, 64, 2 * NOW, 0, 7, 7, 0, 0, 0x140, 0, 0x200, 0, 32, 0, 1, 0);
        SEED_PUT(seed, uint32_t, 3, 16, 3 * NOW, 0);
    }
}

FUZZ_TARGET("jitdump", read_jitdump, make_jitdump_seeds)

static uint64_t read_perf_map(struct pt_bytes input)
{
    uint8_t flags = input_byte(&input);
    struct host host;
    struct pt_perf_map map = {host_init(&host, flags),   .java = flags & 1,
                              .flags = flags >> 1 & 7,   .time = NOW,
                              .last_line_time = 2 * NOW, .file_size = input.size};

    input = feed(pt_perf_map_take, &map, input);
    pt_perf_map_try_unfinished(&map, input.at, input.size, flags & 16);
    return host_finish(&host);
}

static void make_perf_map_seeds(GPtrArray *seeds)
{
    static const char *const maps[] = {
        "0100 20 JS:*heavy /a/split.js:3:15\n110 8 py::f:/a/b.py\r\n100 40 LazyCompile:~g",
        "10x100 0x20 long a.Split.heavy(int, int)\n0x200 0x1 StubRoutines (1)\n",
    };

    seed_add_texts(seeds, maps, G_N_ELEMENTS(maps));
}

FUZZ_TARGET("perf-map", read_perf_map, make_perf_map_seeds)

static uint64_t read_ijit_log(struct pt_bytes input)
{
    uint8_t flags = input_byte(&input);
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct host host;
    struct pt_jit_records records = {host_init(&host, flags), UINT64_MAX, 9 * NOW, names, false};

    feed(pt_jit_records_take, &records, input);
    return host_finish(&host);
}

static void put_ijit_record(GByteArray *seed, enum pt_ijit_kind kind, uint64_t key, uint64_t parent)
{
    static const char texts[] = "m\0C\0f.c\0lib";
    const uint32_t lines[] = {4, 1, 20, 2};
    uint32_t size = sizeof(machine_code) / key;

    SEED_PUT(seed, struct pt_ijit_record,
             {sizeof(struct pt_ijit_record) + sizeof(lines) + sizeof(texts) + size, kind,
              NOW + seed->len, key, parent, 0x100, size, G_N_ELEMENTS(lines) / 2, size, 0});
    seed_put(seed, lines, sizeof(lines));
    seed_put(seed, texts, sizeof(texts));
    seed_put(seed, machine_code, size);
}

static void make_ijit_seeds(GPtrArray *seeds)
{
    GByteArray *seed = seed_add(seeds);

    SEED_PUT(seed, uint8_t, 0);
    put_ijit_record(seed, PT_IJIT_LOAD, 3, 2);
    put_ijit_record(seed, PT_IJIT_LOAD, 1, 0);
    put_ijit_record(seed, PT_IJIT_LOAD, 2, 1);
    put_ijit_record(seed, PT_IJIT_UPDATE, 1, 0);
    put_ijit_record(seed, PT_IJIT_NAME, 1, 0);
    put_ijit_record(seed, PT_IJIT_UNLOAD, 2, 0);
}

FUZZ_TARGET("ijit-log", read_ijit_log, make_ijit_seeds)
