/* Go's tables and its runtime's structures. The input is a program's only segment, around which a
 * small ELF file is made, and also the memory of its process. */
#include "agents/go/late_read.h"
#include "agents/go/runtime_code.h"
#include "agents/go/waiters.h"
#include "tests/fuzz/target.h"

#define CODE_SIZE 64

/* Where the seeds have their parts. */
enum place {
    MODULE = 64,
    HEADER = 400,
    NAMES = HEADER + 72,
    VALUES = NAMES + 32,
    FUNCTIONS = VALUES + 24,
    INLINED_CALLS = FUNCTIONS + 96,
    M = 1024,
    SYSTEM_G = 1280,
    GOROUTINE = 1408,
    SUDOG = 1536,
    STACK = 1664,
    SEMAPHORES = 2048,
    TEXT = 0x10000,
};

struct wrapper {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    Elf64_Shdr sections[4];
    char names[32];
};

static struct pt_elf_image *wrap(struct pt_bytes data)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    struct wrapper wrapper = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_version = EV_CURRENT,
         .e_phoff = offsetof(struct wrapper, segment),
         .e_shoff = offsetof(struct wrapper, sections),
         .e_phnum = 1,
         .e_shnum = 4,
         .e_shstrndx = 1},
        {PT_LOAD, .p_offset = sizeof(wrapper), .p_filesz = data.size},
        {[1] = {0, SHT_STRTAB, .sh_offset = offsetof(struct wrapper, names), .sh_size = 32},
         {1, SHT_PROGBITS, .sh_offset = sizeof(wrapper), .sh_size = data.size},
         {12, SHT_PROGBITS, .sh_offset = sizeof(wrapper), .sh_size = data.size}},
        "\0.noptrdata\0.go.buildinfo"};

    seed_put(file, &wrapper, sizeof(wrapper));
    seed_put(file, data.at, data.size);
    return pt_elf_image_copy(file->data, file->len);
}

/* What lies past the input is zeros, up to the code. */
static bool read_input(void *user, uint64_t address, void *bytes, size_t size)
{
    const struct pt_bytes *input = user;

    if (address > TEXT || size > TEXT - address)
        return false;
    memset(bytes, 0, size);
    if (address < input->size)
        memcpy(bytes, input->at + address, MIN(size, input->size - address));
    return true;
}

static uint64_t count_inlines(const struct pt_go_table *table)
{
    struct pt_go_frame frames[PT_MOST_GO_INLINES];
    struct pt_go_function function;
    uint64_t inlines = 0;

    for (uint64_t address = table->text; address - table->text < CODE_SIZE; address++) {
        uint32_t count = pt_go_frames(table, address, frames);

        for (uint32_t i = 0; i < count; i++)
            g_assert(strlen(frames[i].name) <= table->size &&
                     strlen(frames[i].file) <= table->size);
        if (pt_go_function_at(table, address, &function))
            inlines += count > 1 && pt_go_frame_size(table, &function, address) > 0;
    }
    return inlines;
}

static void count_waiter(void *count, const struct pt_go_waiter *waiter)
{
    g_free(g_memdup2(waiter->stack, waiter->stack_size));
    ++*(uint64_t *)count;
}

static uint64_t count_waiters_and_threads(const struct pt_go_table *table, struct pt_bytes input)
{
    struct pt_go_program *program = pt_go_program_create(table);
    g_autofree struct pt_go_snapshot *snapshot = g_new(struct pt_go_snapshot, 1);
    struct pt_memory memory = {read_input, &input};
    uint64_t waiters = 0;

    program->semaphores = SEMAPHORES;
    program->layout.crosscall_start = TEXT;
    program->layout.crosscall_end = TEXT + CODE_SIZE;
    pt_go_visit_waiters(program, 0, &memory, count_waiter, &waiters);

    bool has_thread = pt_go_read_late(&memory, &program->layout, M, STACK, snapshot);
    pt_go_program_destroy(program);
    return waiters * has_thread;
}

static uint64_t read_program(struct pt_bytes input)
{
    g_autoptr(pt_elf_image) image = wrap(input);
    struct pt_go_table table = pt_go_table_of(image);
    struct pt_go_code code = {TEXT, input.at, input.size};

    pt_go_code_find_tls(code, &(struct pt_go_layout){0});
    pt_go_code_vdso_sp(code);
    pt_go_code_first_address(code);

    /* The image is mapped, where a sanitizer would not notice a read past its end. */
    g_autofree uint8_t *copy = g_malloc0(table.size + 1);
    if (table.size)
        table.bytes = memcpy(copy, table.bytes, table.size);

    uint64_t inlines = count_inlines(&table);
    return pt_go_is_known(&table) ? inlines * count_waiters_and_threads(&table, input) : 0;
}

static GByteArray *at(GByteArray *seed, size_t place)
{
    while (seed->len < place)
        SEED_PUT(seed, uint8_t, 0);
    return seed;
}

/* One function of 24 bytes. From its fifth on it has a frame, and a mutex's slow path inlined. */
static void put_table(GByteArray *seed)
{
    seed_put(at(seed, 32), "\6go1.24", 7);
    SEED_PUT(at(seed, MODULE), uint64_t, HEADER, NAMES);
    SEED_PUT(at(seed, MODULE + 160), uint64_t, TEXT, TEXT + 24, TEXT);
    SEED_PUT(at(seed, MODULE + 320), uint64_t, INLINED_CALLS);
    SEED_PUT(at(seed, HEADER), uint32_t, 0xfffffff1, 0x08010000);
    SEED_PUT(seed, uint64_t, 1, 0, 0, NAMES - HEADER, 0, 0, VALUES - HEADER, FUNCTIONS - HEADER);
    seed_put(seed, "f\0sync.(*Mutex).lockSlow", 25);
    SEED_PUT(at(seed, VALUES), uint8_t, 0, 2, 4, 32, 20, 0, 0, 4, 2, 20, 0);
    SEED_PUT(at(seed, FUNCTIONS), uint32_t, 0, 16, 24, 0);
    SEED_PUT(seed, uint32_t, 0, 0, 0, 0, 1, 1, 1, 3, 0, 0, 4 << 24, 0, 0, 6, 0, 0, 0, 0);
    SEED_PUT(at(seed, INLINED_CALLS), uint32_t, 0, 2, 0, 0);
}

/* A thread on its system stack, and a goroutine that waits in that function. */
static void make_seeds(GPtrArray *seeds)
{
    GByteArray *seed = seed_add(seeds);

    put_table(seed);
    SEED_PUT(at(seed, M), uint64_t, SYSTEM_G);
    SEED_PUT(at(seed, SYSTEM_G), uint64_t, STACK, SEMAPHORES, 0, 0, 0, 0, M, SEMAPHORES - 8);
    SEED_PUT(at(seed, GOROUTINE), uint64_t, STACK, SEMAPHORES, 0, 0, 0, 0, 0, STACK, TEXT + 10);
    SEED_PUT(at(seed, SUDOG), uint64_t, GOROUTINE, 0, 0, 8 * PT_GO_SEMAPHORE_SLOTS + 4);
    SEED_PUT(at(seed, SEMAPHORES), uint64_t, 0, SUDOG);
}

FUZZ_TARGET("go-table", read_program, make_seeds)
