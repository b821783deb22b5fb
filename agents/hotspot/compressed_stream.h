/* HotSpot's compressed numbers, and the line tables that are made of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pt_jvm_stream {
    const uint8_t *bytes; /* borrowed */
    size_t size;
    size_t position;
    uint64_t version; /* of the JVM: later ones keep the byte 0 out of numbers */
    bool overran;     /* what was read since then is meaningless */
};

uint32_t pt_jvm_stream_number(struct pt_jvm_stream *stream);

/* The source line of the bytecode at @index, by the line table in @stream; 0 if it has none. */
uint32_t pt_jvm_stream_line(struct pt_jvm_stream stream, uint32_t index);

/* That of the table's first row, or 0. */
uint32_t pt_jvm_stream_first_line(struct pt_jvm_stream stream);

/* The line of all the bytecodes from @first to @last; 0 if they are on several. */
uint32_t pt_jvm_stream_only_line(struct pt_jvm_stream stream, uint32_t first, uint32_t last);
