/* What a mutex looks like from outside. BPF programs include this too. */
#pragma once

/* What a mutex of three states holds while it has waiters, in glibc, Rust and most others. */
#define PT_MUTEX_CONTENDED 2
#define PT_MUTEX_OWNER_OFFSET 8 /* of the holder's id, in glibc's */
