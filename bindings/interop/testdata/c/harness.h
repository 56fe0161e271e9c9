/* What the C programs of these tests share: a session with its past events, and ways to wait and to fail. */
#define _POSIX_C_SOURCE 200809L
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "p2pnet.h"

enum { MAX_EVENTS = 4096, PATIENCE_MS = 30000 };

typedef struct player {
	int64_t session;
	char *seen[MAX_EVENTS]; /* every event so far; a raw one as "raw NAME DATA from=PEER channel=N lane=N" */
	int count;
} player;

static inline void fail(int line, const char *what, const char *detail) {
	fprintf(stderr, "line %d: %s %s\n", line, what, detail);
	exit(1);
}

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition " is false; the last error:", p2pnet_error()))

/* Repeats the statement that follows until the condition holds. */
#define UNTIL(condition) for (int waited = 0; !(condition); pause_briefly(__LINE__, ++waited))

static inline void pause_briefly(int line, int waited) {
	if (waited > PATIENCE_MS) fail(line, "gave up waiting", "");
	nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* Each buffer has exactly the size that the event needs, so that the sanitizer sees a copy of one byte too many. */
static inline void take_events(player *p) {
	p2pnet_event event;
	for (int32_t kind; (kind = p2pnet_poll_raw(p->session, &event, NULL, 0)) != 0;) {
		CHECK(kind == P2PNET_SHORT_BUFFER && p->count < MAX_EVENTS);
		char *data = malloc((size_t)event.size + 1);
		kind = p2pnet_poll_raw(p->session, &event, data, event.size + 1);
		CHECK(kind == P2PNET_EVENT_JSON || kind == P2PNET_EVENT_RAW);
		if (kind == P2PNET_EVENT_RAW) {
			size_t size = strlen(data) + sizeof event.name + 100;
			char *line = malloc(size);
			snprintf(line, size, "raw %s %s from=%" PRIu32 " channel=%d lane=%d", event.name, data, event.from, event.channel, event.lane);
			free(data);
			data = line;
		}
		p->seen[p->count++] = data;
		fprintf(stderr, "session %" PRId64 ": %.300s\n", p->session, data); /* shown if the test fails */
		CHECK(!strstr(data, "\"command_error\""));
	}
}

/* Returns the first event, past or to come, that holds both texts. */
static inline const char *await(player *p, const char *one, const char *other) {
	for (int waited = 0; waited < PATIENCE_MS; pause_briefly(__LINE__, ++waited)) {
		take_events(p);
		for (int i = 0; i < p->count; i++) {
			if (strstr(p->seen[i], one) && strstr(p->seen[i], other)) return p->seen[i];
		}
	}
	fprintf(stderr, "no event has %s and %s\n", one, other);
	exit(1);
}

static inline uint64_t number_after(const char *event, const char *key) {
	CHECK(strstr(event, key));
	return strtoull(strstr(event, key) + strlen(key), NULL, 10);
}

static inline int is_at(player *p, uint64_t id, double x, double y, double z) {
	p2pnet_pose pose = {.id = id};
	return p2pnet_get_poses(p->session, &pose, 1) == 1 &&
	       fabs(pose.position[0] - x) + fabs(pose.position[1] - y) + fabs(pose.position[2] - z) < 0.01;
}

static inline void command(player *p, const char *text) { CHECK(p2pnet_send(p->session, text) == 0); }

static inline void note(player *p, int64_t to, const char *text) {
	int32_t result;
	UNTIL((result = p2pnet_raise(p->session, "note", to, P2PNET_RELIABLE, 0, text, (int32_t)strlen(text))) != P2PNET_FULL) {}
	CHECK(result == 0);
}

static inline player *start(const char *options) {
	player *p = calloc(1, sizeof *p);
	CHECK((p->session = p2pnet_open(options)) > 0);
	return p;
}

static inline void finish(player *p) {
	p2pnet_close(p->session);
	while (p->count > 0) free(p->seen[--p->count]);
	free(p);
}
