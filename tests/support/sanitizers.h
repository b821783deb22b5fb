/* Collects what the sanitizers report in the programs that a test starts, at any depth, since a
 * test may never look at their status or output. In a build without sanitizers it does nothing. */
#pragma once

/* Points the environment's sanitizer options at a new folder, which goes when the program ends. */
void sanitizers_redirect_reports(void);

/* Fails the current test with each report that has come since the last call. */
void sanitizers_check_reports(void);
