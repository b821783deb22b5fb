/* perf's numbers for the registers with which a walk can start at any call. */
#pragma once

#include <asm/perf_regs.h>

#if defined(__x86_64__)
#define PT_REGISTER_PC PERF_REG_X86_IP
#define PT_REGISTER_SP PERF_REG_X86_SP
#define PT_REGISTER_FP PERF_REG_X86_BP
#elif defined(__aarch64__)
#define PT_REGISTER_PC PERF_REG_ARM64_PC
#define PT_REGISTER_SP PERF_REG_ARM64_SP
#define PT_REGISTER_FP PERF_REG_ARM64_X29
#endif
