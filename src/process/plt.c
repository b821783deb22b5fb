/* Names PLT entries. Linkers lay them out in many ways, but each entry jumps through a slot of the
 * GOT, and that slot's relocation says where it leads. */
#include <string.h>

#include "src/process/elf_symbols.h"

#define MAX_STUB 24

/* The slot that the stub at @address jumps through, or 0. @code has MAX_STUB bytes. @got is where
 * 32-bit code counts from. */
typedef uint64_t slot_finder(const uint8_t *code, uint64_t address, uint64_t got);

/* Moves *@at past @bytes, if they are there, and an @operand of that size. */
static bool take(const uint8_t *code, size_t *at, const char *bytes, size_t operand)
{
    bool there = memcmp(code + *at, bytes, strlen(bytes)) == 0;

    *at += there ? strlen(bytes) + operand : 0;
    return there;
}

static int32_t operand_before(const uint8_t *end)
{
    int32_t operand;

    memcpy(&operand, end - sizeof(operand), sizeof(operand));
    return operand;
}

static uint64_t x86_64_slot(const uint8_t *code, uint64_t address, uint64_t got)
{
    size_t at = 0;

    take(code, &at, "\xf3\x0f\x1e\xfa", 0); /* endbr64 */
    take(code, &at, "\x41\xbb", 4);         /* mold's mov $index,%r11d */
    take(code, &at, "\xf2", 0);             /* bnd */
    /* jmp *slot(%rip); or for a retpoline, mov slot(%rip),%r11 */
    if (!take(code, &at, "\xff\x25", 4) && !take(code, &at, "\x4c\x8b\x1d", 4))
        return 0;
    return address + at + operand_before(code + at);
}

static uint64_t i386_slot(const uint8_t *code, uint64_t address, uint64_t got)
{
    size_t at = 0;

    take(code, &at, "\xf3\x0f\x1e\xfb", 0); /* endbr32 */
    take(code, &at, "\xb9", 4);             /* mold's mov $index,%ecx */
    if (take(code, &at, "\xff\xa3", 4))     /* jmp *slot(%ebx) */
        return (uint32_t)(got + operand_before(code + at));
    return take(code, &at, "\xff\x25", 4) ? (uint32_t)operand_before(code + at) : 0;
}

static uint64_t aarch64_slot(const uint8_t *code, uint64_t address, uint64_t got)
{
    uint32_t words[3];

    memcpy(words, code, sizeof(words));

    size_t at = words[0] == 0xd503245f; /* bti c */
    uint32_t adrp = words[at];          /* adrp x16, page */
    uint32_t load = words[at + 1];      /* ldr x17, [x16, offset] */
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;

    int64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    pages -= (pages & 1 << 20) * 2;
    return ((address + 4 * at) & ~UINT64_C(0xfff)) + pages * 4096 + (load >> 10 & 0xfff) * 8;
}

struct plt_machine {
    int number;
    slot_finder *find_slot;
    uint32_t jump_slot, global_data, indirect; /* relocation types */
    uint32_t stub_size;                        /* at most */
};

static const struct plt_machine machines[] = {
    {EM_X86_64, x86_64_slot, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, 16},
    {EM_386, i386_slot, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE, 16},
    {EM_AARCH64, aarch64_slot, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE, 24},
};

struct stubs {
    const struct plt_machine *machine;
    struct pt_elf_image *image;
    Elf *elf;
    const struct pt_symbol_table *table;
    GHashTable *targets; /* names by slot */
    GArray *found;
    uint64_t got;
};

/* Without an addend of its own, a relocation has it in its slot. */
static bool read_relocation(const struct stubs *stubs, Elf_Data *data, int index, GElf_Rela *entry)
{
    GElf_Rel plain;
    uint32_t addend = 0;
    size_t size;

    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, entry);
    if (!gelf_getrel(data, index, &plain))
        return false;

    const char *slot = pt_elf_image_at(stubs->image, plain.r_offset, &size);
    if (slot && size >= sizeof(addend))
        memcpy(&addend, slot, sizeof(addend));
    *entry = (GElf_Rela){plain.r_offset, plain.r_info, addend};
    return true;
}

static void read_relocations(struct stubs *stubs, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Scn *symbol_section = elf_getscn(stubs->elf, header->sh_link);
    Elf_Data *symbols = elf_getdata(symbol_section, NULL);
    GElf_Shdr symbol_header;
    GElf_Rela entry;

    if (!gelf_getshdr(symbol_section, &symbol_header))
        symbols = NULL;
    for (int i = 0; relocations && read_relocation(stubs, relocations, i, &entry); i++) {
        uint32_t type = GELF_R_TYPE(entry.r_info);
        const char *name = NULL;
        GElf_Sym symbol;

        if (type == stubs->machine->indirect) {
            const struct pt_symbol *chooser =
                pt_symbol_starting(stubs->table, entry.r_addend, true);

            name = chooser ? chooser->name : NULL;
        } else if ((type == stubs->machine->jump_slot || type == stubs->machine->global_data) &&
                   symbols && gelf_getsym(symbols, GELF_R_SYM(entry.r_info), &symbol)) {
            name = pt_elf_symbol_name(stubs->image, stubs->elf, &symbol_header, &symbol);
        }
        if (name && *name)
            g_hash_table_insert(stubs->targets, GSIZE_TO_POINTER(entry.r_offset), (char *)name);
    }
}

static void read_stubs(struct stubs *stubs, const GElf_Shdr *header)
{
    size_t size;
    const char *code = pt_elf_image_at(stubs->image, header->sh_addr, &size);

    size = MIN(size, header->sh_size);
    /* Backwards, so that each stub ends where the next one starts. */
    for (size_t at = size / 8 * 8, end = size; code && at;) {
        uint8_t bytes[MAX_STUB] = {0};

        at -= 8;
        memcpy(bytes, code + at, MIN(size - at, sizeof(bytes)));

        uint64_t slot = stubs->machine->find_slot(bytes, header->sh_addr + at, stubs->got);
        if (!slot)
            continue;

        struct pt_symbol stub = {
            .start = header->sh_addr + at,
            .name = g_hash_table_lookup(stubs->targets, GSIZE_TO_POINTER(slot)),
            .size = MIN(end - at, stubs->machine->stub_size),
            .stub = true,
        };
        if (stub.name)
            g_array_append_val(stubs->found, stub);
        end = at;
    }
}

static uint64_t got_base(Elf *elf)
{
    GElf_Shdr header;
    const Elf_Data *comment = elf_rawdata(pt_elf_section(elf, ".comment", &header), NULL);
    bool by_mold = comment && comment->d_buf && memmem(comment->d_buf, comment->d_size, "mold ", 5);

    return (!by_mold && pt_elf_section(elf, ".got.plt", &header)) ||
                   pt_elf_section(elf, ".got", &header)
               ? header.sh_addr
               : 0;
}

/* mold has symbols for its entries, such as "puts$plt", which would be a second name. */
static void drop_linkers_names(struct pt_symbol_table *table, const GArray *found)
{
    struct pt_symbol *symbols = (struct pt_symbol *)table->symbols->data;
    guint kept = 0;
    bool any = false;

    for (guint i = 0; i < found->len; i++) {
        const struct pt_symbol *symbol =
            pt_symbol_starting(table, g_array_index(found, struct pt_symbol, i).start, false);

        if (symbol) {
            symbols[symbol - symbols].name = NULL;
            any = true;
        }
    }
    for (guint i = 0; any && i < table->symbols->len; i++) {
        if (symbols[i].name)
            symbols[kept++] = symbols[i];
    }
    if (any)
        g_array_set_size(table->symbols, kept);
}

void pt_elf_symbols_add_stubs(struct pt_elf_image *image, struct pt_symbol_table *table)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    g_autoptr(GHashTable) targets = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct pt_symbol));
    struct stubs stubs = {NULL, image, elf, table, targets, .found = found};
    GElf_Ehdr file_header;
    GElf_Shdr header;

    for (size_t i = 0; gelf_getehdr(elf, &file_header) && i < G_N_ELEMENTS(machines); i++) {
        if (machines[i].number == file_header.e_machine)
            stubs.machine = &machines[i];
    }
    if (!stubs.machine)
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
            header.sh_flags & SHF_ALLOC)
            read_relocations(&stubs, section, &header);
    }
    stubs.got = got_base(elf);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        if (pt_elf_section(elf, sections[i], &header))
            read_stubs(&stubs, &header);
    }
    drop_linkers_names(table, found);
    g_array_append_vals(table->symbols, found->data, found->len);
}
