/* The methods of one JVM, by the address of their Method. */
#pragma once

#include "agents/hotspot/bytecodes.h"
#include "agents/hotspot/compressed_stream.h"
#include "agents/hotspot/unloading.h"
#include "src/base/int_map.h"

#define PT_JVM_NO_INDEX UINT32_MAX /* in place of a bytecode index */

struct pt_jvm_method {
    /* As in a class file. */
    char *class_name;
    char *name;
    char *descriptor;
    char *source_file; /* may be NULL */

    uint32_t digest; /* of a generated class's constants, the same in every run; or else 0 */
    uint64_t code;   /* address of its bytecodes */
    struct pt_jvm_bytecodes bytecodes;
    struct pt_jvm_stream lines;
    uint64_t doubtful_until;  /* before this, another method may have had its address */
    struct pt_int_map frames; /* the user's; emptied when the address gets another method */

    /* Private. */
    uint8_t *body; /* the bytecodes, and then the line table */
    uint64_t identity[5];
    uint64_t trusted_from; /* when it has been there for too long to be coming and going */
    uint64_t checked;      /* when it was last seen to be there */
    uint64_t epoch;        /* in which it has run, or 0 */
    uint64_t followed;     /* when all of its identity was last read */
};

struct pt_jvm_methods;

/* The arguments must outlive the result. */
struct pt_jvm_methods *pt_jvm_methods_create(const struct pt_memory *memory,
                                             const struct pt_jvm_layout *layout,
                                             struct pt_jvm_unloading *unloading);
void pt_jvm_methods_destroy(struct pt_jvm_methods *methods); /* NULL is fine */

/* NULL if there is no method at @address. It is read again if it was last seen before @time, as
 * classes get unloaded. The result lasts until the next call. */
struct pt_jvm_method *pt_jvm_methods_get(struct pt_jvm_methods *methods, uint64_t address,
                                         uint64_t time);
