/* Guesses from a command line whether it will run Python. */
#pragma once

#include <stdbool.h>

bool pt_python_is_likely_in(const char *command);
