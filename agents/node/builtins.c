#include "agents/node/builtins.h"

#include <elf.h>

#define PROGRAM_BASE 0x400000 /* of a program that is not position-independent */
#define MOST_FUNCTIONS (1 << 22)
#define SMALLEST_SIZE (512 << 10)
#define FDE_RANGE 12
#define STEPS 160

/* As every linker writes it. */
struct search_table {
    uint32_t encodings, frames, count;
};
#define USUAL_ENCODINGS 0x3b031b01

static bool read_file(void *user, uint64_t elf_addr, void *bytes, size_t size)
{
    struct pt_v8 *v8 = user;

    return v8->host->read_module(v8->host, &v8->module, elf_addr + v8->module.bias, bytes, size);
}

static uint64_t find_search_table(struct pt_v8 *v8)
{
    uint64_t base = v8->module.bias ? 0 : PROGRAM_BASE;
    Elf64_Ehdr file;
    Elf64_Phdr segment;

    if (!read_file(v8, base, &file, sizeof(file)))
        return 0;
    for (uint64_t i = 0; i < file.e_phnum; i++) {
        if (!read_file(v8, base + file.e_phoff + i * sizeof(segment), &segment, sizeof(segment)))
            break;
        if (segment.p_type == PT_GNU_EH_FRAME)
            return segment.p_vaddr;
    }
    return 0;
}

/* A stripped file has no symbol for them, but they are by far its largest code without unwind data.
 */
bool pt_v8_find_builtins(struct pt_v8 *v8)
{
    uint64_t address = find_search_table(v8);
    struct search_table table;
    struct entry {
        int32_t function, description;
    };

    if (!address || !read_file(v8, address, &table, sizeof(table)) ||
        table.encodings != USUAL_ENCODINGS || table.count < 2 || table.count > MOST_FUNCTIONS)
        return false;

    g_autofree struct entry *entries = g_new(struct entry, table.count);
    if (!read_file(v8, address + sizeof(table), entries, table.count * sizeof(*entries)))
        return false;

    const struct entry *last = NULL;
    int64_t widest = SMALLEST_SIZE;
    for (const struct entry *entry = entries; entry + 1 < entries + table.count; entry++) {
        int64_t gap = (int64_t)entry[1].function - entry->function;

        if (gap > widest) {
            widest = gap;
            last = entry;
        }
    }

    uint32_t size;
    if (!last || !read_file(v8, address + last->description + FDE_RANGE, &size, sizeof(size)) ||
        size > widest)
        return false;
    v8->builtins_start = address + last->function + size;
    v8->builtins_size = widest - size;
    return true;
}

struct pt_v8_rule pt_v8_builtin_rule(struct pt_v8 *v8, uint64_t elf_addr)
{
    uint32_t known = pt_int_map_get(&v8->builtin_rules, elf_addr);

    if (known)
        return (struct pt_v8_rule){known >> 8 & 0xff, known & 0xff};

    struct pt_v8_rule rule = pt_v8_rule_derive(&(struct pt_memory){read_file, v8}, elf_addr, STEPS);
    pt_int_map_intern(&v8->builtin_rules, elf_addr, 1 << 16 | rule.place << 8 | rule.number);
    return rule;
}
