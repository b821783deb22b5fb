/* Profiles the scenes of scenes.rb. What these functions return belongs to the current test. */
#pragma once

#include "tests/support/folded.h"

#define ROUND "Work\\.run;Array#each;block in Work\\.run;Work#round;Work#timed;block in Work#round;"

/* A build is a version and any of the words yjit, eager-yjit (which compiles a method at its second
 * call), mn and stripped: "4.0 yjit". This one is in the variable PT_RUBY, or else it is
 * Debian's 3.1. */
const char *chosen_build(void);

/* The command that runs @build with @arguments. */
const char *const *ruby_command(const char *build, const char *const *arguments);

struct run {
    const char *folded;
    const char *ruby_only; /* the same without glue */
    const char *messages;
    double truth; /* what the scene measured */
};

/* These record to out.prof. @options may be NULL. */
struct run attach_scene(const char *build, const char *scene, const char *seconds,
                        const struct child_options *options);
/* It goes on only once the scene's first wait is in the profile, with its Ruby frames. */
struct run attach_scene_for_waits(const char *build, const char *scene, const char *seconds,
                                  const struct child_options *options);
struct run launch_scene_with_agent(const char *build, const char *scene, const char *seconds);

void check_split(struct run run, const char *callers, double points);
void check_extension(struct run run);
void check_heavy_line(void);
void check_collector(struct run run);
