/* Lets closed sessions finish their goodbyes when the process exits. */
#include "entry.h"

#ifdef __linux__
#include <time.h>
#include <unistd.h>

static pid_t loaded_by;

__attribute__((constructor)) static void note_process(void) { loaded_by = getpid(); }

/* Most programs close a session and exit at once. The child of a fork has none of Go's threads, and must not call it. */
__attribute__((destructor)) static void finish_goodbyes(void) {
	const struct timespec pause = {.tv_nsec = 5 * 1000 * 1000};
	for (int i = 0; i < 400 && getpid() == loaded_by && p2pnet_closing() > 0; i++)
		nanosleep(&pause, NULL);
}
#endif
