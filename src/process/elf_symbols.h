/* Reads the symbols of an ELF image. */
#pragma once

#include "src/process/symbol_table.h"

/* @symbol's name lies in the image. Returning false ends the visit. */
typedef bool pt_symbol_visitor(void *user, const struct pt_symbol *symbol, bool is_function);

/* Visits the functions and variables that @image defines. An
 * image without sections gives what it exports. NULL is fine. */
void pt_elf_symbols_visit(struct pt_elf_image *image, pt_symbol_visitor *visit, void *user);

/* Adds the PLT entries of @image to @table, which must be sorted and hold its ifuncs. */
void pt_elf_symbols_add_stubs(struct pt_elf_image *image, struct pt_symbol_table *table);

/* The name of @symbol in the table that @header describes, within @image; or NULL. */
const char *pt_elf_symbol_name(const struct pt_elf_image *image, Elf *elf, const GElf_Shdr *header,
                               const GElf_Sym *symbol);

bool pt_elf_has_dynamic_entry(const struct pt_elf_image *image, int64_t tag);
