/* Which script an interpreter's command line runs. */
#pragma once

/* The script, module, archive or class among @words, which end with NULL. NULL if the first is no
 * known interpreter, or if the program's text is given in place. */
const char *pt_script_name(char *const *words);
