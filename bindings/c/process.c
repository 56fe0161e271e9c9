/* What it takes for Go's runtime to share a process with a game's. */
#include "entry.h"

#ifdef __linux__
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "_cgo_export.h"

/*
 * .NET stops a thread for garbage collection with SIGRTMIN. As Go is loaded, it moves every
 * handler to the alternate signal stack, and .NET's overflows that (Go's issue 78883). The linker
 * sends this library's calls of sigaction here, so that handler is not changed even for a moment.
 */
int __real_sigaction(int number, const struct sigaction *action, struct sigaction *old);

int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
	return __real_sigaction(number, number == SIGRTMIN ? NULL : action, old);
}

static int mask_signal(int how) {
	sigset_t set, old;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	pthread_sigmask(how, &set, &old);
	return sigismember(&old, SIGRTMIN);
}

/*
 * The handler would overflow a goroutine's small stack too, so the signal is blocked while a thread
 * is in Go. .NET does not wait for a thread that is in native code. Go unblocks the signal when it
 * first meets a thread, so that meeting is a call that does nothing.
 */
int enter_go(void) {
	static _Thread_local int known_to_go;
	int was_blocked = mask_signal(SIG_BLOCK);
	if (!known_to_go) {
		known_to_go = 1;
		goNothing();
		mask_signal(SIG_BLOCK);
	}
	return was_blocked;
}

void leave_go(int was_blocked) {
	if (!was_blocked)
		mask_signal(SIG_UNBLOCK);
}

static pid_t loaded_by;

__attribute__((constructor)) static void note_process(void) { loaded_by = getpid(); }

/* Most programs close a session and exit at once. The child of a fork has none of Go's threads, and must not call it. */
__attribute__((destructor)) static void finish_goodbyes(void) {
	const struct timespec pause = {.tv_nsec = 5 * 1000 * 1000};
	for (int i = 0; i < 400 && getpid() == loaded_by && p2pnet_closing() > 0; i++)
		nanosleep(&pause, NULL);
}
#else
int enter_go(void) { return 0; }

void leave_go(int entered) { (void)entered; }
#endif
