/* Generated code, whose bytes only the profile has. Not for use outside this folder. */
#pragma once

#include "src/annotate/builder.h"
#include "src/process/ranges.h"

/* One method. Its strings are a builder's. */
struct pt_kept_code {
    struct pt_address_range range;
    unsigned machine;
    GByteArray *bytes;
    GArray *frames; /* of struct pt_source_frame */
    GArray *pieces; /* of struct pt_kept_piece, by address */
};

/* A run of instructions with the same frames. */
struct pt_kept_piece {
    uint64_t address;
    uint32_t first_frame;
    uint32_t frame_count;
};

/* Copies the methods that hold the builder's function and some of its sites, into its .kept. */
void pt_builder_gather_code(struct pt_builder *builder, const struct pt_profile *profile);

/* The latest of them that covers @address, or NULL. */
const struct pt_kept_code *pt_builder_code_at(const struct pt_builder *builder, uint64_t address);

/* As pt_disassemble. */
GArray *pt_kept_code_disassemble(const struct pt_kept_code *code);
