/* Why a thread blocks, from its system call or from where it is in the kernel. Futexes take more.
 */
#pragma once

#include "agents/pthread/level.h"

/* @descriptor is the reason that goes with the one file descriptor that the call waits for, or
 * PT_WAIT_UNKNOWN. So is the result, for a call that does not tell. */
enum pt_wait_reason pt_call_reason(long number, enum pt_wait_reason descriptor);

/* Whether the call's first argument is that descriptor; or a list of them, as for poll(). */
bool pt_call_takes_descriptor(long number);
bool pt_call_takes_poll_list(long number);

/* A descriptor's reason, from its inode's mode, or from the text of its link in /proc. */
enum pt_wait_reason pt_descriptor_reason_of_mode(uint32_t mode);
enum pt_wait_reason pt_descriptor_reason_of_link(const char *link);

/* From the kernel function that a `wchan` file names. Never PT_WAIT_UNKNOWN. */
enum pt_wait_reason pt_wchan_reason(const char *place);
