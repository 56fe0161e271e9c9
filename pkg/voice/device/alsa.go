//go:build portaudio && cgo

package device

/*
#cgo linux LDFLAGS: -ldl
#include <stdio.h>
#ifdef __linux__
#include <dlfcn.h>
#endif

// prepare_alsa returns 0 if ALSA's configuration is missing or defines no PCM.
// ALSA is looked up at run time, since PortAudio may have been built without it.
//
// PortAudio 19.6 aborts the process unless its first pass over the PCMs skips one, as it does with
// "default". A configuration without that name gets an empty PCM, in memory, for it to skip.
static int prepare_alsa(void) {
#ifdef __linux__
	int (*update)(void) = dlsym(NULL, "snd_config_update");
	int (*search)(void *, const char *, void **) = dlsym(NULL, "snd_config_search");
	int (*make)(void **, const char *, int) = dlsym(NULL, "snd_config_make_compound");
	int (*add)(void *, void *) = dlsym(NULL, "snd_config_add");
	int (*type)(const void *) = dlsym(NULL, "snd_config_get_type");
	void **config = dlsym(NULL, "snd_config"), *pcms, *node;
	const int compound = 1024; // SND_CONFIG_TYPE_COMPOUND
	if (!update || !search || !make || !add || !type || !config) {
		return 1;
	}
	if (update() < 0 || !*config || search(*config, "pcm", &pcms) < 0 || type(pcms) != compound) {
		return 0;
	}
	if (search(pcms, "default", &node) < 0 && search(pcms, "p2pnet_unused", &node) < 0) {
		return make(&node, "p2pnet_unused", 0) == 0 && add(pcms, node) == 0;
	}
#endif
	return 1;
}

// ALSA and JACK print a hundred lines while PortAudio probes them, and more at every underrun.
// Swapping C's stream, rather than descriptor 2, leaves what Go prints alone.
static void silence_c_stderr(int on) {
#ifdef __GLIBC__
	static FILE *null, *original;
	if (!null) {
		null = fopen("/dev/null", "we");
		original = stderr;
	}
	if (null) {
		stderr = on ? null : original;
	}
#endif
}
*/
import "C"

import "fmt"

// prepareALSA must succeed before PortAudio is started.
func prepareALSA() error {
	if C.prepare_alsa() == 0 {
		return fmt.Errorf("%w is in ALSA's configuration", ErrNotFound)
	}
	return nil
}

func silenceC() { C.silence_c_stderr(1) }

func unsilenceC() { C.silence_c_stderr(0) }
