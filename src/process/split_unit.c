/* libdw can find a .dwo by itself, but it would open any path that a target names, and before 0.191
 * it cannot read a .dwp. So it is handed each unit as an ELF file of its own, whose sections point
 * into the files that we have opened. */
#include "src/process/split_unit.h"

#include <dwarf.h>
#include <string.h>

#include "src/process/debug_file.h"
#include "src/process/debug_names.h"
#include "src/process/dwarf_budget.h"

#define NAME_SIZE 24
#define INDEX_HEADER 4 /* words: version, columns, units and slots */

enum section_part {
    INFO,
    ABBREV,
    STR_OFFSETS,
    RNGLISTS,
    STR,
    ADDR, /* these two come from the skeleton's file */
    RANGES,
    PARTS
};

static const char part_names[PARTS + 1][NAME_SIZE] = {
    [INFO] = ".debug_info.dwo",
    [ABBREV] = ".debug_abbrev.dwo",
    [STR_OFFSETS] = ".debug_str_offsets.dwo",
    [RNGLISTS] = ".debug_rnglists.dwo",
    [STR] = ".debug_str.dwo",
    [ADDR] = ".debug_addr.dwo",
    [RANGES] = ".debug_ranges.dwo",
    [PARTS] = ".shstrtab",
};

struct elf_headers {
    Elf64_Ehdr header;
    Elf64_Shdr sections[PARTS + 2];
    char names[sizeof(part_names)];
};

struct split_unit {
    struct elf_headers headers;
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_Die die;
};

struct file {
    struct pt_elf_image *image;
    Elf *elf;
};

struct pt_split_files {
    struct pt_module_state *state;
    GPtrArray *units;
    GPtrArray *files;
    struct file *package; /* among those; or NULL */
};

struct unit_search {
    struct pt_split_files *files;
    Dwarf_Die *skeleton;
    uint64_t id;
    struct split_unit *found;
};

static void destroy_unit(void *data)
{
    struct split_unit *unit = data;

    dwarf_end(unit->dwarf);
    elf_end(unit->elf);
    g_free(unit);
}

static void destroy_file(void *data)
{
    struct file *file = data;

    elf_end(file->elf);
    pt_elf_image_destroy(file->image);
    g_free(file);
}

struct pt_split_files *pt_split_files_create(struct pt_module_state *state)
{
    struct pt_split_files *files = g_new0(struct pt_split_files, 1);

    files->state = state;
    files->units = g_ptr_array_new_with_free_func(destroy_unit);
    files->files = g_ptr_array_new_with_free_func(destroy_file);
    return files;
}

void pt_split_files_destroy(struct pt_split_files *files)
{
    g_ptr_array_unref(files->units);
    g_ptr_array_unref(files->files);
    g_free(files);
}

static struct pt_bytes named_contents(Elf *elf, const char *name)
{
    return pt_elf_section_bytes(pt_elf_section(elf, name, &(GElf_Shdr){0}));
}

/* The row of the unit @id in a package's index, counted from 1; or 0. */
static uint64_t find_row(struct pt_bytes index, uint64_t id)
{
    uint64_t slots = MIN(pt_bytes_word(index, 3), index.size / sizeof(id));

    for (uint64_t slot = 0; slot < slots; slot++) {
        uint64_t at = INDEX_HEADER + 2 * slot;

        if (((uint64_t)pt_bytes_word(index, at + 1) << 32 | pt_bytes_word(index, at)) == id)
            return pt_bytes_word(index, INDEX_HEADER + 2 * slots + slot);
    }
    return 0;
}

/* Narrows @parts to what the unit @id has put into a package. */
static bool narrow(struct pt_bytes index, uint64_t id, struct pt_bytes *parts)
{
    uint64_t columns = MIN(pt_bytes_word(index, 1), 2 * DW_SECT_RNGLISTS);
    uint64_t kinds = INDEX_HEADER + UINT64_C(3) * pt_bytes_word(index, 3);
    uint64_t row = find_row(index, id);

    for (uint64_t column = 0; row && column < columns; column++) {
        uint32_t kind = pt_bytes_word(index, kinds + column);
        uint64_t offset = kinds + row * columns + column;
        enum section_part part = kind == DW_SECT_INFO          ? INFO
                                 : kind == DW_SECT_ABBREV      ? ABBREV
                                 : kind == DW_SECT_STR_OFFSETS ? STR_OFFSETS
                                 : kind == DW_SECT_RNGLISTS    ? RNGLISTS
                                                               : PARTS;

        if (part != PARTS) {
            struct pt_bytes rest = pt_bytes_from(parts[part], pt_bytes_word(index, offset));

            parts[part] = pt_bytes_take(
                &rest, pt_bytes_word(index, offset + pt_bytes_word(index, 2) * columns));
        }
    }
    return row;
}

/* Each section is one byte long until its data is redirected. */
static void write_elf_headers(struct elf_headers *headers)
{
    headers->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct elf_headers, sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = G_N_ELEMENTS(headers->sections),
        .e_shstrndx = PARTS + 1,
    };
    memcpy(headers->names, part_names, sizeof(part_names));
    for (int part = 0; part <= PARTS; part++)
        headers->sections[part + 1] = (Elf64_Shdr){
            .sh_name = part * NAME_SIZE,
            .sh_type = part < PARTS ? SHT_PROGBITS : SHT_STRTAB,
            .sh_offset = offsetof(struct elf_headers, names),
            .sh_size = part < PARTS ? 1 : sizeof(part_names),
        };
}

static void redirect(Elf_Data *data, struct pt_bytes bytes)
{
    if (data) {
        data->d_buf = (void *)bytes.at;
        data->d_size = bytes.size;
    }
}

static bool is_affordable(Dwarf *dwarf)
{
    struct pt_dwarf_budget budget;

    pt_dwarf_budget_init(&budget, 0);

    bool affordable = pt_dwarf_budget_take_units(&budget, dwarf);
    pt_dwarf_budget_deinit(&budget);
    return affordable;
}

static struct split_unit *open_unit(const struct pt_bytes *parts, uint64_t id)
{
    struct split_unit *unit = g_new0(struct split_unit, 1);
    uint64_t its_id;
    uint8_t type;

    write_elf_headers(&unit->headers);
    unit->elf = elf_memory((char *)&unit->headers, sizeof(unit->headers));
    for (int part = 0; part < PARTS; part++) {
        Elf_Scn *section = elf_getscn(unit->elf, part + 1);

        /* Which of the two libdw reads depends on its version. */
        redirect(elf_getdata(section, NULL), parts[part]);
        redirect(elf_rawdata(section, NULL), parts[part]);
    }
    unit->dwarf = dwarf_begin_elf(unit->elf, DWARF_C_READ, NULL);
    if (unit->dwarf && !is_affordable(unit->dwarf))
        g_clear_pointer(&unit->dwarf, dwarf_end);
    for (Dwarf_CU *cu = NULL;
         dwarf_get_units(unit->dwarf, cu, &cu, NULL, &type, &unit->die, NULL) == 0;) {
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &its_id, NULL, NULL) == 0 && its_id == id)
            return unit;
    }
    destroy_unit(unit);
    return NULL;
}

/* The skeleton's part of the section @name, which starts where one of its attributes says. */
static struct pt_bytes skeletons_part(Dwarf_Die *skeleton, const char *name, unsigned base)
{
    Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));

    return pt_bytes_from(named_contents(elf, name), pt_die_number(skeleton, base));
}

static struct split_unit *find_in(const struct unit_search *search, Elf *elf)
{
    Dwarf_Die *skeleton = search->skeleton;
    struct pt_bytes index = named_contents(elf, ".debug_cu_index");
    struct pt_bytes parts[PARTS];
    struct split_unit *unit = NULL;
    GElf_Shdr header;

    for (int part = 0; part < ADDR; part++)
        parts[part] = named_contents(elf, part_names[part]);
    parts[ADDR] = skeletons_part(skeleton, ".debug_addr",
                                 dwarf_hasattr(skeleton, DW_AT_addr_base) ? DW_AT_addr_base
                                                                          : DW_AT_GNU_addr_base);
    parts[RANGES] = skeletons_part(skeleton, ".debug_ranges", DW_AT_GNU_ranges_base);
    if (index.size)
        return narrow(index, search->id, parts) ? open_unit(parts, search->id) : NULL;

    /* Units of types can have sections of their own, with the same name. */
    for (Elf_Scn *section = NULL; !unit && (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            g_str_equal(pt_elf_section_name(elf, &header), part_names[INFO])) {
            parts[INFO] = pt_elf_section_bytes(section);
            unit = open_unit(parts, search->id);
        }
    }
    return unit;
}

static bool take_if_it_has_unit(void *user, struct pt_elf_image *image)
{
    struct unit_search *search = user;
    struct file file = {image, pt_elf_image_open(image)};

    search->found = find_in(search, file.elf);
    if (!search->found) {
        elf_end(file.elf);
        return false;
    }

    struct file *kept = g_memdup2(&file, sizeof(file));
    g_ptr_array_add(search->files->files, kept);
    if (named_contents(file.elf, ".debug_cu_index").size)
        search->files->package = kept;
    return true;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static GPtrArray *list_paths(const struct pt_module *module, Dwarf_Die *skeleton)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    const char *name = text_of(skeleton, DW_AT_dwo_name) ?: text_of(skeleton, DW_AT_GNU_dwo_name);
    g_autofree char *beside = g_path_get_dirname(module->path);

    g_ptr_array_add(paths, g_strconcat(module->path, ".dwp", NULL));
    if (name) {
        g_autofree char *built_in =
            g_canonicalize_filename(text_of(skeleton, DW_AT_comp_dir) ?: ".", beside);
        g_autofree char *last = g_path_get_basename(name);

        g_ptr_array_add(paths, g_canonicalize_filename(name, built_in));
        g_ptr_array_add(paths, g_canonicalize_filename(name, beside));
        g_ptr_array_add(paths, g_build_filename(beside, last, NULL));
    }
    return paths;
}

bool pt_split_unit_find(struct pt_split_files *files, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
    struct unit_search search = {.files = files, .skeleton = skeleton};

    if (dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &search.id, NULL, NULL) != 0)
        return false;
    if (files->package)
        search.found = find_in(&search, files->package->elf);
    if (!search.found) {
        g_autoptr(GPtrArray) paths = list_paths(&files->state->module, skeleton);

        pt_debug_file_choose(files->state, paths, take_if_it_has_unit, &search);
    }
    if (!search.found)
        return false;
    g_ptr_array_add(files->units, search.found);
    *unit = search.found->die;
    return true;
}
