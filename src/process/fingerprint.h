/* Hashes an ELF file's contents, to tell apart files that have one build id or none. */
#pragma once

#include "src/base/fingerprint.h"
#include "src/process/image.h"

/* Reads all the symbols of @image, but only samples of its other large sections. */
struct pt_fingerprint pt_fingerprint_of(struct pt_elf_image *image);
