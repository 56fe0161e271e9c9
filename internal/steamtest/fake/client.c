// Starting and stopping, callbacks, the results of calls, and friends.
#include <stdio.h>
#include <string.h>

#include "fake.h"

enum { PIPE = 7, CALLBACKS = 256, CALLS = 64, CALL_DELAY_MS = 30, CALL_COMPLETED = 703 };

static bool initialised, manual, callback_out;
static char objects[MATCHMAKING + 1];

static struct {
	int32_t id, size;
	uint8_t data[sizeof(connection_info)];
} callbacks[CALLBACKS];
static unsigned callbacks_taken, callbacks_posted;

static struct call {
	uint64_t handle;
	int64_t ready_at;
	bool failed;
	int32_t id, size;
	uint8_t data[32];
} calls[CALLS];
static uint64_t last_call = UINT64_C(1) << 40; // too large for 32 bits, as Steam's are

int account_of(uint64_t id) { return id > USER_BASE && id <= USER_BASE + ACCOUNTS ? (int)(id - USER_BASE) : 0; }

void enter(const void *self, enum object expected) {
	lock();
	if (!initialised) fault("a call while Steam is not initialised");
	if (self != &objects[expected]) fault("a call on the wrong interface");
}

void post(int32_t id, const void *data, size_t size) {
	if (callbacks_posted - callbacks_taken == CALLBACKS) return;
	unsigned at = callbacks_posted++ % CALLBACKS;
	callbacks[at].id = id;
	callbacks[at].size = (int32_t)size;
	memcpy(callbacks[at].data, data, size);
}

static int fail(char *error, int result, const char *text) {
	snprintf(error, 1024, "%s", text);
	return result;
}

static int initialise(char *error) {
	if (initialised) fault("a second InitFlat");
	if (get("%d/stopped", me())) return fail(error, 1, "Could not load the client's module");
	if (get("%d/logged-out", me())) return fail(error, 2, "No user is logged in");
	if (get("%d/outdated", me())) return fail(error, 3, "No SteamUser023");
	if (get("%d/by-hand", me()) && !has_variable("SteamAppId")) return fail(error, 1, "No appID found.");
	if (!network_start()) return fail(error, 1, "No socket");
	initialised = true;
	return 0;
}

EXPORT int SteamAPI_InitFlat(char *error) {
	lock();
	int result = initialise(error);
	unlock();
	return result;
}

EXPORT void SteamAPI_Shutdown(void) {
	enter(&objects[USER], USER);
	if (callback_out) fault("a callback was not freed");
	lobbies_stop();
	network_stop();
	initialised = manual = false;
	callbacks_taken = callbacks_posted;
	unlock();
}

EXPORT bool SteamAPI_IsSteamRunning(void) {
	lock();
	bool running = !get("%d/stopped", me());
	unlock();
	return running;
}

EXPORT int32_t SteamAPI_GetHSteamPipe(void) { return initialised ? PIPE : 0; }

#define ACCESSOR(name, which) \
	EXPORT void *SteamAPI_##name(void) { return initialised ? &objects[which] : NULL; }
ACCESSOR(SteamUser_v023, USER)
ACCESSOR(SteamNetworkingUtils_SteamAPI_v004, NETWORKING_UTILS)
ACCESSOR(SteamNetworkingMessages_SteamAPI_v002, MESSAGES)
// One of these is the newer of two versions and one the older, so both ways of finding a version are tried.
ACCESSOR(SteamFriends_v018, FRIENDS)
ACCESSOR(SteamUtils_v010, UTILS)
ACCESSOR(SteamMatchmaking_v009, MATCHMAKING)

EXPORT void SteamAPI_ManualDispatch_Init(void) {
	enter(&objects[USER], USER);
	if (manual) fault("two parts of the program dispatch callbacks");
	manual = true;
	unlock();
}

static void enter_dispatch(int32_t pipe) {
	enter(&objects[USER], USER);
	if (!manual || pipe != PIPE) fault("dispatch without ManualDispatch_Init, or on the wrong pipe");
}

EXPORT void SteamAPI_ManualDispatch_RunFrame(int32_t pipe) {
	enter_dispatch(pipe);
	network_frame();
	lobbies_frame();
	unlock();
}

EXPORT bool SteamAPI_ManualDispatch_GetNextCallback(int32_t pipe, callback *next) {
	enter_dispatch(pipe);
	if (callback_out) fault("GetNextCallback before FreeLastCallback");
	bool found = callback_out = callbacks_taken != callbacks_posted;
	if (found) {
		unsigned at = callbacks_taken % CALLBACKS;
		*next = (callback){1, callbacks[at].id, callbacks[at].data, callbacks[at].size};
	}
	unlock();
	return found;
}

EXPORT void SteamAPI_ManualDispatch_FreeLastCallback(int32_t pipe) {
	enter_dispatch(pipe);
	if (callback_out) {
		memset(callbacks[callbacks_taken++ % CALLBACKS].data, 0xdd, sizeof callbacks[0].data);
	} else {
		fault("FreeLastCallback without a callback");
	}
	callback_out = false;
	unlock();
}

uint64_t answer(int32_t id, const void *data, size_t size) {
	struct call *call = &calls[++last_call % CALLS];
	*call = (struct call){last_call, milliseconds() + CALL_DELAY_MS, get("%d/no-servers", me()) != NULL, id, (int32_t)size, {0}};
	memcpy(call->data, data, size);
	struct {
		uint64_t handle;
		int32_t id, size;
	} completed = {last_call, id, (int32_t)size};
	post(CALL_COMPLETED, &completed, sizeof completed);
	return last_call;
}

static struct call *completed_call(uint64_t handle, bool *failed) {
	struct call *call = &calls[handle % CALLS];
	bool known = handle && call->handle == handle;
	bool ready = known && milliseconds() >= call->ready_at && !get("%d/slow-servers", me());
	*failed = !known || (ready && call->failed);
	return ready ? call : NULL;
}

EXPORT bool SteamAPI_ISteamUtils_IsAPICallCompleted(void *self, uint64_t handle, bool *failed) {
	enter(self, UTILS);
	bool completed = completed_call(handle, failed) != NULL;
	unlock();
	return completed;
}

// As Steam does, this refuses a buffer whose size is not exactly the result's.
EXPORT bool SteamAPI_ISteamUtils_GetAPICallResult(void *self, uint64_t handle, void *result, int32_t size, int32_t id, bool *failed) {
	enter(self, UTILS);
	struct call *call = completed_call(handle, failed);
	bool fits = call && call->id == id && call->size == size;
	if (fits) {
		memcpy(result, call->data, (size_t)size);
		call->handle = 0;
	}
	unlock();
	return fits;
}

EXPORT bool SteamAPI_ISteamUser_BLoggedOn(void *self) {
	enter(self, USER);
	bool online = !get("%d/offline", me());
	unlock();
	return online;
}

EXPORT uint64_t SteamAPI_ISteamUser_GetSteamID(void *self) {
	enter(self, USER);
	uint64_t id = USER_BASE + (uint64_t)me();
	unlock();
	return id;
}

EXPORT const char *SteamAPI_ISteamFriends_GetFriendPersonaName(void *self, uint64_t id) {
	enter(self, FRIENDS);
	const char *name = keep(get("%d/name", account_of(id)));
	unlock();
	return name;
}

EXPORT const char *SteamAPI_ISteamFriends_GetPersonaName(void *self) {
	return SteamAPI_ISteamFriends_GetFriendPersonaName(self, USER_BASE + (uint64_t)me());
}

EXPORT int32_t SteamAPI_ISteamFriends_GetFriendPersonaState(void *self, uint64_t id) {
	enter(self, FRIENDS);
	bool online = get("%d/port", account_of(id)) != NULL;
	unlock();
	return online;
}

EXPORT uint64_t SteamAPI_ISteamFriends_GetFriendByIndex(void *self, int32_t index, int32_t flags) {
	enter(self, FRIENDS);
	uint64_t id = 0;
	for (int account = 1; account <= ACCOUNTS && flags & 4; account++) {
		if (is_friend(account) && index-- == 0) id = USER_BASE + (uint64_t)account;
	}
	unlock();
	return id;
}

EXPORT int32_t SteamAPI_ISteamFriends_GetFriendCount(void *self, int32_t flags) {
	int32_t count = 0;
	while (SteamAPI_ISteamFriends_GetFriendByIndex(self, count, flags)) count++;
	return count;
}

bool is_friend(int account) {
	return account != me() && get("%d/name", account) && !get("%d/stranger", account) && !get("%d/stranger", me());
}
