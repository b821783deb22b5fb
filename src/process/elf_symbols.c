#include "src/process/elf_symbols.h"

#include <string.h>

#include "src/process/module.h"

struct symbol_visit {
    pt_symbol_visitor *visitor;
    void *user;
    uint32_t units; /* file symbols so far */
    uint32_t unit;
};

const char *pt_elf_symbol_name(const struct pt_elf_image *image, Elf *elf, const GElf_Shdr *header,
                               const GElf_Sym *symbol)
{
    GElf_Shdr strings;

    if (!gelf_getshdr(elf_getscn(elf, header->sh_link), &strings) ||
        strings.sh_type != SHT_STRTAB || strings.sh_flags & SHF_COMPRESSED ||
        symbol->st_name >= strings.sh_size || strings.sh_offset >= image->size ||
        symbol->st_name >= image->size - strings.sh_offset)
        return NULL;
    return image->bytes + strings.sh_offset + symbol->st_name;
}

/* @in_code says whether a symbol without a type lies among instructions. */
static bool offer(struct symbol_visit *visit, const GElf_Sym *entry, const char *name, bool in_code)
{
    int type = GELF_ST_TYPE(entry->st_info);
    bool local = GELF_ST_BIND(entry->st_info) == STB_LOCAL;
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && in_code);

    /* GNU ld puts the globals that it has hidden after a file symbol with no name. */
    if (type == STT_FILE)
        visit->unit = name && *name ? ++visit->units : 0;
    if (!name || !*name || entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS ||
        (!is_function && type != STT_OBJECT && type != STT_TLS))
        return true;
    /* Arm's markers of code and data, and an assembler's labels. */
    if (type == STT_NOTYPE && (name[0] == '$' || name[0] == '.'))
        return true;

    struct pt_symbol symbol = {
        .start = entry->st_value + (type == STT_TLS ? PT_THREAD_LOCAL_BASE : 0),
        .name = name,
        .size = MIN(entry->st_size, UINT32_MAX),
        .unit = local && GELF_ST_VISIBILITY(entry->st_other) == STV_DEFAULT ? visit->unit : 0,
        .local = local,
        .indirect = type == STT_GNU_IFUNC,
        .untyped = type == STT_NOTYPE,
        .weak = GELF_ST_BIND(entry->st_info) == STB_WEAK,
    };
    return visit->visitor(visit->user, &symbol, is_function);
}

static bool visit_section(struct symbol_visit *visit, const struct pt_elf_image *image, Elf *elf,
                          Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;

    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        GElf_Shdr home;
        bool in_code = GELF_ST_TYPE(entry.st_info) == STT_NOTYPE &&
                       gelf_getshdr(elf_getscn(elf, entry.st_shndx), &home) &&
                       home.sh_flags & SHF_EXECINSTR;

        if (!offer(visit, &entry, pt_elf_symbol_name(image, elf, header, &entry), in_code))
            return false;
    }
    return true;
}

static bool find_dynamic_entry(const struct pt_elf_image *image, int64_t tag, Elf64_Dyn *entry)
{
    const GElf_Phdr *segment = pt_elf_image_segment(image, PT_DYNAMIC);
    size_t size = 0;
    const char *entries = segment ? pt_elf_image_at(image, segment->p_vaddr, &size) : NULL;

    for (size_t at = 0; entries && at + sizeof(*entry) <= size; at += sizeof(*entry)) {
        memcpy(entry, entries + at, sizeof(*entry));
        if (entry->d_tag == tag || entry->d_tag == DT_NULL)
            return entry->d_tag == tag;
    }
    return false;
}

bool pt_elf_has_dynamic_entry(const struct pt_elf_image *image, int64_t tag)
{
    return find_dynamic_entry(image, tag, &(Elf64_Dyn){0});
}

/* What the dynamic section's entry @tag points to, up to the end of its segment. */
static struct pt_bytes dynamic_table(const struct pt_elf_image *image, int64_t tag)
{
    Elf64_Dyn entry;
    size_t size = 0;

    if (!find_dynamic_entry(image, tag, &entry))
        return (struct pt_bytes){0};

    /* glibc's loader relocates these pointers in place, and musl's does not. */
    uint64_t address = entry.d_un.d_ptr;
    const void *table = pt_elf_image_at(
        image, address - (address >= image->load_bias ? image->load_bias : 0), &size);
    return (struct pt_bytes){table, .size = size};
}

/* Only the hash tables say how many dynamic symbols there are. */
static uint64_t count_exports(const struct pt_elf_image *image)
{
    struct pt_bytes hash = dynamic_table(image, DT_HASH);

    if (hash.at)
        return pt_bytes_word(hash, 1);

    hash = dynamic_table(image, DT_GNU_HASH);
    uint64_t first_hashed = pt_bytes_word(hash, 1);
    uint64_t buckets = 4 + UINT64_C(2) * pt_bytes_word(hash, 2);
    uint64_t chains = buckets + pt_bytes_word(hash, 0);
    uint64_t last = 0;
    for (uint64_t i = buckets; i < MIN(chains, hash.size / 4); i++)
        last = MAX(last, pt_bytes_word(hash, i));
    if (last < first_hashed)
        return 0;
    for (uint32_t link; (link = pt_bytes_word(hash, chains + last - first_hashed)) && !(link & 1);)
        last++;
    return last + 1;
}

static void visit_exports(struct symbol_visit *visit, const struct pt_elf_image *image)
{
    struct pt_bytes entries = dynamic_table(image, DT_SYMTAB);
    struct pt_bytes names = dynamic_table(image, DT_STRTAB);
    uint64_t count = MIN(count_exports(image), entries.size / sizeof(Elf64_Sym));

    for (uint64_t i = 0; i < count; i++) {
        Elf64_Sym entry;

        memcpy(&entry, entries.at + i * sizeof(entry), sizeof(entry));
        if (entry.st_name < names.size &&
            !offer(visit, &entry, (const char *)names.at + entry.st_name, false))
            return;
    }
}

void pt_elf_symbols_visit(struct pt_elf_image *image, pt_symbol_visitor *visitor, void *user)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    struct symbol_visit visit = {.visitor = visitor, .user = user};
    GElf_Shdr header;

    if (!elf)
        return;
    if (!elf_nextscn(elf, NULL) && gelf_getclass(elf) == ELFCLASS64)
        visit_exports(&visit, image);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
            !visit_section(&visit, image, elf, section, &header))
            return;
    }
}
