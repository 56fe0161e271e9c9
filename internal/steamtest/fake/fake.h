// A stand-in for Valve's library, for tests. It has the functions that package steam calls.
//
// A copy at ROOT/N/ is account N, from 1 to ACCOUNTS. Copies share nothing but the files under
// ROOT, which play Steam's servers, and UDP on loopback. They work alike in one process or in several.
// steamtest.go lists the files by which a test steers a copy, and those in which the copy reports.
#ifndef FAKE_H
#define FAKE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

// Steam aligns its callbacks to 8 bytes on Windows and to 4 elsewhere. A test may choose the other.
#ifndef PACKING
#ifdef _WIN32
#define PACKING 8
#else
#define PACKING 4
#endif
#endif

#define ACCOUNTS 16
#define USER_BASE UINT64_C(0x0110000100000000)
#define LOBBY_BASE UINT64_C(0x0186000000000000)

#pragma pack(push, 1)
typedef struct {
	int32_t kind, size;
	union {
		uint64_t id;
		uint8_t room[128];
	};
} identity;
#pragma pack(pop)

#if PACKING == 8
#pragma pack(push, 8)
#else
#pragma pack(push, 4)
#endif
typedef struct {
	int32_t user, id;
	void *data;
	int32_t size;
} callback;

typedef struct {
	identity remote;
	int64_t user_data;
	uint32_t listen_socket;
	uint8_t address[18];
	uint16_t padding;
	uint32_t remote_centre, relay_centre;
	int32_t state, end_code;
	char end_text[128], description[128];
	int32_t flags;
	uint32_t reserved[63];
} connection_info;

typedef struct {
	int32_t result;
	uint64_t lobby;
} lobby_created;

typedef struct {
	uint64_t lobby;
	uint32_t permissions;
	bool locked;
	uint32_t response;
} lobby_entered;
#pragma pack(pop)

typedef struct message {
	void *data;
	int32_t size;
	uint32_t connection;
	identity from;
	int64_t connection_data, received_at, number;
	void (*free_data)(struct message *);
	void (*release)(struct message *);
	int32_t channel, flags;
	int64_t user_data;
	uint16_t lane, padding;
} message;

// These figures were measured on Valve's library.
_Static_assert(sizeof(identity) == 136 && sizeof(connection_info) == 696 && sizeof(message) == 216, "sizes");
_Static_assert(offsetof(message, from) == 16 && offsetof(message, release) == 184 && offsetof(message, channel) == 192, "offsets");

enum object { USER = 1, UTILS, NETWORKING_UTILS, MESSAGES, FRIENDS, MATCHMAKING };

// system.c: what differs between systems.
void own_path(char *path, size_t size);
bool has_variable(const char *name);
bool replace_file(const char *from, const char *to);
int64_t milliseconds(void);
void lock(void);
void unlock(void);
int open_socket(void); // returns the port, or 0
void close_socket(void);
void send_to(int port, const void *data, size_t size);
int receive_from(int *port, void *data, size_t size); // negative if nothing waits

// files.c: names are relative to ROOT, and are formats.
#define FORMAT(at) __attribute__((format(__printf__, at, at + 1)))
int me(void);
const char *get(const char *name, ...) FORMAT(1); // NULL if there is none; the next call overwrites it
int get_number(const char *name, ...) FORMAT(1);  // 0 if there is none
void put(const char *value, const char *name, ...) FORMAT(2); // NULL removes it
void put_number(int value, const char *name, ...) FORMAT(2);
const char *keep(const char *text); // a copy to return to the program, which lasts until the next one
void fault(const char *what); // reports a misuse, which fails the test

// client.c
void enter(const void *self, enum object expected); // takes the lock, and checks that the call is allowed
void post(int32_t id, const void *data, size_t size);
uint64_t answer(int32_t id, const void *data, size_t size); // starts a call that has this result
int account_of(uint64_t id);                                // 0 if it is not one
bool is_friend(int account);

// network.c
bool network_start(void);
void network_frame(void);
void network_stop(void);

// lobbies.c
void lobbies_frame(void);
void lobbies_stop(void);

#endif
