/* A chat on the C library, for Linux and macOS. It sends each line that you type, and ends at Ctrl-D. */
#define _POSIX_C_SOURCE 200809L
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "p2pnet.h"

/* Returns where a member's value starts, or "". A game would use its engine's JSON parser. */
static const char *member(const char *event, const char *name) {
	char key[32];
	int length = snprintf(key, sizeof key, "\"%s\":", name);
	const char *found = strstr(event, key);
	return found ? found + length : "";
}

static int is(const char *event, const char *quoted_name) {
	return strncmp(member(event, "event"), quoted_name, strlen(quoted_name)) == 0;
}

/* Prints a string with its quotes and escapes, so that a peer's line breaks and escape codes stay text. */
static void print_string(const char *string) {
	int end = *string ? 1 : 0;
	while (string[end] && string[end] != '"')
		end += string[end] == '\\' ? 2 : 1;
	printf("%.*s\n", end + 1, string);
}

static void show(const char *event) {
	if (is(event, "\"listening\"")) {
		printf("code: ");
		print_string(member(event, "code"));
	} else if (is(event, "\"chat\"")) {
		printf("peer %ld: ", atol(member(event, "from")));
		print_string(member(event, "text"));
	} else if (is(event, "\"error\"") || is(event, "\"command_error\"")) {
		printf("error: ");
		print_string(member(event, "message"));
	}
}

/* Shows the events that wait. Returns the session's exit status once it has closed, and -1 until then. */
static int show_events(int64_t session) {
	int status = -1;
	for (int32_t size; (size = p2pnet_peek(session)) > 0;) {
		char *event = malloc((size_t)size);
		if (!event)
			return 1;
		if (p2pnet_poll(session, event, size) > 0) {
			show(event);
			if (is(event, "\"closed\""))
				status = atoi(member(event, "status"));
		}
		free(event);
	}
	return status;
}

int main(int argc, char **argv) {
	if (argc != 2) {
		fputs("usage: chat '{\"role\":\"host\"}', or chat '{\"role\":\"join\",\"target\":\"CODE\"}'\n", stderr);
		return 2;
	}
	int64_t session = p2pnet_open(argv[1]);
	if (session < 0) {
		fprintf(stderr, "%s\n", p2pnet_error());
		return 2;
	}
	setvbuf(stdin, NULL, _IONBF, 0); /* poll cannot see what stdio has read ahead */
	setvbuf(stdout, NULL, _IOLBF, 0);

	struct pollfd keyboard = {.fd = 0, .events = POLLIN};
	int status;
	while ((status = show_events(session)) < 0) {
		char command[4096] = "/chat ";
		if (poll(&keyboard, 1, 16) <= 0)
			continue;
		if (!fgets(command + strlen(command), (int)(sizeof command - strlen(command)), stdin)) {
			strcpy(command, "/quit");
			keyboard.fd = -1;
		}
		if (p2pnet_send(session, command) < 0)
			fprintf(stderr, "%s\n", p2pnet_error());
	}
	p2pnet_close(session);
	return status;
}
