/* Keeps Go's runtime from breaking the signal handlers of the game's runtime. */
#include "entry.h"

#ifdef __linux__
#include <pthread.h>
#include <signal.h>

#include "_cgo_export.h"

static struct sigaction games_segv;

/*
 * Go passes on a fault that is not its own, but with every signal blocked. .NET throws an exception and never
 * returns from its handler, so they would stay blocked. This gives the handler the mask that it had asked for.
 * SIGURG, with which Go preempts a thread, stays blocked: a late one would overwrite the fault's details on the
 * alternate stack, which .NET still reads after it has left that stack.
 */
static void pass_on_segv(int number, siginfo_t *info, void *context) {
	sigset_t mask = ((ucontext_t *)context)->uc_sigmask;
	sigaddset(&mask, SIGURG);
	for (int other = 1; other < NSIG; other++) {
		if (sigismember(&games_segv.sa_mask, other) == 1 || (other == number && !(games_segv.sa_flags & SA_NODEFER)))
			sigaddset(&mask, other);
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	games_segv.sa_sigaction(number, info, context);
}

static int has_handler(const struct sigaction *action) {
	return (action->sa_flags & SA_SIGINFO) && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

int __real_sigaction(int number, const struct sigaction *action, struct sigaction *old);

/*
 * The linker sends this library's calls of sigaction here. As Go is loaded, it moves every handler to the
 * alternate stack, which is too small for those with which .NET stops a thread for garbage collection (SIGRTMIN),
 * divides by zero, and reaches a breakpoint. Go's own code needs none of these signals.
 */
int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
	int is_games = number == SIGRTMIN || number == SIGFPE || number == SIGTRAP;
	int result = __real_sigaction(number, is_games ? NULL : action, old);

	/* Go first asks which handler is there, and that is the one to which it passes faults on. */
	static int asked;
	if (number == SIGSEGV && result == 0 && old && !asked++ && has_handler(old)) {
		games_segv = *old;
		old->sa_sigaction = pass_on_segv;
	}
	return result;
}

static int mask_signal(int how) {
	sigset_t set, old;
	sigemptyset(&set);
	sigaddset(&set, SIGRTMIN);
	pthread_sigmask(how, &set, &old);
	return sigismember(&old, SIGRTMIN);
}

/*
 * SIGRTMIN's handler would overflow a goroutine's small stack too, so the signal is blocked while a thread
 * is in Go. .NET does not wait for a thread that is in native code. Go unblocks the signal when it
 * first meets a thread, so that meeting is a call that does nothing.
 *
 * Those meetings take turns. Otherwise Go makes the second thread wait for the first with all signals blocked,
 * and if Mono has stopped the first for garbage collection, it waits for ever to stop the second.
 */
int enter_go(void) {
	static _Thread_local int known_to_go;
	static pthread_mutex_t meeting = PTHREAD_MUTEX_INITIALIZER;
	int was_blocked = mask_signal(SIG_BLOCK);
	if (!known_to_go) {
		known_to_go = 1;
		pthread_mutex_lock(&meeting);
		goNothing();
		mask_signal(SIG_BLOCK);
		pthread_mutex_unlock(&meeting);
	}
	return was_blocked;
}

void leave_go(int was_blocked) {
	if (!was_blocked)
		mask_signal(SIG_UNBLOCK);
}
#else
int enter_go(void) { return 0; }

void leave_go(int entered) { (void)entered; }
#endif
