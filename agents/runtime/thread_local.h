/* Thread-local variables that a signal handler may use. */
#pragma once

/* For preloaded libraries: any other model may allocate on first use, as no signal handler may. */
#define PT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
