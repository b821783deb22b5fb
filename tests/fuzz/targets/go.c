/* Go's table of functions. The input is that section, around which a small ELF file is made. */
#include "src/process/go_table.h"
#include "tests/fuzz/target.h"

#define TEXT 0x1000
#define CODE_SIZE 64

struct wrapper {
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    Elf64_Shdr sections[4];
    char names[24];
};

static struct pt_elf_image *wrap(struct pt_bytes table)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    struct wrapper wrapper = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         .e_version = EV_CURRENT,
         .e_entry = TEXT,
         .e_phoff = offsetof(struct wrapper, segment),
         .e_shoff = offsetof(struct wrapper, sections),
         .e_phnum = 1,
         .e_shnum = 4,
         .e_shstrndx = 1},
        {PT_LOAD, .p_offset = sizeof(wrapper), .p_filesz = table.size},
        {[1] = {0, SHT_STRTAB, .sh_offset = offsetof(struct wrapper, names), .sh_size = 24},
         {1, SHT_PROGBITS, .sh_addr = TEXT},
         {7, SHT_PROGBITS, .sh_offset = sizeof(wrapper), .sh_size = table.size}},
        "\0.text\0.gopclntab"};

    seed_put(file, &wrapper, sizeof(wrapper));
    seed_put(file, table.at, table.size);
    return pt_elf_image_copy(file->data, file->len);
}

static uint64_t read_table(struct pt_bytes input)
{
    g_autoptr(pt_elf_image) image = wrap(input);
    struct pt_go_table table = pt_go_table_of(image);
    struct pt_go_function function;
    uint64_t frames = 0;

    /* The image is mapped, where a sanitizer would not notice a read past its end. */
    g_autofree uint8_t *copy = g_malloc0(table.size + 1);
    if (table.size)
        table.bytes = memcpy(copy, table.bytes, table.size);
    for (uint32_t i = 0; i < table.count; i++) {
        if (pt_go_function(&table, i, &function))
            g_assert(strlen(function.name) <= table.size);
    }
    for (uint64_t address = table.text; address - table.text < CODE_SIZE; address++) {
        if (pt_go_function_at(&table, address, &function))
            frames += pt_go_frame_size(&table, &function, address) > 0;
    }
    return frames;
}

/* One function, with a frame of 16 bytes from its fifth byte on. */
static void make_seeds(GPtrArray *seeds)
{
    GByteArray *seed = seed_add(seeds);

    SEED_PUT(seed, uint32_t, 0xfffffff1, 0x08010000);
    SEED_PUT(seed, uint64_t, 1, 0, 0, 72, 0, 0, 80, 88);
    seed_put(seed, "_rt0_go", 8);
    SEED_PUT(seed, uint8_t, 0, 2, 4, 32, 20, 0, 0, 0);
    SEED_PUT(seed, uint32_t, 0, 16, 24, 0);
    SEED_PUT(seed, uint32_t, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0);
}

FUZZ_TARGET("go-table", read_table, make_seeds)
