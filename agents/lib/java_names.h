/* How a Java method is shown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Its strings are its own. */
struct pt_java_name {
    char *name;      /* "java.util.HashMap.get" */
    char *signature; /* "java.lang.Object java.util.HashMap.get(java.lang.Object)" */
    char *file;      /* "java/util/HashMap.java", or NULL */
    bool glue;       /* made by the JVM for a lambda or a method handle */
};

/* The strings are as in a class file, and @source_file may be NULL. A @digest other than 0 goes
 * into the signature, to keep generated classes of one name apart. */
struct pt_java_name pt_java_name(const char *class_name, const char *method, const char *descriptor,
                                 const char *source_file, uint32_t digest);
void pt_java_name_clear(struct pt_java_name *name);

/* "java.util.HashMap" or "int[]", from the name in a class file. The caller frees it. */
char *pt_java_class_name(const char *class_name);

/* A copy of @text in which the names of generated classes lack what differs from run to run: their
 * addresses, serial numbers and random suffixes. The caller frees it. */
char *pt_java_stable_text(const char *text);
