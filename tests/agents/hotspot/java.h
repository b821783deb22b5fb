/* Profiles of real JVMs. Results belong to the current test. */
#pragma once

#include "tests/support/folded.h"

/* The path of a JDK's @program. These skip the test where there is none. */
const char *debian_jdk(const char *program);
const char *conda_jdk(const char *program);

const char *scenes_jar(void);

/* The share of stacks that reach their root, among those with a frame that matches @pattern. */
double whole_percent(const char *folded, const char *pattern);

/* Checks that Scenes.java's methods are beneath those only that call them. */
void check_scene_callers(const char *folded);

/* Profiles @argv, which runs javac, and checks its stacks. */
void check_javac(const char *const *argv);
