/* The CPU that this program was built for, as ELF numbers it, and two registers as perf does. */
#pragma once

#include <asm/perf_regs.h>
#include <elf.h>

#ifdef __x86_64__
#define PT_ELF_MACHINE EM_X86_64
#define PT_HOST_STACK_POINTER PERF_REG_X86_SP
#define PT_HOST_PROGRAM_COUNTER PERF_REG_X86_IP
#else
#define PT_ELF_MACHINE EM_AARCH64
#define PT_HOST_STACK_POINTER PERF_REG_ARM64_SP
#define PT_HOST_PROGRAM_COUNTER PERF_REG_ARM64_PC
#endif
