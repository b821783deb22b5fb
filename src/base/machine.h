/* The CPU that this program was built for, as ELF numbers it. */
#pragma once

#include <elf.h>

#ifdef __x86_64__
#define PT_ELF_MACHINE EM_X86_64
#else
#define PT_ELF_MACHINE EM_AARCH64
#endif
