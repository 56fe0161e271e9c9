// ISteamNetworkingMessages: sessions that must be accepted, that can fail, and that lose messages.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fake.h"

enum { OK = 1, NO_CONNECTION = 3, INVALID_PARAMETER = 8 };
enum { SESSION_REQUEST = 1251, SESSION_FAILED = 1252 };
enum { RELIABLE = 8, RESTART_BROKEN = 32, STEAM_ID = 16 };
enum { CHANNELS = 32, LARGEST = 8192, WAITING = 1000, REPEAT_MS = 200 };

typedef struct {
	uint32_t network; // a port may pass to another test's account, which must not take this datagram
	uint8_t from, to, channel, padding;
	uint8_t data[LARGEST];
} datagram;
#define HEADER offsetof(datagram, data)

static struct session {
	enum { NONE, REQUESTED, OPEN, FAILED } state;
	int port;
	uint32_t channels;
	int64_t posted_at;
} sessions[ACCOUNTS + 1];

static message *waiting[WAITING], *lent[WAITING];
static int waiting_count, received, released, lost, failures, loss_percent, rate_min, rate_max;
static uint32_t network, dice;

static identity identity_of(int account) { return (identity){STEAM_ID, 8, {USER_BASE + (uint64_t)account}}; }

static int account_in(const identity *who) {
	if (who->kind != STEAM_ID || who->size != 8) fault("an identity that is not a Steam id");
	return account_of(who->id);
}

static void destroy(message *m) {
	memset(m->data, 0xdd, (size_t)m->size); // which shows a read after the release
	free(m->data);
	free(m);
}

static void release(message *m) {
	lock();
	int at = 0;
	while (at < WAITING && lent[at] != m) at++;
	if (at < WAITING) {
		lent[at] = NULL;
		destroy(m);
		released++;
	} else {
		fault("a message was released twice");
	}
	unlock();
}

EXPORT void SteamAPI_SteamNetworkingMessage_t_Release(message *m) { m->release(m); }

// The test of layouts calls these two.
EXPORT void SteamAPI_SteamNetworkingIdentity_Clear(identity *who) { memset(who, 0, sizeof *who); }
EXPORT void SteamAPI_SteamNetworkingIdentity_SetSteamID64(identity *who, uint64_t id) { *who = (identity){STEAM_ID, 8, {id}}; }

static void end_session(int account) {
	int kept = 0;
	for (int i = 0; i < waiting_count; i++) {
		if (account_of(waiting[i]->from.id) == account) {
			destroy(waiting[i]);
		} else {
			waiting[kept++] = waiting[i];
		}
	}
	waiting_count = kept;
	sessions[account] = (struct session){0};
}

static void fail_session(int account, int32_t code, const char *text) {
	end_session(account);
	sessions[account] = (struct session){.state = FAILED, .posted_at = milliseconds()};
	connection_info info = {.remote = identity_of(account), .state = 5, .end_code = code};
	snprintf(info.end_text, sizeof info.end_text, "%s", text);
	post(SESSION_FAILED, &info, sizeof info);
	failures++;
}

static void arrive(const datagram *d, size_t size, int port) {
	struct session *session = &sessions[d->from];
	identity from = identity_of(d->from);
	session->port = port;
	if (session->state != OPEN && (session->state != REQUESTED || milliseconds() - session->posted_at > REPEAT_MS)) {
		session->state = REQUESTED;
		session->posted_at = milliseconds();
		post(SESSION_REQUEST, &from, sizeof from);
	}
	if (waiting_count == WAITING) return;
	message *m = malloc(sizeof *m);
	void *data = malloc(size + 1);
	if (!m || !data) abort();
	*m = (message){.data = memcpy(data, d->data, size), .size = (int32_t)size, .from = from, .channel = d->channel};
	m->release = release;
	waiting[waiting_count++] = m;
	session->channels |= 1u << d->channel;
}

static void read_socket(void) {
	datagram d;
	for (int port, size; (size = receive_from(&port, &d, sizeof d)) >= (int)HEADER;) {
		if (d.network == network && d.to == me() && d.from <= ACCOUNTS && d.channel < CHANNELS) arrive(&d, (size_t)size - HEADER, port);
	}
}

bool network_start(void) {
	int port = open_socket();
	if (!port) return false;
	network = (uint32_t)get_number("network");
	loss_percent = get_number("%d/loss", me());
	dice = (uint32_t)me();
	put_number(port, "%d/port", me());
	return true;
}

void network_frame(void) {
	read_socket();
	if (!get("%d/break", me())) return;
	put(NULL, "%d/break", me());
	for (int account = 1; account <= ACCOUNTS; account++) {
		if (sessions[account].state == OPEN) fail_session(account, 4001, "The relay went away");
	}
}

void network_stop(void) {
	int open = 0;
	for (int account = 1; account <= ACCOUNTS; account++) {
		open += sessions[account].state == OPEN;
		end_session(account);
	}
	close_socket();
	put(NULL, "%d/port", me());
	char report[256];
	snprintf(report, sizeof report, "{\"Received\":%d,\"Released\":%d,\"Lost\":%d,\"Failures\":%d,\"OpenSessions\":%d,\"SendRate\":%d}",
		received, released, lost, failures, open, rate_min < rate_max ? rate_min : rate_max);
	put(report, "%d/report", me());
}

static int send_message(int account, const void *data, uint32_t size, int32_t flags, int32_t channel) {
	if (flags & RELIABLE) fault("a reliable message, which would hold up those behind it");
	if (!account || size > LARGEST || channel < 0 || channel >= CHANNELS) return INVALID_PARAMETER;
	struct session *session = &sessions[account];
	if (session->state == FAILED && !(flags & RESTART_BROKEN)) return NO_CONNECTION;
	if (session->state == FAILED && milliseconds() - session->posted_at < REPEAT_MS) return OK; // connecting takes time
	if (session->state != OPEN) session->port = get_number("%d/port", account);
	if (!session->port) {
		fail_session(account, 5003, "Timed out attempting to connect");
		return OK;
	}
	session->state = OPEN; // sending accepts a request
	session->channels |= 1u << channel;
	dice = dice * 1664525 + 1013904223;
	if ((int)((dice >> 16) % 100) < loss_percent) {
		lost++;
		return OK;
	}
	datagram d = {.network = network, .from = (uint8_t)me(), .to = (uint8_t)account, .channel = (uint8_t)channel};
	if (size) memcpy(d.data, data, size);
	send_to(session->port, &d, HEADER + size);
	return OK;
}

EXPORT int32_t SteamAPI_ISteamNetworkingMessages_SendMessageToUser(void *self, const identity *to, const void *data, uint32_t size, int32_t flags, int32_t channel) {
	enter(self, MESSAGES);
	int result = send_message(account_in(to), data, size, flags, channel);
	unlock();
	return result;
}

static bool lend(message *m) {
	for (int at = 0; at < WAITING; at++) {
		if (!lent[at]) {
			lent[at] = m;
			received++;
			return true;
		}
	}
	fault("messages are not being released");
	return false;
}

EXPORT int32_t SteamAPI_ISteamNetworkingMessages_ReceiveMessagesOnChannel(void *self, int32_t channel, message **into, int32_t most) {
	enter(self, MESSAGES);
	read_socket();
	int count = 0, kept = 0;
	for (int i = 0; i < waiting_count; i++) {
		message *m = waiting[i];
		if (count < most && m->channel == channel && sessions[account_of(m->from.id)].state == OPEN && lend(m)) {
			into[count++] = m;
		} else {
			waiting[kept++] = m;
		}
	}
	waiting_count = kept;
	unlock();
	return count;
}

EXPORT bool SteamAPI_ISteamNetworkingMessages_AcceptSessionWithUser(void *self, const identity *from) {
	enter(self, MESSAGES);
	struct session *session = &sessions[account_in(from)];
	if (session->state == REQUESTED) session->state = OPEN;
	bool open = session->state == OPEN;
	unlock();
	return open;
}

EXPORT bool SteamAPI_ISteamNetworkingMessages_CloseChannelWithUser(void *self, const identity *with, int32_t channel) {
	enter(self, MESSAGES);
	int account = account_in(with);
	uint32_t bit = 1u << (channel % CHANNELS);
	bool was_open = sessions[account].channels & bit;
	sessions[account].channels &= ~bit;
	if (was_open && !sessions[account].channels) end_session(account);
	unlock();
	return was_open;
}

EXPORT void SteamAPI_ISteamNetworkingUtils_InitRelayNetworkAccess(void *self) {
	enter(self, NETWORKING_UTILS);
	unlock();
}

EXPORT bool SteamAPI_ISteamNetworkingUtils_SetGlobalConfigValueInt32(void *self, int32_t key, int32_t value) {
	enter(self, NETWORKING_UTILS);
	if (key == 10) rate_min = value;
	if (key == 11) rate_max = value;
	unlock();
	return key == 10 || key == 11;
}
