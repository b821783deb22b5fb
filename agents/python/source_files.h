/* What a process's source files, and the folders around them, add to the names of its code. */
#pragma once

#include <stdint.h>

struct pt_python_files *pt_python_files_create(uint32_t pid);
void pt_python_files_destroy(struct pt_python_files *files);

/* The part of @path from its outermost package on, such as "json/decoder.py". It lasts as long as
 * @files. */
const char *pt_python_module_name(struct pt_python_files *files, const char *path);

/* As pt_python_qualify(), for the file at @path. */
char *pt_python_qualified_name(struct pt_python_files *files, const char *path, const char *name,
                               uint32_t first_line);
