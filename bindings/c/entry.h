/* What the library's own C and Go files share. */
#ifndef ENTRY_H
#define ENTRY_H

#ifdef _WIN32
#define P2PNET_API __declspec(dllexport)
#endif
#include "p2pnet.h"

/* Makes text, which came from malloc, this thread's latest error. */
void keep_error(char *text);

/* These surround every call into Go. leave_go takes what enter_go returned. */
int enter_go(void);
void leave_go(int entered);

#endif
