/* A file's records, mapped. Of a stack copy the unwinder reads a few words, so that copying it
 * would cost more than all else that is done with it. Others may change the bytes at any time. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pt_file_view {
    uint8_t *bytes; /* the file's first @size, and then room for a whole record */
    size_t size;
    size_t released;
    atomic_bool damaged; /* the file was cut or unreadable, and zeros stand for the rest */
};

/* False, and an empty view, unless @fd is a file of at least @size bytes that can be mapped. */
bool pt_file_view_init(struct pt_file_view *view, int fd, uint64_t size);
void pt_file_view_deinit(struct pt_file_view *view);

/* Keeps resident memory flat as the reader gets to @offset. Earlier bytes stay readable. */
void pt_file_view_advance(struct pt_file_view *view, size_t offset);
