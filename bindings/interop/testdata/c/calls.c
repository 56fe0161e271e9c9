/* Checks what p2pnet.h promises. The argument names one check, and without it the program lists them. */
#include "harness.h"

#include <pthread.h>

_Static_assert(sizeof(p2pnet_pose) == 56 && sizeof(p2pnet_event) == 272, "the sizes that the header states");

#define FAILS(call, code, text) CHECK((call) == (code) && strstr(p2pnet_error(), text))

static player *host_on(uint64_t port, const char *more) {
	char options[256];
	snprintf(options, sizeof options, "{\"role\":\"host\",\"bind\":\"127.0.0.1\",\"port\":%" PRIu64 "%s}", port, more);
	return start(options);
}

static uint64_t port_of(player *host) { return number_after(await(host, "\"listening\"", ""), "\"address\":\"127.0.0.1:"); }

static player *join(player *host, const char *more) {
	char options[256];
	snprintf(options, sizeof options, "{\"role\":\"join\",\"bind\":\"127.0.0.1\",\"target\":\"127.0.0.1:%" PRIu64 "\"%s}", port_of(host), more);
	return start(options);
}

static player *synced(player *p) {
	await(p, "\"synced\"", "");
	return p;
}

static void bad_handles(void) {
	player *host = synced(host_on(0, ""));
	const int64_t handles[] = {0, -1, INT64_MAX, host->session};
	finish(host);
	for (int i = 0; i < 4; i++) {
		int64_t bad = handles[i];
		float samples[2];
		const int64_t results[] = {
			p2pnet_send(bad, "/peers"), p2pnet_poll(bad, (char[1]){0}, 1), p2pnet_peek(bad), p2pnet_clock(bad),
			p2pnet_get_poses(bad, &(p2pnet_pose){0}, 1), p2pnet_set_poses(bad, &(p2pnet_pose){0}, 1),
			p2pnet_raise(bad, "a", P2PNET_TO_ALL, 0, 0, "", 0), p2pnet_poll_raw(bad, &(p2pnet_event){0}, NULL, 0),
			p2pnet_write_microphone(bad, samples, 0), p2pnet_read_speaker(bad, samples, 2),
		};
		for (size_t j = 0; j < sizeof results / sizeof *results; j++) FAILS(results[j], P2PNET_BAD_HANDLE, "no such session");
		p2pnet_close(bad);
	}
}

static void bad_arguments_lose_no_event(void) {
	FAILS(p2pnet_open(NULL), P2PNET_BAD_ARGUMENT, "null");
	FAILS(p2pnet_open("{\"role\":"), P2PNET_BAD_JSON, "bad JSON");
	FAILS(p2pnet_open("{\"role\":\"host\",\"bind\":\"127.0.0.1\",\"prot\":0}"), P2PNET_BAD_ARGUMENT, "prot");

	player *host = host_on(0, "");
	int64_t s = host->session;
	UNTIL(p2pnet_clock(s) >= 0) {}
	int32_t size = p2pnet_peek(s);
	char *exact = malloc((size_t)size);
	FAILS(p2pnet_poll(s, exact, size - 1), P2PNET_SHORT_BUFFER, "too short");
	FAILS(p2pnet_poll(s, NULL, size), P2PNET_BAD_ARGUMENT, "null");
	FAILS(p2pnet_poll(s, exact, -1), P2PNET_BAD_ARGUMENT, "negative");
	FAILS(p2pnet_poll_raw(s, NULL, exact, size), P2PNET_BAD_ARGUMENT, "null");
	FAILS(p2pnet_send(s, NULL), P2PNET_BAD_ARGUMENT, "null");
	FAILS(p2pnet_send(s, ""), P2PNET_BAD_JSON, "bad JSON");
	FAILS(p2pnet_send(s, "hello"), P2PNET_BAD_JSON, "bad JSON");
	FAILS(p2pnet_send(s, "[]"), P2PNET_BAD_JSON, "object");
	FAILS(p2pnet_get_poses(s, NULL, 1), P2PNET_BAD_ARGUMENT, "null");
	FAILS(p2pnet_set_poses(s, &(p2pnet_pose){0}, -1), P2PNET_BAD_ARGUMENT, "negative");
	FAILS(p2pnet_raise(s, NULL, P2PNET_TO_ALL, 0, 0, "", 0), P2PNET_BAD_ARGUMENT, "null");
	FAILS(p2pnet_raise(s, "", P2PNET_TO_ALL, 0, 0, "", 0), P2PNET_BAD_ARGUMENT, "name");
	FAILS(p2pnet_raise(s, "a", P2PNET_TO_ALL, 0, 0, NULL, 1), P2PNET_BAD_ARGUMENT, "null");
	FAILS(p2pnet_raise(s, "a", -4, 0, 0, "", 0), P2PNET_BAD_ARGUMENT, "-4");
	FAILS(p2pnet_raise(s, "a", 99, 0, 0, "", 0), P2PNET_NOT_FOUND, "peer");
	FAILS(p2pnet_raise(s, "a", P2PNET_TO_ALL, 3, 0, "", 0), P2PNET_BAD_ARGUMENT, "channel");
	FAILS(p2pnet_raise(s, "a", P2PNET_TO_ALL, P2PNET_RELIABLE, 8, "", 0), P2PNET_BAD_ARGUMENT, "lane");
	FAILS(p2pnet_write_microphone(s, (float[1]){0}, 1), P2PNET_NOT_ALLOWED, "voice is off");

	CHECK(p2pnet_poll(s, exact, size) == size - 1 && strstr(exact, "\"listening\""));
	free(exact);
	finish(synced(host));
}

static void *fail_on_this_thread(void *unused) {
	CHECK(*p2pnet_error() == 0);
	FAILS(p2pnet_peek(0), P2PNET_BAD_HANDLE, "no such session");
	return unused;
}

static void each_thread_has_its_own_error(void) {
	pthread_t thread;
	p2pnet_open(NULL);
	CHECK(pthread_create(&thread, NULL, fail_on_this_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
	CHECK(strstr(p2pnet_error(), "null"));
}

static void later_failures_are_events(void) {
	player *host = host_on(0, ",\"password\":\"secret\""), *guest = join(host, ""), *second = host_on(port_of(host), "");
	await(guest, "\"error\"", "password");
	await(guest, "\"closed\"", "\"status\":3");
	FAILS(p2pnet_send(guest->session, "/peers"), P2PNET_ENDED, "over");
	FAILS(p2pnet_clock(guest->session), P2PNET_ENDED, "over");
	await(second, "\"error\"", "in use");
	await(second, "\"closed\"", "\"status\":1");
	finish(second), finish(guest), finish(host);
}

static void closing_all_frees_the_port(void) {
	player *host = host_on(0, ",\"setup\":true"), *guest = join(host, ""); /* without "begin", the guest is still joining */
	FAILS(p2pnet_clock(guest->session), P2PNET_NOT_READY, "synced");
	uint64_t port = port_of(host);
	p2pnet_close_all();
	CHECK(p2pnet_peek(host->session) == P2PNET_BAD_HANDLE && p2pnet_peek(guest->session) == P2PNET_BAD_HANDLE);
	finish(synced(host_on(port, "")));
	UNTIL(p2pnet_closing() == 0) {}
	finish(guest), finish(host);
}

static void no_pointer_is_kept(void) {
	player *host = host_on(0, ""), *guest = join(host, "");
	char *text = strdup("{\"cmd\":\"chat\",\"text\":\"early\"}");
	command(guest, text);
	free(text);
	await(host, "\"chat\"", "early");

	text = strdup("once");
	note(synced(guest), P2PNET_TO_ALL, text);
	memset(text, 'x', 4);
	free(text);
	await(host, "raw note once", "");
	await(guest, "raw note once", "");
	finish(guest), finish(host);
}

static void raw_events_keep_their_route(void) {
	player *host = host_on(0, ""), *guest = synced(join(host, ""));
	CHECK(p2pnet_raise(guest->session, "a", P2PNET_TO_HOST, P2PNET_RELIABLE, 3, "\xff", 1) == 0);
	CHECK(p2pnet_raise(guest->session, "b", 1, P2PNET_UNRELIABLE, 0, NULL, 0) == 0);
	CHECK(p2pnet_raise(guest->session, "c", P2PNET_TO_OTHERS, P2PNET_SEQUENCED, 300, "z", 1) == 0);
	await(host, "raw a \xff from=2 channel=0 lane=3", "");
	await(host, "raw b  from=2 channel=1", "");
	await(host, "raw c z from=2 channel=2", "");

	/* The plain poll shows the same event as JSON. */
	char json[256];
	take_events(guest);
	CHECK(p2pnet_raise(host->session, "d", 2, P2PNET_RELIABLE, 0, "\xff", 1) == 0);
	UNTIL(p2pnet_poll(guest->session, json, sizeof json) > 0 && strstr(json, "\"data_base64\":\"/w==\"")) {}
	finish(guest), finish(host);
}

static void each_pose_has_its_status(void) {
	player *host = host_on(0, ""), *guest = synced(join(host, ""));
	command(host, "/spawn crate");
	command(guest, "/spawn ball");
	uint64_t crate = number_after(await(guest, "\"spawn\"", "crate"), "\"id\":"), ball = number_after(await(guest, "\"spawn\"", "ball"), "\"id\":");
	p2pnet_pose poses[] = {{.id = ball}, {.id = crate}, {.id = UINT64_MAX}, {.id = ball}};
	for (int i = 0; i < 4; i++) poses[i].position[1] = 5, poses[i].rotation[2] = 1, poses[i].flags = P2PNET_POSE_TELEPORT;
	poses[3].position[0] = NAN;
	CHECK(p2pnet_set_poses(guest->session, poses, 4) == 1);
	CHECK(poses[0].status == 0 && poses[1].status == P2PNET_NOT_ALLOWED);
	CHECK(poses[2].status == P2PNET_NOT_FOUND && poses[3].status == P2PNET_BAD_ARGUMENT);

	UNTIL(is_at(host, ball, 0, 5, 0)) {}
	CHECK(p2pnet_get_poses(host->session, poses, 3) == 2);
	CHECK(fabsf(poses[0].rotation[2]) > 0.99f && poses[1].position[1] == 0 && poses[1].rotation[3] == 1);
	CHECK(poses[2].status == P2PNET_NOT_FOUND && poses[2].position[1] == 5);
	finish(guest), finish(host);
}

static void a_voice_is_heard(void) {
	const char *voice = ",\"voice\":true,\"vad\":\"ptt\",\"denoise\":\"off\",\"echo-cancel\":\"off\",\"microphone-rate\":16000";
	player *host = host_on(0, voice), *guest = synced(join(host, voice));
	float tone[16], played[96] = {0}; /* a millisecond of each */
	for (int i = 0; i < 16; i++) tone[i] = 0.3f * sinf((float)i * 6.2832f / 16);
	FAILS(p2pnet_read_speaker(host->session, played, 3), P2PNET_BAD_ARGUMENT, "even");
	command(guest, "/talk on");
	UNTIL(fabsf(played[0]) + fabsf(played[24]) > 0.05f) {
		CHECK(p2pnet_write_microphone(guest->session, tone, 16) == 0 && p2pnet_read_speaker(host->session, played, 96) == 0);
	}
	command(host, "/quit");
	await(host, "\"closed\"", "");
	CHECK(p2pnet_read_speaker(host->session, played, 96) == 0 && played[0] == 0 && played[24] == 0);
	finish(guest), finish(host);
}

/* This one must be stopped by the sanitizer, which shows that it sees what the library writes. */
static void overflow(void) {
	player *host = host_on(0, "");
	UNTIL(p2pnet_peek(host->session) > 0) {}
	int32_t size = p2pnet_peek(host->session);
	p2pnet_poll(host->session, malloc((size_t)size - 1), size);
}

#define NAMED(check) {#check, check}

int main(int argc, char **argv) {
	const struct {
		const char *name;
		void (*run)(void);
	} checks[] = {
		NAMED(bad_handles), NAMED(bad_arguments_lose_no_event), NAMED(each_thread_has_its_own_error),
		NAMED(later_failures_are_events), NAMED(closing_all_frees_the_port), NAMED(no_pointer_is_kept),
		NAMED(raw_events_keep_their_route), NAMED(each_pose_has_its_status), NAMED(a_voice_is_heard), NAMED(overflow),
	};
	for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
		if (argc == 1) {
			puts(checks[i].name);
		} else if (strcmp(argv[1], checks[i].name) == 0) {
			checks[i].run();
			return 0;
		}
	}
	return argc == 1 ? 0 : 2;
}
