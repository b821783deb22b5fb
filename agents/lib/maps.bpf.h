/* Declares a BPF map whose key is a pid, a thread's id or an index. */
#pragma once

#define MAP(name, kind, entries, value_type)                                                       \
    struct {                                                                                       \
        __uint(type, kind);                                                                        \
        __uint(max_entries, entries);                                                              \
        __type(key, __u32);                                                                        \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")
