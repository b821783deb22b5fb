/* Java objects, read from outside. A collection may move them at any moment, so keep no address of
 * one. What cannot be read is 0 or NULL. */
#pragma once

#include "agents/hotspot/layout.h"

/* How an address is stored. */
struct pt_jvm_encoding {
    uint32_t size;
    uint32_t shift;
    uint64_t base;
};

struct pt_jvm_objects {
    const struct pt_memory *memory;
    const struct pt_jvm_layout *layout;
    bool are_readable; /* ZGC's references may lead to where an object used to be */
    bool have_compact_headers;
    struct pt_jvm_encoding references, classes;
};

/* A field of a Java class. */
struct pt_jvm_field {
    uint32_t offset;
    bool is_long;
};

/* The JVM must have a thread by now. The arguments must outlive @objects. */
void pt_jvm_objects_init(struct pt_jvm_objects *objects, const struct pt_memory *memory,
                         const struct pt_jvm_layout *layout);

/* The object behind one of the JVM's own handles, and that in a field of @object. */
uint64_t pt_jvm_resolve(const struct pt_jvm_objects *objects, uint64_t handle);
uint64_t pt_jvm_reference(const struct pt_jvm_objects *objects, uint64_t object,
                          struct pt_jvm_field field);
/* An int, or a long. */
uint64_t pt_jvm_number(const struct pt_jvm_objects *objects, uint64_t object,
                       struct pt_jvm_field field);

/* Copies the start of a byte[], and gives how much that is. */
size_t pt_jvm_read_bytes(const struct pt_jvm_objects *objects, uint64_t array, void *bytes,
                         size_t most);

uint64_t pt_jvm_class_of(const struct pt_jvm_objects *objects, uint64_t object);
/* The class that an instance of java.lang.Class stands for. */
uint64_t pt_jvm_mirrored_class(const struct pt_jvm_objects *objects, uint64_t mirror);
/* As in a class file. The caller frees it. */
char *pt_jvm_class_name(const struct pt_jvm_objects *objects, uint64_t class);

/* The field @name that @class has from the class @declarer, which may be itself. */
struct pt_jvm_field pt_jvm_find_field(const struct pt_jvm_objects *objects, uint64_t class,
                                      const char *declarer, const char *name);
