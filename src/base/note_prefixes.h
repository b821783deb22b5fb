/* How those notes begin that one part of prof-top makes and another looks for. */
#pragma once

#define PT_NO_NAMES_FOR_PATH "no names for %s:"
#define PT_NO_NAMES_FOR_THE_REST "no names for further binaries:"
#define PT_HOW_LOCKS_ARE_MEASURED "lock waits are "
