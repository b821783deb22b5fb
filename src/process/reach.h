/* Opens files that a target names. The target may be hostile, so only regular files are opened
 * and no link leads out of its root. */
#pragma once

#include "src/base/event.h"
#include "src/process/image.h"

/* A descriptor for reading @path as seen from the folder @root, or -1. A NULL @root is our own. */
int pt_reach_file(const char *root, const char *path);

/* The same, but when we are root only if @user could read it too, as its owner or as anybody. Sets
 * errno to EACCES otherwise. A relative @path starts from our own folder. */
int pt_reach_file_for(uid_t user, const char *root, const char *path);

/* As pt_reach_file(), on the word of a process that nobody vouches for. When we are root, anybody
 * must be able to read the file, or else it must have @head_hash; see src/base/file_head.h. */
int pt_reach_file_on_hearsay(const char *root, const char *path, uint64_t head_hash);

/* As pt_reach_file(), but only if no link lies on the way from @root, which is not NULL. */
int pt_reach_file_directly(const char *root, const char *path);

/* The ELF file there, or NULL. */
struct pt_elf_image *pt_reach_image_for(uid_t user, const char *root, const char *path);
struct pt_elf_image *pt_reach_image(const char *root, const char *path);

/* Copies what the process under @task ("/proc/PID/task/TID") has mapped of the file behind
 * @mapping. The copy has segments but no sections. NULL if the memory cannot be read, or now holds
 * the file @wrong_inode. */
struct pt_elf_image *pt_reach_memory(const char *task, const struct pt_mapping_event *mapping,
                                     uint64_t wrong_inode);

/* A copy of our own vDSO, or NULL. */
struct pt_elf_image *pt_reach_vdso(void);
