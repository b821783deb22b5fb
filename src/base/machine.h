/* The CPU that this program was built for, as ELF numbers it, and registers as perf does. */
#pragma once

#include <asm/perf_regs.h>
#include <elf.h>

#ifdef __x86_64__
#define PT_ELF_MACHINE EM_X86_64
#define PT_REGISTER_SP PERF_REG_X86_SP
#define PT_REGISTER_PC PERF_REG_X86_IP
#define PT_REGISTER_FP PERF_REG_X86_BP
#else
#define PT_ELF_MACHINE EM_AARCH64
#define PT_REGISTER_SP PERF_REG_ARM64_SP
#define PT_REGISTER_PC PERF_REG_ARM64_PC
#define PT_REGISTER_FP PERF_REG_ARM64_X29
#endif
