/* Tells Ruby's methods from JRuby's machinery, among the Java methods of a stack. Arguments are as
 * in a class file. */
#pragma once

#include <stdbool.h>

#define PT_JRUBY_MODULE "[jruby]"

/* The Ruby name for a Java method, or NULL if it is not Ruby code. Code that JRuby interprets has
 * no name on the stack, and gets one in square brackets. The caller frees the result. */
char *pt_jruby_name(const char *class_name, const char *method);

/* For a method without a Ruby name. @source_file may be NULL. */
bool pt_jruby_is_glue(const char *class_name, const char *method, const char *source_file);
