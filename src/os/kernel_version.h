/* Which Linux this is, for faults and fixes that cannot be probed for. */
#pragma once

#include <stdint.h>

#define PT_LINUX(major, minor, patch) ((uint64_t)(major) << 32 | (minor) << 16 | (patch))

/* From what `uname -r` and `uname -v` print; @version may be NULL. 0 if @release is no number. */
uint64_t pt_kernel_version_parse(const char *release, const char *version);

uint64_t pt_kernel_version(void); /* of the running kernel */
