// ISteamMatchmaking. Lobby L is the files "lobbies/L.…". A member whose process dies stays in it, as on Steam for a while.
#include <stdio.h>
#include <string.h>

#include "fake.h"

enum { JOIN_REQUESTED = 333, LOBBY_ENTER = 504, LOBBY_MATCH_LIST = 510, LOBBY_CREATED = 513 };
enum { PRIVATE, FRIENDS_ONLY, PUBLIC };
enum { ENTERED = 1, NO_SUCH_LOBBY = 2, NOT_ALLOWED = 3, LIMIT_EXCEEDED = 25 };
enum { LOBBIES_EACH = 4, LOBBIES = ACCOUNTS * LOBBIES_EACH };

static int created, found[LOBBIES], found_count;
static char filter_key[64], filter_value[256];

static int lobby_of(uint64_t id) { return id > LOBBY_BASE && id <= LOBBY_BASE + LOBBIES ? (int)(id - LOBBY_BASE) : 0; }
static bool is_member(int lobby, int account) { return get("lobbies/%d.member.%d", lobby, account) != NULL; }

static int member_at(int lobby, int index) {
	for (int account = 1; account <= ACCOUNTS; account++) {
		if (is_member(lobby, account) && index-- == 0) return account;
	}
	return 0;
}

static void leave(int lobby) {
	if (!is_member(lobby, me())) return;
	put(NULL, "lobbies/%d.member.%d", lobby, me());
	if (get_number("lobbies/%d.owner", lobby) == me()) put_number(member_at(lobby, 0), "lobbies/%d.owner", lobby);
}

void lobbies_stop(void) {
	for (int lobby = 1; lobby <= LOBBIES; lobby++) {
		if (is_member(lobby, me())) fault("a lobby was not left");
	}
}

void lobbies_frame(void) {
	const char *text = get("%d/accepted", me());
	int lobby, from;
	if (!text || sscanf(text, "%d %d", &lobby, &from) != 2) return;
	put(NULL, "%d/accepted", me());
	uint64_t request[2] = {LOBBY_BASE + (uint64_t)lobby, USER_BASE + (uint64_t)from};
	post(JOIN_REQUESTED, request, sizeof request);
}

EXPORT uint64_t SteamAPI_ISteamMatchmaking_CreateLobby(void *self, int32_t type, int32_t members) {
	enter(self, MATCHMAKING);
	if (members < 1 || members > 250) fault("a lobby holds 1 to 250 members");
	lobby_created result;
	memset(&result, 0xdd, sizeof result); // the padding too
	result.result = LIMIT_EXCEEDED;
	if (created < LOBBIES_EACH && !get("%d/no-servers", me())) {
		int lobby = (me() - 1) * LOBBIES_EACH + ++created;
		put_number(type, "lobbies/%d.type", lobby);
		put_number(me(), "lobbies/%d.owner", lobby);
		put("", "lobbies/%d.member.%d", lobby, me());
		result.result = 1;
		result.lobby = LOBBY_BASE + (uint64_t)lobby;
	}
	uint64_t call = answer(LOBBY_CREATED, &result, sizeof result);
	unlock();
	return call;
}

static uint32_t admit(int lobby) {
	if (!member_at(lobby, 0)) return NO_SUCH_LOBBY;
	int type = get_number("lobbies/%d.type", lobby);
	bool allowed = type == PUBLIC || get("lobbies/%d.invited.%d", lobby, me());
	for (int i = 0, member; type == FRIENDS_ONLY && (member = member_at(lobby, i)); i++) allowed |= is_friend(member);
	if (!allowed || get("%d/no-servers", me())) return NOT_ALLOWED;
	put("", "lobbies/%d.member.%d", lobby, me());
	return ENTERED;
}

EXPORT uint64_t SteamAPI_ISteamMatchmaking_JoinLobby(void *self, uint64_t id) {
	enter(self, MATCHMAKING);
	lobby_entered result = {.lobby = id, .response = admit(lobby_of(id))};
	uint64_t call = answer(LOBBY_ENTER, &result, sizeof result);
	unlock();
	return call;
}

EXPORT void SteamAPI_ISteamMatchmaking_LeaveLobby(void *self, uint64_t id) {
	enter(self, MATCHMAKING);
	leave(lobby_of(id));
	unlock();
}

EXPORT bool SteamAPI_ISteamMatchmaking_InviteUserToLobby(void *self, uint64_t id, uint64_t user) {
	enter(self, MATCHMAKING);
	int lobby = lobby_of(id);
	bool member = is_member(lobby, me());
	if (member) {
		char text[32];
		snprintf(text, sizeof text, "%d %d", lobby, me());
		put("", "lobbies/%d.invited.%d", lobby, account_of(user));
		put(text, "%d/invitation", account_of(user));
	}
	unlock();
	return member;
}

EXPORT void SteamAPI_ISteamFriends_ActivateGameOverlayInviteDialog(void *self, uint64_t id) {
	enter(self, FRIENDS);
	if (!is_member(lobby_of(id), me())) fault("an invitation to a lobby that the user is not in");
	put("", "%d/dialog", me());
	unlock();
}

EXPORT uint64_t SteamAPI_ISteamMatchmaking_GetLobbyOwner(void *self, uint64_t id) {
	enter(self, MATCHMAKING);
	uint64_t owner = is_member(lobby_of(id), me()) ? USER_BASE + (uint64_t)get_number("lobbies/%d.owner", lobby_of(id)) : 0;
	unlock();
	return owner;
}

EXPORT const char *SteamAPI_ISteamMatchmaking_GetLobbyData(void *self, uint64_t id, const char *key) {
	enter(self, MATCHMAKING);
	const char *value = keep(get("lobbies/%d.data.%s", lobby_of(id), key));
	unlock();
	return value;
}

EXPORT bool SteamAPI_ISteamMatchmaking_SetLobbyData(void *self, uint64_t id, const char *key, const char *value) {
	enter(self, MATCHMAKING);
	bool owner = get_number("lobbies/%d.owner", lobby_of(id)) == me();
	if (owner) put(*value ? value : NULL, "lobbies/%d.data.%s", lobby_of(id), key);
	unlock();
	return owner;
}

EXPORT int32_t SteamAPI_ISteamMatchmaking_GetNumLobbyMembers(void *self, uint64_t id) {
	enter(self, MATCHMAKING);
	int32_t count = 0;
	while (member_at(lobby_of(id), count)) count++;
	unlock();
	return count;
}

EXPORT uint64_t SteamAPI_ISteamMatchmaking_GetLobbyMemberByIndex(void *self, uint64_t id, int32_t index) {
	enter(self, MATCHMAKING);
	int member = is_member(lobby_of(id), me()) ? member_at(lobby_of(id), index) : 0;
	unlock();
	return member ? USER_BASE + (uint64_t)member : 0;
}

// As Steam's does, this returns NULL for someone who is not a member.
EXPORT const char *SteamAPI_ISteamMatchmaking_GetLobbyMemberData(void *self, uint64_t id, uint64_t user, const char *key) {
	enter(self, MATCHMAKING);
	int lobby = lobby_of(id), member = account_of(user);
	const char *value = is_member(lobby, member) ? keep(get("lobbies/%d.of.%d.%s", lobby, member, key)) : NULL;
	unlock();
	return value;
}

EXPORT void SteamAPI_ISteamMatchmaking_SetLobbyMemberData(void *self, uint64_t id, const char *key, const char *value) {
	enter(self, MATCHMAKING);
	if (!is_member(lobby_of(id), me())) fault("a member's data in a lobby that the user is not in");
	put(value, "lobbies/%d.of.%d.%s", lobby_of(id), me(), key);
	unlock();
}

EXPORT void SteamAPI_ISteamMatchmaking_AddRequestLobbyListStringFilter(void *self, const char *key, const char *value, int32_t comparison) {
	enter(self, MATCHMAKING);
	if (comparison != 0 || *filter_key) fault("the fake has only one filter, for equal text");
	snprintf(filter_key, sizeof filter_key, "%s", key);
	snprintf(filter_value, sizeof filter_value, "%s", value);
	unlock();
}

EXPORT void SteamAPI_ISteamMatchmaking_AddRequestLobbyListDistanceFilter(void *self, int32_t distance) {
	enter(self, MATCHMAKING);
	if (distance < 0 || distance > 3) fault("no such distance");
	unlock();
}

EXPORT uint64_t SteamAPI_ISteamMatchmaking_RequestLobbyList(void *self) {
	enter(self, MATCHMAKING);
	found_count = 0;
	for (int lobby = 1; lobby <= LOBBIES; lobby++) {
		if (get_number("lobbies/%d.type", lobby) != PUBLIC || !member_at(lobby, 0)) continue;
		const char *value = get("lobbies/%d.data.%s", lobby, filter_key);
		if (!*filter_key || (value && strcmp(value, filter_value) == 0)) found[found_count++] = lobby;
	}
	*filter_key = 0;
	uint32_t count = (uint32_t)found_count;
	uint64_t call = answer(LOBBY_MATCH_LIST, &count, sizeof count);
	unlock();
	return call;
}

EXPORT uint64_t SteamAPI_ISteamMatchmaking_GetLobbyByIndex(void *self, int32_t index) {
	enter(self, MATCHMAKING);
	uint64_t id = index >= 0 && index < found_count ? LOBBY_BASE + (uint64_t)found[index] : 0;
	unlock();
	return id;
}
