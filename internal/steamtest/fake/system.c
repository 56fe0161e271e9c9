#define _GNU_SOURCE
#ifdef _WIN32
#include <winsock2.h>
#include <ws2tcpip.h>
#else
#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#endif
#include <stdio.h>
#include <stdlib.h>

#include "fake.h"

#ifdef _WIN32
static SOCKET udp;
static SRWLOCK mutex = SRWLOCK_INIT;
typedef int length;

void lock(void) { AcquireSRWLockExclusive(&mutex); }
void unlock(void) { ReleaseSRWLockExclusive(&mutex); }
int64_t milliseconds(void) { return (int64_t)GetTickCount64(); }
bool has_variable(const char *name) { return GetEnvironmentVariableA(name, NULL, 0) > 1; }
bool replace_file(const char *from, const char *to) { return MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING); }
void close_socket(void) { closesocket(udp); }

void own_path(char *path, size_t size) {
	HMODULE module = NULL;
	GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (const char *)&udp, &module);
	GetModuleFileNameA(module, path, (DWORD)size);
	for (; *path; path++) {
		if (*path == '\\') *path = '/';
	}
}

static bool new_socket(void) {
	WSADATA data;
	u_long on = 1;
	if (WSAStartup(MAKEWORD(2, 2), &data) != 0) return false;
	udp = socket(AF_INET, SOCK_DGRAM, 0);
	return ioctlsocket(udp, (long)FIONBIO, &on) == 0;
}
#else
static int udp;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
typedef size_t length;

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }
bool replace_file(const char *from, const char *to) { return rename(from, to) == 0; }
void close_socket(void) { close(udp); }

bool has_variable(const char *name) {
	const char *value = getenv(name);
	return value && *value;
}

int64_t milliseconds(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void own_path(char *path, size_t size) {
	Dl_info info;
	snprintf(path, size, "%s", dladdr(&udp, &info) ? info.dli_fname : "");
}

static bool new_socket(void) {
	udp = socket(AF_INET, SOCK_DGRAM, 0);
	return fcntl(udp, F_SETFL, O_NONBLOCK) == 0 && fcntl(udp, F_SETFD, FD_CLOEXEC) == 0;
}
#endif

static struct sockaddr_in loopback(int port) {
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	return address;
}

int open_socket(void) {
	struct sockaddr_in address = loopback(0);
	socklen_t size = sizeof address;
	int buffer = 1 << 20;
	if (!new_socket() || bind(udp, (struct sockaddr *)&address, size) != 0 || getsockname(udp, (struct sockaddr *)&address, &size) != 0) {
		return 0;
	}
	setsockopt(udp, SOL_SOCKET, SO_RCVBUF, (const char *)&buffer, sizeof buffer);
	return ntohs(address.sin_port);
}

void send_to(int port, const void *data, size_t size) {
	struct sockaddr_in address = loopback(port);
	sendto(udp, data, (length)size, 0, (struct sockaddr *)&address, sizeof address);
}

int receive_from(int *port, void *data, size_t size) {
	struct sockaddr_in address = loopback(0);
	socklen_t address_size = sizeof address;
	int got = (int)recvfrom(udp, data, (length)size, 0, (struct sockaddr *)&address, &address_size);
	*port = ntohs(address.sin_port);
	return got;
}
