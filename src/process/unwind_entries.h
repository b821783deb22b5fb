/* Finds unwind tables and reads their entries, without running their instructions. */
#pragma once

#include "src/base/bytes.h"
#include "src/process/image.h"
#include "src/process/module.h"
#include "src/process/ranges.h"

/* It borrows all that it points to. A zeroed one is empty. */
struct pt_unwind_table {
    const uint8_t *bytes;
    size_t size;
    uint64_t address; /* of the first byte, where it is loaded */
    bool eh;          /* .eh_frame rather than .debug_frame */
    bool is_32_bit;

    /* .eh_frame_hdr, up to the end of its segment; or NULL. */
    const uint8_t *header;
    size_t header_size;
    uint64_t header_address;
};

/* The description of one function, with what its common entry adds. It points into the table. */
struct pt_unwind_entry {
    struct pt_address_range range;
    uint64_t offset;     /* in the table */
    size_t address_size; /* of an address among its instructions; 0 if that would be relative */
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    bool is_signal;
    struct pt_bytes initial; /* these two are instructions */
    struct pt_bytes own;
};

/* It lasts as long as the module. */
struct pt_unwind_table pt_unwind_table_eh_frame(struct pt_module *module);

/* Inflates the section if need be. It lasts as long as @elf, which may be NULL. */
struct pt_unwind_table pt_unwind_table_debug_frame(Elf *elf);

/* False unless a function's description begins at @offset. */
bool pt_unwind_entry_at(const struct pt_unwind_table *table, uint64_t offset,
                        struct pt_unwind_entry *entry);

/* Finds the first one from *next on, which becomes the place of the following entry. */
bool pt_unwind_entry_next(const struct pt_unwind_table *table, uint64_t *next,
                          struct pt_unwind_entry *entry);

/* Appends a struct pt_address_range for each entry in .eh_frame and .debug_frame of @image. */
void pt_unwind_entries_read(struct pt_elf_image *image, GArray *ranges);
