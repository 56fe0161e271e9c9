#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fake.h"

enum { PATH_SIZE = 2048 };

static char root[PATH_SIZE / 2];
static int account;

int me(void) {
	if (!account) {
		own_path(root, sizeof root);
		*strrchr(root, '/') = 0;
		char *slash = strrchr(root, '/');
		*slash = 0;
		account = atoi(slash + 1);
	}
	return account;
}

// PATH_OF declares path, from the format that is the function's last named argument.
#define PATH_OF(name)                                       \
	char path[PATH_SIZE], relative[PATH_SIZE / 4];          \
	va_list arguments;                                      \
	va_start(arguments, name);                              \
	vsnprintf(relative, sizeof relative, name, arguments);  \
	va_end(arguments);                                      \
	me();                                                   \
	snprintf(path, sizeof path, "%s/%s", root, relative)

static const char *read_file(const char *path) {
	static char text[1024];
	FILE *file = fopen(path, "rb");
	if (!file) return NULL;
	text[fread(text, 1, sizeof text - 1, file)] = 0;
	fclose(file);
	return text;
}

// write_file replaces the file whole, since another process may be reading it.
static void write_file(const char *path, const char *value) {
	if (!value) {
		remove(path);
		return;
	}
	char draft[PATH_SIZE];
	snprintf(draft, sizeof draft, "%s/%d/draft", root, me());
	FILE *file = fopen(draft, "wb");
	if (!file) return;
	fputs(value, file);
	fclose(file);
	for (int64_t until = milliseconds() + 1000; !replace_file(draft, path) && milliseconds() < until;) {
		// Windows refuses while the file is open.
	}
}

const char *get(const char *name, ...) {
	PATH_OF(name);
	return read_file(path);
}

int get_number(const char *name, ...) {
	PATH_OF(name);
	const char *text = read_file(path);
	return text ? atoi(text) : 0;
}

void put(const char *value, const char *name, ...) {
	PATH_OF(name);
	write_file(path, value);
}

void put_number(int value, const char *name, ...) {
	PATH_OF(name);
	char text[16];
	snprintf(text, sizeof text, "%d", value);
	write_file(path, text);
}

void fault(const char *what) { put(what, "%d/fault", me()); }

const char *keep(const char *text) {
	static char kept[1024];
	snprintf(kept, sizeof kept, "%s", text ? text : "");
	return kept;
}
