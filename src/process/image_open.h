/* Gets an ELF image from a file that a target names, or from a process's memory. */
#pragma once

#include "src/base/event.h"
#include "src/process/image.h"

/* The ELF file that pt_safe_open_for() or pt_safe_open() finds, or NULL. */
struct pt_elf_image *pt_elf_image_from_file_for(uid_t user, const char *root, const char *path);
struct pt_elf_image *pt_elf_image_from_file(const char *root, const char *path);

/* Copies what the process under @task ("/proc/PID/task/TID") has mapped of the file behind
 * @mapping. The copy has segments but no sections. NULL if the memory cannot be read, or now holds
 * the file @wrong_inode. */
struct pt_elf_image *pt_elf_image_from_memory(const char *task,
                                              const struct pt_mapping_event *mapping,
                                              uint64_t wrong_inode);

/* A copy of our own vDSO, or NULL. */
struct pt_elf_image *pt_elf_image_vdso(void);
