/* Opens files that a target names. The target may be hostile, so only regular files are opened
 * and no link leads out of its root. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define PT_ANYBODY ((uid_t)-1)

/* A descriptor for reading @path as seen from the folder @root, or -1. A NULL @root is our own. */
int pt_safe_open(const char *root, const char *path);

/* The same, but when we are root only if @user could read it too, as its owner or as anybody. Sets
 * errno to EACCES otherwise. A relative @path starts from our own folder. */
int pt_safe_open_for(uid_t user, const char *root, const char *path);

/* As pt_safe_open(), on the word of a process that nobody vouches for. When we are root, anybody
 * must be able to read the file, or else it must have @head_hash; see src/base/file_head.h. */
int pt_safe_open_on_hearsay(const char *root, const char *path, uint64_t head_hash);

/* As pt_safe_open(), but only if no link lies on the way from @root, which is not NULL. */
int pt_safe_open_without_links(const char *root, const char *path);
