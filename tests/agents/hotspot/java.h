/* Profiles of real JVMs. Results belong to the current test. */
#pragma once

#include "tests/support/folded.h"

/* The path of @program in Debian's JDK 17, or in another of conda-forge's. Skips if there is none.
 */
const char *jdk(int release, const char *program);

/* Runs @java, a command with its flags, on a class of the jar and its arguments, until "ready". */
struct child *start_java(const char *const *java, const char *const *arguments,
                         const struct child_options *options);

/* Attaches, lets it go on until it says @last_words, and gives the folded stacks. */
const char *record_java(struct child *jvm, const char *last_words, const char *recording,
                        const struct child_options *options);

const char *scenes_jar(void);

/* The share of stacks that reach their root, among those with a frame that matches @pattern. */
double whole_percent(const char *folded, const char *pattern);

/* Checks that Scenes.java's methods are beneath those only that call them. */
void check_scene_callers(const char *folded);

/* Profiles @argv, which runs javac, and checks its stacks. */
void check_javac(const char *const *argv);
