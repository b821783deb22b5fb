/* How a Java method is shown. */
#pragma once

#include <stdbool.h>

/* Its strings are its own. */
struct pt_java_name {
    char *name;      /* "java.util.HashMap.get" */
    char *signature; /* "java.lang.Object java.util.HashMap.get(java.lang.Object)" */
    char *file;      /* "java/util/HashMap.java", or NULL */
    bool glue;       /* made by the JVM for a lambda or a method handle */
};

/* The arguments are as in a class file, and @source_file may be NULL. */
struct pt_java_name pt_java_name(const char *class_name, const char *method, const char *descriptor,
                                 const char *source_file);
void pt_java_name_clear(struct pt_java_name *name);
