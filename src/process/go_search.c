/* Finds Go's table by way of the runtime's moduledata. The table need not have a section of its
 * own, and does not always say where its code is. */
#include <string.h>

#include "src/process/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define VERSION_OFFSET 32 /* in the build information */
#define LONGEST_VERSION 64

/* Indexes of words in moduledata. */
enum module_word {
    HEADER = 0,
    NAMES = 1,
    FIRST_PC = 20,
    END_PC = 21,
    TEXT = 22,
    FUNCTION_DATA_1_18 = 38,
    FUNCTION_DATA_1_20 = 40,
    MODULE_WORDS,
};

struct go_table_header {
    uint32_t magic;
    uint8_t padding[2], instruction_size, pointer_size;
    uint64_t function_count, file_count, text, names, units, files, values, functions;
};

/* Such as "go1.19.8" or "devel go1.27-1a2b3c", after its length. */
static uint32_t read_version(struct pt_bytes build_information)
{
    char text[LONGEST_VERSION + 1] = "";

    if (build_information.size <= VERSION_OFFSET)
        return 0;

    const uint8_t *length = build_information.at + VERSION_OFFSET;
    memcpy(text, length + 1,
           MIN(MIN(*length, LONGEST_VERSION), build_information.size - VERSION_OFFSET - 1));

    const char *version = strstr(text, "go1.");
    return version ? MIN(g_ascii_strtoull(version + strlen("go1."), NULL, 10), UINT16_MAX) : 0;
}

/* Some linkers leave a pointer 0 in the file, and give its value only to the loader. */
static void relocate(Elf *elf, uint64_t start, uint64_t *words, size_t count)
{
    GElf_Shdr header;
    Elf64_Rela entry;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            header.sh_flags & SHF_COMPRESSED)
            continue;

        struct pt_bytes entries = pt_elf_section_bytes(section);
        for (size_t at = 0; at + sizeof(entry) <= entries.size; at += sizeof(entry)) {
            memcpy(&entry, entries.at + at, sizeof(entry));

            uint64_t index = (entry.r_offset - start) / sizeof(*words);
            if (index < count &&
                (entry.r_info == R_X86_64_RELATIVE || entry.r_info == R_AARCH64_RELATIVE))
                words[index] = entry.r_addend;
        }
    }
}

/* Where a linker has spread the code over several sections, its ends do not fit the table. */
static bool fits_code(const struct pt_go_table *table, const uint64_t *module)
{
    struct pt_go_function first, last;

    return pt_go_function(table, 0, &first) && pt_go_function(table, table->count - 1, &last) &&
           first.start == module[FIRST_PC] && module[END_PC] - last.start - last.size < 16;
}

static bool open_table(struct pt_go_table *table, const uint64_t *module)
{
    struct go_table_header header;
    size_t size;

    if (module[NAMES] - module[HEADER] - sizeof(header) > 4096)
        return false;

    const char *bytes = pt_elf_image_at(table->image, module[HEADER], &size);
    if (!bytes || size < sizeof(header))
        return false;
    size = MIN(size, UINT32_MAX);
    memcpy(&header, bytes, sizeof(header));

    bool is_old = header.magic == MAGIC_1_18;
    if ((!is_old && header.magic != MAGIC_1_20) || header.pointer_size != sizeof(uint64_t) ||
        header.names != module[NAMES] - module[HEADER] ||
        MAX(MAX(header.units, header.files), MAX(header.values, header.functions)) > size ||
        !header.function_count || header.function_count >= (size - header.functions) / 8)
        return false;

    struct pt_go_table found = {
        .image = table->image,
        .version = table->version,
        .count = header.function_count,
        .bytes = (const uint8_t *)bytes,
        .size = size,
        .text = module[TEXT],
        .function_data = module[is_old ? FUNCTION_DATA_1_18 : FUNCTION_DATA_1_20],
        .names = header.names,
        .units = header.units,
        .files = header.files,
        .values = header.values,
        .functions = header.functions,
        .instruction_size = header.instruction_size,
        .record_size = is_old ? 40 : 44,
    };
    if (!fits_code(&found, module))
        return false;
    *table = found;
    return true;
}

static bool search(struct pt_go_table *table, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i + MODULE_WORDS <= count; i++) {
        if (open_table(table, words + i))
            return true;
    }
    return false;
}

static struct pt_bytes loaded_bytes(const struct pt_elf_image *image, const GElf_Shdr *section)
{
    size_t size;
    const char *bytes = pt_elf_image_at(image, section->sh_addr, &size);

    return (struct pt_bytes){(const uint8_t *)bytes,
                             .size = bytes ? MIN(size, section->sh_size) : 0};
}

struct pt_go_table pt_go_table_of(struct pt_elf_image *image)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    struct pt_go_table table = {0};
    GElf_Shdr section, build;

    if (!elf || !(pt_elf_section(elf, ".go.module", &section) ||
                  pt_elf_section(elf, ".noptrdata", &section)))
        return table;
    table.image = image;
    if (pt_elf_section(elf, ".go.buildinfo", &build))
        table.version = read_version(loaded_bytes(image, &build));

    struct pt_bytes data = loaded_bytes(image, &section);
    size_t count = data.size / sizeof(uint64_t);
    g_autofree uint64_t *words = g_memdup2(data.at, count * sizeof(uint64_t));
    if (!search(&table, words, count)) {
        relocate(elf, section.sh_addr, words, count);
        search(&table, words, count);
    }
    return table;
}
