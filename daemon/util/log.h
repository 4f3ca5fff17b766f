/* Lines on standard error, from any thread. Where that is the journal, they carry a priority. */
#pragma once

#include <syslog.h>

/* Drops lines less urgent than `priority`, which is LOG_INFO at first. Call it before any thread
 * starts. */
void log_set_level(int priority);

/* Writes one line at a priority from LOG_ERR to LOG_DEBUG. Control characters and bytes that are
 * not UTF-8 are escaped, so users' text can neither forge a line nor drive a terminal. */
__attribute__((format(printf, 2, 3))) void log_line(int priority, const char *format, ...);
