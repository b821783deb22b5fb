/* The known answers of Scenes.java and Machinery.java. @java is a command with its flags. */
#pragma once

#include "tests/agents/hotspot/java.h"

/* JDK 11 records nothing within a counted loop, so once that is inlined, its method is unknown. */
#define KEEP_WORK_APART "-XX:CompileCommand=dontinline,Scenes::work"

/* These check out.prof. The second wants the marked line of Scenes.@method to have most of its
 * time. */
void check_split(const char *folded, const char *output);
void check_line(const char *method);

/* Attaches, and checks callers, shares, lines and stubs. */
void check_attached(const char *const *java, const struct child_options *options);

/* Attaches to @scenes of Machinery.java, and checks each. */
void check_machinery(const char *const *java, const char *const *scenes);

/* Waits until @percent of the stacks of virtual threads are whole, and wants none to be wrong. */
void check_virtual_threads(const char *const *java, const struct child_options *options,
                           double percent);
