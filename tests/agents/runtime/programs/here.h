/* For programs that are sampled at every page fault, and so choose where their samples land. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Takes a sample in itself. Its return then moves the trampoline into its caller. */
void sample(void);

/* The scenes of throws.cc. */
void throw_scenes(void);
void *exit_through_destructors(void *unused);
void *wait_under_destructors(void *ready);

#ifdef __cplusplus
}
#endif
