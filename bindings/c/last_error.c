/*
 * Each thread's latest error. The text is on the heap and not in a thread-local array: Go needs
 * static thread-local storage, of which a library loaded by dlopen gets only a few hundred bytes.
 */
#include "entry.h"

#include <stdlib.h>

#ifdef _WIN32
#include <windows.h>

static DWORD key;

static void WINAPI release(void *text) { free(text); }
__attribute__((constructor)) static void make_key(void) { key = FlsAlloc(release); }
static char *get(void) { return FlsGetValue(key); }
static void set(char *text) { FlsSetValue(key, text); }
#else
#include <pthread.h>

static pthread_key_t key;

__attribute__((constructor)) static void make_key(void) { pthread_key_create(&key, free); }
static char *get(void) { return pthread_getspecific(key); }
static void set(char *text) { pthread_setspecific(key, text); }
#endif

void keep_error(char *text) {
	free(get());
	set(text);
}

const char *p2pnet_error(void) {
	const char *text = get();
	return text ? text : "";
}
